"""What a table's cell holds, and how one is written so that a spreadsheet shows it as text."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Literal

__all__: list[str] = []

Kind = Literal["empty", "number", "label", "prose"]
_NUMBER = re.compile(r"[\W\d_]*\d[\W\d_]*|[-+]?[\d.,]+e[-+]?\d+|[\d-]{10}T[\d:.+-]+Z?", re.IGNORECASE)
_STRING = r"'(?:[^'\\]|\\.)*'" + r'|"(?:[^"\\]|\\.)*"'
_LIST = re.compile(rf"\[\s*(?:(?:{_STRING})[\s,]*)*\]")
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@])")
_SIGNED_NUMBER = re.compile(r"\s*[-+]\d+(\.\d+)?")


@lru_cache(maxsize=1024)
def key_of(name: str) -> str:
    """`Max Tokens` and `max-tokens` both name `max_tokens`."""
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def composed(text: str) -> str:
    """As if typed: macOS stores an accent apart from its letter, and web pages put no-break spaces in."""
    if text.isascii():
        return text
    return re.sub(r"(?<=[\w,.])\xa0(?=[^\W\d])", " ", unicodedata.normalize("NFC", text))


def kind_of(cell: str) -> Kind:
    """A date counts as a number, and a label is a few words that make no sentence."""
    if not (cell := cell.strip()[:200]):
        return "empty"
    if len(cell) < 40 and _NUMBER.fullmatch(cell):
        return "number"
    wide = sum(unicodedata.east_asian_width(char) == "W" for char in cell)  # written without spaces
    words = len(cell.split()) + wide // 3
    return "prose" if words > 3 or (words > 1 and cell[-1] in ".!?。！？") else "label"


def kind_of_column(cells: Iterable[str]) -> Kind:
    """Among real texts many are short, so a third that are sentences make prose."""
    kinds = [kind for cell in cells if (kind := kind_of(cell)) != "empty"]
    if not kinds:
        return "empty"
    if 3 * kinds.count("prose") >= len(kinds):
        return "prose"
    return "number" if 2 * kinds.count("number") > len(kinds) else "label"


def list_in(cell: str) -> list[str] | None:
    """The strings of a list as pandas or NumPy prints one: `['a', 'b']` or `['a' 'b']`."""
    with suppress(SyntaxError, ValueError):
        if _LIST.fullmatch(cell.strip()):
            return [ast.literal_eval(string) for string in re.findall(_STRING, cell)]
    return None


def value_in(cell: str) -> object:
    """A list or an object as JSON or Python writes it, or else the cell itself."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(SyntaxError, ValueError, TypeError, RecursionError):
        return list_in(cell) or json.loads(json.dumps(ast.literal_eval(cell.strip())))
    return cell


def guarded(cell: str) -> str:
    """A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
