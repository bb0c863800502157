"""Reads the JSON form of a constraint into a tree. Each registered kind reads its own field."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from pydantic import Field, create_model

from ..errors import InvalidRequest
from ..utils.fields import Fields, join
from . import limits
from .tree import All, Constraint, JsonField, Range, conjuncts


class RangeFields(Fields):
    min: int | None = Field(None, ge=0)
    max: int | None = Field(None, ge=0)


class Scope(NamedTuple):
    """The JSON object that is being read."""

    options: dict[str, Any]  # the `json_options` given in it, or in an object around it
    parts: list[Constraint]  # those read so far
    depth: int

    def nested(self, value: object, path: str) -> Constraint:
        """Reads a constraint that stands inside this one."""
        limits.check(self.depth + 1, limits.NESTING, "levels of nesting", path)
        model, kinds = fields_model().read(value, path), _kinds()
        given = {name.removesuffix("_"): getattr(model, name) for name in model.model_fields_set}
        for field in json_fields():
            if field.entries and field.name in given:
                limits.check(len(given[field.name]), *field.entries, join(path, field.name))
        options = {o.name: given[o.name] for kind in kinds for o in kind.json_options if o.name in given}
        scope = Scope(self.options | options, [], self.depth + 1)
        for kind in kinds:
            if (name := kind.json_field.name) in given:
                scope.parts.extend(kind.read(given[name], join(path, name), scope))
        return All(tuple(scope.parts))


def parse(value: object, path: str = "constraints") -> Constraint:
    """The tree of a JSON object; a tree is only checked against the limits."""
    if not isinstance(value, Constraint):
        value = Scope({}, [], -1).nested({} if value is None else value, path)
    leaves = _leaves(value, path, 0)
    if bans := [leaf for leaf in leaves if leaf.role == "ban"]:
        limits.check(len(bans), limits.BANS, "bans", join(path, bans[0].json_field.name))
    limits.check(sum(leaf.role not in ("ban", "order") for leaf in leaves), limits.CLAUSES, "clauses", path)
    size = sum(len(text) for leaf in leaves for text in leaf.texts)
    limits.check(size, limits.KEYWORD_CHARACTERS, "characters in all keywords and bans", path)
    return value


def count_clauses(constraint: Constraint) -> int:
    return sum(leaf.role == "keyword" for leaf in _leaves(constraint, "constraints", 0))


def field_names() -> list[str]:
    return [field.name for field in json_fields()]


def json_fields() -> list[JsonField]:
    return [field for kind in _kinds() for field in (kind.json_field, *kind.json_options)]


def fields_model() -> type[Fields]:
    return _model(tuple((field.name, field.annotation) for field in json_fields()))


@cache
def _model(fields: tuple[tuple[str, object], ...]) -> type[Fields]:
    # The underscore lets a field take a name that Python or pydantic uses, such as `not` or `json`.
    typed: dict[str, Any] = {f"{name}_": (annotation, Field(None, alias=name)) for name, annotation in fields}
    return create_model("ConstraintFields", __base__=Fields, **typed)


def _kinds() -> tuple[type[Constraint], ...]:
    from .kinds import KINDS  # their Python functions call `parse`

    return KINDS


def _leaves(constraint: Constraint, path: str, depth: int) -> list[Constraint]:
    limits.check(depth, limits.NESTING, "levels of nesting", path)
    found: list[Constraint] = []
    for part in conjuncts(constraint):
        inner = part.children()
        found += [leaf for option in inner for leaf in _leaves(option, path, depth + 1) or [option]] or [part]
    return found


def read_range(value: object, path: str, default_min: int) -> Range:
    if not isinstance(value, Mapping):
        raise InvalidRequest('must be an object such as {"min": 2, "max": 5}', path)
    fields = RangeFields.read(value, path)
    if fields.min is None and fields.max is None:
        raise InvalidRequest("needs min, max or both", path)
    low = fields.min if fields.min is not None else min(default_min, fields.max or 0)
    if fields.max is not None and low > fields.max:
        raise InvalidRequest(f"min ({low}) is above max ({fields.max})", path)
    return Range(low, fields.max)
