"""`foreword eval schemas`."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ...errors import InvalidRequest
from .options import Device, Json, Seed
from .progress import show_progress
from .quality_commands import Out

_SIDES = {"foreword": "Foreword", "llguidance": "llguidance"}
_SUITE = """Schemas accepted: {accepted} of {schemas}
Their invalid instances that the automaton takes: {invalid_taken} of {invalid}
Their valid instances that the automaton takes: {valid_taken} of {valid}"""


def schemas(
    data: Annotated[
        Path,
        Option(help="JSON Lines with name and schema, or the JSON Schema Test Suite's schema and tests."),
    ],
    model: Annotated[str, Option("--model", "-m", help="A name, a folder or a Hugging Face id.")] = "smollm2",
    limit: Annotated[
        int | None, Option(min=0, help="Write values for a random sample of so many schemas of each set.")
    ] = None,
    max_tokens: Annotated[int, Option(min=1, max=4096, help="The generous budget.")] = 512,
    seed: Seed = 0,
    out: Out = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """JSON Schemas: how many are accepted, and how many values are valid, beside llguidance."""
    from ...evaluation.results import read_data
    from ...evaluation.schemas import run, suite
    from ...lm.pretrained import choose_device
    from ...store import store

    records, digest = read_data(data, "schemas")
    is_suite = isinstance(first := records[0][1], dict) and "tests" in first
    if is_suite and (out or limit is not None):
        raise InvalidRequest("no values are written for the test suite", "--out" if out else "--limit")
    with show_progress() as progress:
        if is_suite:
            report = suite.evaluate(records, progress)
        else:
            settings = run.Run(store.find(model), limit, max_tokens, seed, choose_device(device))
            report = run.evaluate(records, digest, settings, out, progress)
    print(
        json.dumps(report, indent=2) if as_json else _SUITE.format(**report) if is_suite else _table(report)
    )


def _table(report: dict[str, Any]) -> str:
    rows = [["", "", "Accepted", "Valid, generous", "Valid, least", "Compile, ms"]]
    for name, score in (report["sets"] | {"All": report["all"]}).items():
        for side in filter(score.__contains__, _SIDES):
            valid = ("{valid} of {written}".format(**score[side][budget]) for budget in ("generous", "least"))
            time = score["compile_ms"] if side == "foreword" else None
            rows.append(
                [
                    name,
                    _SIDES[side],
                    f"{score[side]['accepted']} of {score['schemas']}",
                    *valid,
                    str(time or ""),
                ]
            )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(lines + [f"Not run: {side}; {advice}." for side, advice in report["not_run"].items()])
