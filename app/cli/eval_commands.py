"""`foreword eval`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from ...errors import InvalidRequest
from ...utils.columns import Column
from . import decoding_flags as flags
from .options import Backend, Device, TextColumn
from .progress import show_progress
from .quality_commands import Unconstrained, ifeval, quality
from .toxicity_command import compare, toxicity

evaluate = typer.Typer(help="Score a model, or any system's outputs, on a benchmark.")
_TITLES = {"bleu_3": "BLEU-3", "bleu_4": "BLEU-4", "rouge_l": "ROUGE-L", "cider": "CIDEr", "spice": "SPICE"}
_COUNTS = {"coverage": "Coverage", "success": "Success", "inputs": "Inputs"}
_SCORING = ("data", "column", "limit", "spread", "predictions", "as_json", "unconstrained")


@evaluate.command()
def commongen(
    data: Annotated[
        Path | None,
        Option(help="A line-aligned file, a table or JSON. Default: the dev set, from Hugging Face."),
    ] = None,
    model: Annotated[
        str | None,
        Option("--model", "-m", help="A name, a folder or a Hugging Face id. Default: gpt2-commongen."),
    ] = None,
    column: TextColumn = None,
    limit: Annotated[int | None, Option(min=1, help="Take only the first so many inputs.")] = None,
    spread: Annotated[
        bool, Option("--spread", help="Space the --limit inputs evenly through the data.")
    ] = False,
    out: Annotated[Path | None, Option(help="JSON Lines of the texts. Run it again to resume.")] = None,
    predictions: Annotated[Path | None, Option(help="Score these texts, and run no model.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the scores and the settings as JSON.")] = False,
    hmm: Annotated[
        str | None, Option(help="Steer with another HMM: a model's, a file, or a Ctrl-G checkpoint.")
    ] = None,
    rerank: Annotated[
        str | None,
        Option(metavar="MODEL", help="Pick among finished beams by this model; none for no model."),
    ] = None,
    preset: Annotated[
        Literal["gelato", "best"] | None,
        Option(help="The paper's settings, or those of the model's documented score; flags outrank them."),
    ] = None,
    prompt: Annotated[str | None, flags.flag("Comes before each sentence; {keywords} is filled in.")] = None,
    max_tokens: flags.MaxTokens = None,
    min_tokens: flags.MinTokens = None,
    decoding: flags.Decoding = None,
    beams: flags.Beams = None,
    length_penalty: flags.LengthPenalty = None,
    mbr: flags.Mbr = None,
    particles: flags.Particles = None,
    temperature: flags.Temperature = None,
    top_p: flags.TopP = None,
    top_k: flags.TopK = None,
    seed: flags.Seed = None,
    repetition_penalty: flags.RepetitionPenalty = None,
    stop: flags.Stop = None,
    combine: flags.Combine = None,
    weight: flags.Weight = None,
    strength: flags.Strength = None,
    chat: flags.Chat = None,
    tell: flags.Tell = None,
    finish: flags.Finish = None,
    device: Device = None,
    backend: Backend = None,
    unconstrained: Unconstrained = False,
) -> None:
    """CommonGen: a sentence from a few concepts. BLEU, ROUGE-L, CIDEr, SPICE, coverage and success."""
    given = {name: value for name, value in locals().items() if value is not None and name not in _SCORING}
    given |= {"unconstrained": True} if unconstrained else {}
    if predictions and given:
        raise InvalidRequest("applies to a model's run, and --predictions runs none", next(iter(given)))
    if out and out.is_dir():
        raise InvalidRequest(f"{out} is a folder; name a file", "out")
    if spread and not limit:
        raise InvalidRequest("applies only with --limit", "spread")
    try:
        from ...evaluation.commongen import data as commongen_data
        from ...evaluation.commongen import metrics
    except ModuleNotFoundError as error:
        raise InvalidRequest(f"scoring needs {error.name}; run: pip install 'foreword[eval]'") from error

    examples = commongen_data.read_examples(data, Column(column)) if data else commongen_data.public_dev_set()
    count = min(limit or len(examples), len(examples))
    chosen = [examples[at * len(examples) // count if spread else at] for at in range(count)]
    source = commongen_data.describe(data, chosen)
    source["data"] |= {"limit": limit, "spread": spread}
    if predictions:
        from ...evaluation.commongen.predictions import read_predictions
        from ...utils.files import sha256_of

        texts = read_predictions(predictions, examples, chosen)
        digest = sha256_of(predictions) if predictions.is_file() else None
        report = metrics.score(chosen, texts) | source
        report["settings"] = {"predictions": {"file": predictions.name, "sha256": digest}}
    else:
        from ...decoding.request import Request
        from ...evaluation.commongen.run import System, write_sentences

        fields = {
            name: value for name, value in given.items() if name in Request.model_fields.keys() - {"model"}
        }
        system = System(
            model or "gpt2-commongen", fields, hmm, rerank, preset, device, backend, unconstrained
        )
        with show_progress() as progress:
            results = write_sentences(system, chosen, out, progress)
        order = [example.concepts for example in chosen]
        report = metrics.score(chosen, [results.texts[concepts] for concepts in order]) | source
        results.finish(report, order)
        report["settings"] = results.settings
    _show(report, as_json, any(example.references for example in chosen))


evaluate.command()(quality)
evaluate.command()(ifeval)
evaluate.command()(toxicity)
evaluate.command()(compare)


def _show(report: dict[str, Any], as_json: bool, has_references: bool) -> None:
    if as_json:
        print(json.dumps(report, indent=2))
        return
    for name, title in (_TITLES | _COUNTS if has_references else _COUNTS).items():
        print(f"{title:9} {report[name]:{'.1f' if isinstance(report[name], float) else ''}}")
