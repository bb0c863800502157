"""The constraint language in Python. Each function is one field of the JSON form."""

from collections.abc import Mapping, Sequence
from typing import Any

from .parse import parse
from .tree import Case, Constraint

Entry = str | Sequence[str] | Mapping[str, Any]


def include(*clauses: Entry, ordered: bool = False, inflect: bool = False, case: Case = "auto") -> Constraint:
    """Every clause appears. A clause is a word or phrase, a list of alternatives, or a dict as in JSON."""
    return parse({"include": list(clauses), "ordered": ordered, "inflect": inflect, "case": case})


def exclude(*entries: Entry, inflect: bool = False, case: Case = "auto") -> Constraint:
    """No entry appears."""
    return parse({"exclude": list(entries), "inflect": inflect, "case": case})


def words(min: int | None = None, max: int | None = None) -> Constraint:
    return parse({"words": {"min": min, "max": max}})


def sentences(min: int | None = None, max: int | None = None) -> Constraint:
    """The completion also ends at a sentence's end."""
    return parse({"sentences": {"min": min, "max": max}})


def characters(min: int | None = None, max: int | None = None) -> Constraint:
    """Counts code points, the leading space among them."""
    return parse({"characters": {"min": min, "max": max}})


def ends_with(text: str) -> Constraint:
    return parse({"ends_with": text})


def regex(pattern: str) -> Constraint:
    """The whole completion, with its leading space, matches. Python's syntax, ASCII classes."""
    return parse({"regex": pattern})
