"""Reads the JSON form of a constraint into a tree."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from ..errors import InvalidRequest
from ..utils.fields import Fields, check_text, join
from . import limits
from .regex_syntax import parse_regex
from .tree import (
    All,
    AnyOf,
    Ban,
    Case,
    Clause,
    Constraint,
    EndsWith,
    Keyword,
    Length,
    Not,
    Ordered,
    PartOfSpeech,
    Range,
    Regex,
    conjuncts,
)


class RangeFields(Fields):
    min: int | None = Field(None, ge=0)
    max: int | None = Field(None, ge=0)


class KeywordFields(Fields):
    text: Any
    inflect: bool | None = None
    case: Case | None = None
    pos: PartOfSpeech | None = None
    whole_word: bool = True
    count: Any = None
    position: Any = None


class ConstraintFields(Fields):
    include: list[Any] = Field(default_factory=list)
    ordered: bool = False
    exclude: list[Any] = Field(default_factory=list)
    inflect: bool = False
    case: Case = "auto"
    words: Any = None
    sentences: Any = None
    characters: Any = None
    ends_with: Any = None
    regex: Any = None
    any_of: list[Any] | None = None
    not_: Any = Field(None, alias="not")


def parse(value: Any, path: str = "constraints") -> Constraint:
    """The tree of a JSON object; a tree is only checked against the limits."""
    constraint = value if isinstance(value, Constraint) else _object({} if value is None else value, path, 0)
    leaves = _leaves(constraint, path, 0)
    bans = sum(isinstance(leaf, Ban) for leaf in leaves)
    limits.check(bans, limits.BANS, "bans", join(path, "exclude"))
    limits.check(sum(not isinstance(leaf, Ban | Ordered) for leaf in leaves), limits.CLAUSES, "clauses", path)
    size = sum(len(text) for leaf in leaves if isinstance(leaf, Keyword) for text in leaf.texts)
    limits.check(size, limits.KEYWORD_CHARACTERS, "characters in all keywords and bans", path)
    return constraint


def count_clauses(constraint: Constraint) -> int:
    return sum(isinstance(leaf, Clause) for leaf in _leaves(constraint, "constraints", 0))


def _leaves(constraint: Constraint, path: str, depth: int) -> list[Constraint]:
    limits.check(depth, limits.NESTING, "levels of nesting", path)
    found: list[Constraint] = []
    for part in conjuncts(constraint):
        inner = part.options if isinstance(part, AnyOf) else (part.inner,) if isinstance(part, Not) else ()
        found += [leaf for option in inner for leaf in _leaves(option, path, depth + 1) or [option]] or [part]
    return found


def _object(value: Any, path: str, depth: int, outer: ConstraintFields | None = None) -> Constraint:
    limits.check(depth, limits.NESTING, "levels of nesting", path)
    fields = ConstraintFields.read(value, path)
    if outer:
        inherited = {"inflect", "case"} - fields.model_fields_set
        fields = fields.model_copy(update={name: getattr(outer, name) for name in inherited})
    limits.check(len(fields.include), limits.CLAUSES, "clauses", join(path, "include"))
    limits.check(len(fields.exclude), limits.BANS, "bans", join(path, "exclude"))

    clauses = [_clause(item, join(path, f"include[{i}]"), fields) for i, item in enumerate(fields.include)]
    parts: list[Constraint] = [*clauses]
    if fields.ordered and len(required := tuple(c for c in clauses if c.count.min)) > 1:
        parts.append(Ordered(required))
    parts += [_ban(item, join(path, f"exclude[{i}]"), fields) for i, item in enumerate(fields.exclude)]
    for unit in ("words", "sentences", "characters"):
        if (bounds := getattr(fields, unit)) is not None:
            parts.append(Length(unit, _range(bounds, join(path, unit), 0)))
    if fields.ends_with is not None:
        parts.append(_suffix(fields.ends_with, join(path, "ends_with")))
    if fields.regex is not None:
        parse_regex(check_text(fields.regex, join(path, "regex")), join(path, "regex"))
        parts.append(Regex(fields.regex))
    if fields.any_of is not None:
        if not fields.any_of:
            raise InvalidRequest("needs at least one constraint", join(path, "any_of"))
        limits.check(len(fields.any_of), limits.CLAUSES, "clauses", join(path, "any_of"))
        paths = (join(path, f"any_of[{i}]") for i in range(len(fields.any_of)))
        options = zip(fields.any_of, paths, strict=True)
        parts.append(AnyOf(tuple(_object(item, at, depth + 1, fields) for item, at in options)))
    if fields.not_ is not None:
        parts.append(Not(_object(fields.not_, join(path, "not"), depth + 1, fields)))
    return All(tuple(parts))


def _clause(value: Any, path: str, outer: ConstraintFields) -> Clause:
    options, count = _keyword(value, path, outer)
    return Clause(**options) if count is None else Clause(**options, count=_range(count, f"{path}.count", 1))


def _ban(value: Any, path: str, outer: ConstraintFields) -> Ban:
    options, count = _keyword(value, path, outer)
    if count is not None:
        advice = 'a ban has no count; to cap a word, include it with a count such as {"min": 0, "max": 2}'
        raise InvalidRequest(advice, f"{path}.count")
    return Ban(**options)


def _keyword(value: Any, path: str, outer: ConstraintFields) -> tuple[dict[str, Any], Any]:
    """The options that clauses and bans share, and the unread `count`."""
    if not isinstance(value, Mapping):
        return {"texts": _texts(value, path), "inflect": outer.inflect, "case": outer.case}, None
    fields = KeywordFields.read(value, path)
    if fields.pos and fields.inflect is False:
        raise InvalidRequest("has no effect when inflect is false", f"{path}.pos")
    position = None if fields.position is None else _range(fields.position, f"{path}.position", 1)
    if position and position.min == 0:
        raise InvalidRequest("counts words from 1", f"{path}.position")
    return {
        "texts": _texts(fields.text, f"{path}.text"),
        "inflect": (outer.inflect or bool(fields.pos)) if fields.inflect is None else fields.inflect,
        "pos": fields.pos,
        "case": fields.case or outer.case,
        "whole_word": fields.whole_word,
        "position": position,
    }, fields.count


def _texts(value: Any, path: str) -> tuple[str, ...]:
    if isinstance(value, str):
        return (_phrase(value, path),)
    if not isinstance(value, list | tuple):
        raise InvalidRequest("must be a word or phrase, a list of them, or an object with 'text'", path)
    if not value:
        raise InvalidRequest("needs at least one word or phrase", path)
    return tuple(_phrase(item, f"{path}[{i}]") for i, item in enumerate(value))


def _phrase(value: Any, path: str) -> str:
    text = check_text(value, path).strip()
    if not text:
        raise InvalidRequest("is blank", path)
    limits.check(len(text), limits.PHRASE_CHARACTERS, "characters in a phrase", path)
    return text


def _suffix(value: Any, path: str) -> EndsWith:
    if not check_text(value, path):
        raise InvalidRequest("is empty", path)
    limits.check(len(value), limits.SUFFIX_CHARACTERS, "characters in ends_with", path)
    return EndsWith(value)


def _range(value: Any, path: str, default_min: int) -> Range:
    if not isinstance(value, Mapping):
        raise InvalidRequest('must be an object such as {"min": 2, "max": 5}', path)
    fields = RangeFields.read(value, path)
    if fields.min is None and fields.max is None:
        raise InvalidRequest("needs min, max or both", path)
    low = fields.min if fields.min is not None else min(default_min, fields.max or 0)
    if fields.max is not None and low > fields.max:
        raise InvalidRequest(f"min ({low}) is above max ({fields.max})", path)
    return Range(low, fields.max)
