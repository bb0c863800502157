"""`foreword bench`."""

import json
from typing import Annotated

from typer import Option

from ...errors import InvalidRequest
from .options import Device, model_flag
from .progress import show_progress

_SIDES = ("llguidance", "dense", "ctrlg")  # of `requests`
_PARTS = (
    "requests",
    *_SIDES,
    "length",
    "growth",
    "bans",
    "json",
    "step",
    "gguf",
    "clients",
    "stall",
    "memory",
    "start",
)
_NOTE = "The second to fourth are sides of the first, and run it too."


def bench(
    model: Annotated[str, model_flag(help="A name, folder, GGUF file or Hugging Face id.")] = "gpt2",
    only: Annotated[
        list[str] | None,
        Option(metavar="PART", help=f"Run just these, with commas: {', '.join(_PARTS)}. {_NOTE}"),
    ] = None,
    skip: Annotated[list[str] | None, Option(metavar="PART", help="Leave these out.")] = None,
    rounds: Annotated[int, Option(min=1, max=100, help="How often each quick measurement is made.")] = 3,
    requests: Annotated[
        int, Option(min=100, max=100_000, help="Sent to the server in the memory part.")
    ] = 1000,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    device: Device = None,
) -> None:
    """Time Foreword beside transformers, llguidance and Ctrl-G. It wants a quiet machine."""
    parts = _named(only, "--only") or set(_PARTS)
    if parts & set(_SIDES):
        parts.add("requests")
    parts -= _named(skip, "--skip")
    if "requests" not in parts:
        parts -= set(_SIDES)
    if not parts:
        raise InvalidRequest("leaves nothing to run", "--skip")
    from ...store import store

    store.find(model)
    from ...evaluation.speed.run import run
    from ...evaluation.speed.table import as_text

    with show_progress() as progress:
        report = run(model, device, parts, rounds, requests, progress)
    print(json.dumps(report, indent=2, ensure_ascii=False) if as_json else as_text(report))


def _named(values: list[str] | None, flag: str) -> set[str]:
    names = [name.strip() for value in values or [] for name in value.split(",")]
    for name in names:
        if name not in _PARTS:
            raise InvalidRequest(f"no part is called {name!r}; choose from {', '.join(_PARTS)}", flag)
    return set(names)
