"""`foreword check`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ...errors import InvalidRequest
from ...utils.files import read_verbatim
from .constraint_flags import with_constraint_flags
from .options import Json


@with_constraint_flags
def check(
    text: Annotated[str | None, Argument(help="The completion, with its leading space.")] = None,
    constraints: Any = None,
    file: Annotated[Path | None, Option(help="Read the completion from this file; - is stdin.")] = None,
    prompt: Annotated[str, Option(help="The text that the completion continues.")] = "",
    as_json: Json = False,
) -> None:
    """Say whether a text meets the constraints, and exit with 1 if it does not. This runs no model."""
    from ... import constraints as language

    if (text is None) == (file is None):
        raise InvalidRequest("give the text, or --file, and not both")
    if not constraints:
        raise InvalidRequest("give a constraint to check, such as --include WORD")
    if file:  # editors and pipes add the last line break
        text = read_verbatim(file).replace("\r\n", "\n").removesuffix("\n")
    verdict = language.check(text or "", constraints, prompt)
    if as_json:
        print(json.dumps(asdict(verdict), ensure_ascii=False, indent=2))
    else:
        print("\n".join(f"{it.path}: {it.message}" for it in verdict.violations) or "satisfied")
    if not verdict.satisfied:
        raise typer.Exit(1)
