"""Turns the text of flags and files into a constraint's JSON form."""

import re
import unicodedata
from pathlib import Path
from typing import Any

from ...errors import InvalidFile, InvalidRequest
from ...utils.files import read_lines


def clause(text: str) -> str | list[str]:
    r"""`car|truck` is a list of alternatives; `\|` is a bar itself."""
    alternatives = [part.replace(r"\|", "|") for part in re.split(r"(?<!\\)\|", text)]
    return alternatives if len(alternatives) > 1 else alternatives[0]


def word_list(path: Path) -> list[str | list[str]]:
    """One entry a line. Editors curl apostrophes and split accents unasked, so both are undone."""
    lines = [
        " ".join(unicodedata.normalize("NFC", line).replace("’", "'").split()) for _, line in read_lines(path)
    ]
    if not lines:
        raise InvalidFile(f"{path} holds no words")
    return [clause(line) for line in lines]


def bounds(text: str, flag: str) -> dict[str, int]:
    """`9`, `8-14`, `8-` or `-14`."""
    found = re.fullmatch(r"([0-9]{1,9})?(-([0-9]{1,9})?)?", text.strip())
    if not found or not (found[1] or found[3]):
        raise InvalidRequest(f"{text!r} is not a number or a range such as 8-14, 8- or -14", flag)
    low, high = found[1], found[3] if found[2] else found[1]
    return {name: int(value) for name, value in (("min", low), ("max", high)) if value}


def merged(base: object, flags: dict[str, Any]) -> dict[str, Any]:
    """A JSON constraint with the flags: lists are joined, and anything else may be given only once."""
    if not isinstance(base, dict):
        raise InvalidRequest("must be a JSON object", "--constraints")
    result = dict(base)
    for name, value in flags.items():
        if name in result and not isinstance(value, list):
            raise InvalidRequest("is given both in JSON and by its own flag", f"constraints.{name}")
        if name in result and not isinstance(result[name], list):
            raise InvalidRequest("must be a list, for a flag to add to it", f"constraints.{name}")
        result[name] = result[name] + value if name in result else value
    return result
