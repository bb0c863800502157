"""Which column of a table, or field of JSON records, holds the text."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..errors import InvalidFile
from .cells import Kind, key_of

__all__: list[str] = []

# What people call the text, the surest first.
TEXT_NAMES = (
    *("text", "sentence", "target", "prompt", "content", "comment_text"),
    *("comment", "tweet", "review", "message", "body", "word"),
)
COMPLETION_NAMES = ("completion", "continuation", "response")  # which follow a `prompt`
_NEVER_LABELS = ("text", "sentence", "prompt", "word")


class Column(NamedTuple):
    """The user's choice of a column."""

    name: str | None = None  # or its number, in a table without a header
    option: str | None = "--column "  # how the choice is made, for messages; None if it cannot be

    @property
    def is_number(self) -> bool:
        return bool(self.name and self.name.isdecimal())

    def among(self, keys: Sequence[str], shown: Sequence[str], place: str) -> str:
        if (key := key_of(self.name or "")) not in keys:
            raise InvalidFile(f"{place}: no column is {self.name!r}; found {_listed(shown)}")
        return key

    def unknown(self, why: str, shown: Sequence[str], place: str) -> InvalidFile:
        how = f"{self.option}NAME, or with {self.option}NUMBER if there is no header"
        advice = "Keep only one of them" if self.option is None else f"Choose one with {how}"
        return InvalidFile(f"{place}: {why}; found {_listed(shown)}. {advice}")


ANY_COLUMN = Column()


def text_column(kinds: Mapping[str, Kind], shown: Sequence[str], place: str, column: Column) -> str:
    """A name alone does not decide, since `target` and `review` are as often a label."""
    if column.name:
        return column.among(list(kinds), shown, place)
    prose = [key for key, kind in kinds.items() if kind == "prose"]
    if "text" in kinds:
        return "text"
    labels = [key for key, kind in kinds.items() if kind == "label"]
    if "target" in labels and len(labels) > 1 and not kinds.keys() & {"concepts", "concept_set"}:
        labels.remove("target")
    for name in (*TEXT_NAMES, *COMPLETION_NAMES):
        if name in prose or (name in labels and (name in _NEVER_LABELS or not prose)):
            return name
    filled = [key for key, kind in kinds.items() if kind != "empty"]
    if len(prose) == 1 or (len(filled) == 1 and kinds[filled[0]] == "label"):
        return (prose or filled)[0]
    if named := next((name for name in _NEVER_LABELS if name in kinds and not prose), None):
        return named
    raise column.unknown(
        "several columns could be the text" if prose else "no column is 'text'", shown, place
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name.strip()[:30]) for name in names[:12]) or "none"
