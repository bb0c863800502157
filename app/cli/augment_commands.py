"""`foreword augment` and `foreword predict`."""

import json
import sys
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ...errors import InvalidFile, InvalidRequest
from .options import Device, Json, Seed, minutes_flag, model_flag, rate_flag
from .progress import show_progress


def augment(
    task: Annotated[Literal["chunking", "nli", "qa"], Argument(metavar="TASK", help="chunking, nli or qa.")],
    data: Annotated[Path, Option(help="A training file, or a folder with train, dev and test files.")],
    name: Annotated[str | None, Option(help="The new model's name. Default: the task's.")] = None,
    test: Annotated[Path | None, Option(help="Default: the folder's, or a tenth of the data.")] = None,
    fraction: Annotated[float | None, Option(help="Of the full training set. Default: all the data.")] = None,
    full_size: Annotated[
        int | None, Option(min=1, help="Of the training set, if the data is a part of it.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, help="Test on so many examples.")] = None,
    rules: Annotated[Path | None, Option(help="A rule file. Default: the paper's.")] = None,
    use: Annotated[list[str] | None, Option(help="A rule to switch on, by name. Repeat it.")] = None,
    rho_scale: Annotated[
        list[float] | None, Option(help="Multiplies each ρ. Repeat it, and held-out data picks one.")
    ] = None,
    related: Annotated[
        list[Path] | None, Option(help="Related words: ConceptNet's edges, pairs, or WordNet's folder.")
    ] = None,
    no_wordnet: Annotated[bool, Option("--no-wordnet", help="Leave out an installed WordNet.")] = False,
    model: Annotated[
        str | None, model_flag(help="Whose embeddings give the word vectors. Default: DistilBERT.")
    ] = None,
    vectors: Annotated[Path | None, Option(help="A GloVe file, in their place.")] = None,
    contextual: Annotated[
        bool, Option("--contextual", help="Add the frozen model's states, as ELMo's.")
    ] = False,
    crf: Annotated[bool, Option("--crf", help="Put a CRF on the chunker.")] = False,
    hidden: Annotated[int | None, Option(min=1, max=2048, help="An LSTM's size, each way.")] = None,
    epochs: Annotated[float | None, Option(min=1e-6, max=1e6, help="Of each run.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Instead of --epochs.")] = None,
    minutes: Annotated[float | None, minutes_flag(help="To train all runs in, roughly.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Examples in a step.")] = None,
    learning_rate: Annotated[float | None, rate_flag(help="Adam's.")] = None,
    seeds: Annotated[int, Option(min=1, max=100, help="How many runs of each network, from --seed on.")] = 1,
    seed: Seed = 0,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Train a network with and without logical rules, and compare the two. Run it again to resume."""
    flags = {flag: value for flag, value in locals().items() if value is not None}
    from ...store import store
    from ...training.augment.run import augment
    from ...training.cluster import Cluster
    from ...training.flags import Augmenting

    names = (f"{task}-{number}" if number > 1 else task for number in count(1))
    flags.setdefault("name", next(it for it in names if it not in store.installed()))
    flags = {flag: value for flag, value in flags.items() if flag not in ("device", "as_json")}
    with Cluster(device) as cluster, show_progress() as progress:
        report = augment(Augmenting(**flags), cluster, progress)
    print(json.dumps(report) if as_json else _summary(report))
    print(f"To use it, run: foreword predict --model {report['model']}", file=sys.stderr)


def _summary(report: dict[str, Any]) -> str:
    sizes = report["examples"]
    lines = [f"{report['metric']} on {sizes['test']:,} examples, after training on {sizes['train']:,}"]
    for side in ("baseline", "augmented"):
        spread = report.get(f"{side}_spread")
        lines.append(f"{side:10} {report[side]:5.1f}" + ("" if spread is None else f" ± {spread:.1f}"))
    chosen = f", with ρ × {report['rho_scale']:g}" if len(report["held_out_by_scale"]) > 1 else ""
    return "\n".join([*lines, f"{'gain':10} {report['augmented'] - report['baseline']:+5.1f}{chosen}"])


def predict(
    model: Annotated[str, model_flag(help="One that augment made: a name or a folder.")],
    texts: Annotated[
        list[str] | None,
        Argument(help="A sentence; a premise and a hypothesis; or a paragraph and a question."),
    ] = None,
    data: Annotated[
        Path | None, Option(help="Or a file of inputs, answered in JSON Lines. - is stdin.")
    ] = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Tag a sentence, judge an inference or answer a question, with a model that augment made."""
    from ...store import store
    from ...training.augment.examples import input_of, inputs_in
    from ...utils.files import read_text

    task, inputs = (stored := store.find(model)).task(), []
    fields = {"chunking": ["text"], "nli": ["premise", "hypothesis"], "qa": ["context", "question"]}[task]
    if len(texts or []) != (0 if data else len(fields)):
        raise InvalidRequest(f"give {' '.join(map(str.upper, fields))}, each in quotes, or else --data FILE")
    for place, record in inputs_in(task, read_text(data), str(data)) if data else []:
        try:
            inputs.append(input_of(task, record))
        except InvalidRequest as error:
            raise InvalidFile(f"{place}: {error}") from None
    if texts:
        inputs.append(input_of(task, dict(zip(fields, texts, strict=True))))
    if not inputs:
        raise InvalidFile(f"{data} holds no input")
    from ...lm.pretrained import choose_device
    from ...training.augment import predictor

    for found in predictor.predict(predictor.load(stored, choose_device(device)), inputs):
        if data or as_json:
            print(json.dumps(found, ensure_ascii=False))
        elif task == "chunking":
            print(" ".join(map("/".join, zip(found["words"], found["tags"], strict=True))))
        else:
            print(found["label" if task == "nli" else "answer"])
