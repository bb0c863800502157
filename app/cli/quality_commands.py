"""`foreword eval quality` and `foreword eval ifeval`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from ...errors import InvalidRequest
from . import decoding_flags as flags
from .options import Device, Json, Seed
from .progress import show_progress

Out = Annotated[Path | None, Option(dir_okay=False, help="JSON Lines of the texts. Run it again to resume.")]
Unconstrained = Annotated[
    bool, Option("--unconstrained", help="Prompt the model with the same words, and enforce nothing.")
]
_QUALITY = {"requests": "Requests", "refused": "Refused", "satisfied": "Meet the constraint"}
_QUALITY |= {"well_formed": "Free of faults", "both": "Both", "dumped": "Dumped keywords"}
_QUALITY |= {"glued": "Glued words", "junk": "Junk", "chopped": "Chopped ending"}
_QUALITY |= {"unclosed": "Unclosed quote or bracket", "repetition": "Repetition"}
_QUALITY |= {"words": "Mean words"} | {f"quarter_{at}": f"Keywords in quarter {at}, %" for at in range(1, 5)}
_QUALITY |= {"forcing": "Median forcing, nats", "seconds": "Median seconds"}
_QUALITY |= {"transformers_seconds": "The same, transformers", "judge_logprob": "Judge's log p a token"}
_CLOSENESS = {"requests": "Requests", "hmm": "The model's HMM, nats", "unigram": "Its unigram as one state"}
_CLOSENESS |= {"gain": "Gain", "standard_error": "Standard error of the gain"}
_IFEVAL = {"prompt_accuracy": "Prompts, strict %", "instruction_accuracy": "Instructions, strict %"}
_IFEVAL |= {"refused": "Refused"}


def quality(
    data: Annotated[
        Path | None, Option(help="JSON Lines of requests, each a body of POST /generate.")
    ] = None,
    closeness: Annotated[
        int,
        Option(min=0, max=100_000, help="Compare --model's HMM with its unigram on so many new requests."),
    ] = 0,
    model: Annotated[str, Option("--model", "-m", help="For a request that names no model.")] = "gpt2",
    chat_model: Annotated[str, Option(help="For a chat request that names no model.")] = "smollm2",
    judge: Annotated[
        str, Option(metavar="MODEL", help="Gives the texts' log-probability; none for no model.")
    ] = "openai-community/gpt2-large",
    unconstrained: Unconstrained = False,
    transformers: Annotated[
        bool, Option("--transformers", help="Also time its unconstrained replies of the same lengths.")
    ] = False,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Report the faults, forcing, time and log-probability of a file's texts, or how much an HMM helps."""
    if not data and not closeness:
        raise InvalidRequest("give a file of requests, or --closeness with a number of them", "data")
    from ...evaluation.quality.run import Writers, evaluate
    from ...lm.pretrained import choose_device
    from ...store import store

    writers = Writers(model, chat_model, seed, unconstrained, choose_device(device), transformers, closeness)
    stored = None if judge == "none" or not data else store.find(judge, "judge")
    with show_progress() as progress:
        report, records = evaluate(data, writers, stored, out, progress)
    if as_json:
        return print(json.dumps(report | {"texts": records}, indent=2))
    for record in records:
        if "error" in record:
            print(f"Request {record['id']}: {record['error']}")
        for fault, passage in record.get("faults", {}).items():
            print(f"Request {record['id']}: {fault}: {passage!r}")
    if data:
        _print_table(_QUALITY, {"All": report["all"], "Chat": report["chat"], "Plain": report["plain"]})
    if closeness:
        _print_table(_CLOSENESS, {"Closeness": report["closeness"]})


def ifeval(
    data: Annotated[Path, Option(help="IFEval's JSON Lines: prompt, instruction_id_list and kwargs.")],
    model: Annotated[str, Option("--model", "-m", help="A model with a chat template.")] = "smollm2",
    limit: Annotated[int | None, Option(min=1, help="Take a random sample of so many prompts.")] = None,
    max_tokens: Annotated[
        int | None, Option(help="Of a reply. A prompt whose constraint needs more fails for Foreword.")
    ] = None,
    decoding: flags.Decoding = None,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """IFEval, on the instructions that constraints can state: the model alone, and with Foreword."""
    from ...evaluation.ifeval.run import Run, evaluate
    from ...lm.pretrained import choose_device
    from ...store import store

    fields = {"max_tokens": max_tokens, "decoding": decoding}  # a null counts as left out
    with show_progress() as progress:
        run = Run(store.find(model), fields, limit, seed, choose_device(device))
        report = evaluate(data, run, out, progress)
    if as_json:
        return print(json.dumps(report, indent=2))
    names = {"kinds": "kinds of instruction", "instructions": "instructions", "prompts": "prompts"}
    covered = (f"{report[key]['covered']} of {report[key]['total']} {name}" for key, name in names.items())
    print(f"Covered: {', '.join(covered)}")
    print("Scored: {prompts} prompts with {instructions} instructions".format(**report["scored"]))
    _print_table(_IFEVAL, {"Alone": report["alone"], "Foreword": report["foreword"]})


def _print_table(titles: dict[str, str], columns: dict[str, dict[str, float | None]]) -> None:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

    rows = [[title, *(cell(column[name]) for column in columns.values())] for name, title in titles.items()]
    for title, *cells in [["", *columns], *rows]:
        print(f"{title:26}" + "".join(f"{text:>10}" for text in cells))
