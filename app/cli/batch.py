"""`foreword generate --batch`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from ...errors import ForewordError
from ...evaluation.request_files import read_requests
from ..starting import loading
from .batch_output import Output, form_of
from .constraint_flags import merged
from .progress import show_progress

if TYPE_CHECKING:  # this imports torch
    from ...decoding.engine.generation import Generation

_ADDED = ("include", "exclude", "any_of", "vocabulary")  # a flag adds to these, and yields on the others


def answer_batch(
    path: Path, out: Path | None, flags: dict[str, Any], generation_of: Callable[[object], "Generation"]
) -> None:
    """Flags fill in what a request leaves out. A bad one gets its error, and the others still run."""
    requests, failures = read_requests(path), list[str]()
    bodies = [_filled(row.body, flags) for row in requests.rows]
    form = form_of(requests, out, [body for body in bodies if isinstance(body, dict)])
    output = Output(out, form, requests.rows, flags)
    if not (waiting := [at for at in range(len(bodies)) if at not in output.lines]):
        return
    with loading():  # after the files' faults, since it imports torch
        from ...decoding.engine.batch import run_in_order

    def start(at: int) -> "Generation":
        if isinstance(body := bodies[at], ForewordError):
            raise body
        return generation_of(body)

    with show_progress(out is not None) as progress:
        progress("writing", len(output.lines), len(bodies), "")
        for at, outcome in zip(waiting, run_in_order(start, waiting), strict=True):
            if isinstance(outcome, ForewordError):
                failures.append(f"{requests.rows[at].place}: {outcome}")
            output.add(at, outcome.body() if isinstance(outcome, ForewordError) else outcome.to_json())
            progress("writing", len(output.lines), len(bodies), "")
    output.finish()
    if failures:
        typer.echo(f"foreword: {len(failures)} of {len(bodies)} requests failed; {failures[0]}", err=True)
        raise typer.Exit(2)


def _filled(body: object, flags: dict[str, Any]) -> object:
    if not isinstance(body, dict):
        return body
    body = {name: value for name, value in body.items() if value is not None}
    if not isinstance(own := body.get("constraints", {}), dict):
        return flags | body
    added = {name: it for name, it in flags["constraints"].items() if name in _ADDED or name not in own}
    try:
        return flags | body | {"constraints": merged(own, added)}
    except ForewordError as error:
        return error
