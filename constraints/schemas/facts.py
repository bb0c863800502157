"""What a schema, or its negation, says about a value of one type: facts, joined by "and" and "or"."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...errors import InvalidRequest
from .. import limits
from .document import ANYTHING, TEXT_CONSTRAINTS, Node
from .formats import FORMATS
from .validation import canonical, exact

ALTERNATIVES = 500
TYPES = ("null", "boolean", "number", "string", "array", "object")
_TYPE_OF = {type(None): "null", bool: "boolean", int: "number", float: "number", str: "string"}
_TYPE_OF |= {list: "array", dict: "object"}
_SIZES = {"string": "Length", "array": "Items", "object": "Properties"}


class Term(NamedTuple):
    """A value is valid under `node`, or unless `holds`, invalid."""

    node: Node
    holds: bool = True

    def __invert__(self) -> "Term":
        return Term(self.node, not self.holds)


NOTHING = ~Term(ANYTHING)


@dataclass(frozen=True)
class Fact:
    """
    | kind | value | It holds if |
    |---|---|---|
    | enum | JSON texts | the value is one of them |
    | least | n | there are at least n characters, items or properties |
    | above | (bound, strictly) | the number is above the bound |
    | multiple, integer, pattern, format, text, unique | the keyword's value | the keyword does |
    | items | (first, end, term) | each item from `first` up to `end` meets the term |
    | contains | (first, term, least, most) | so many items from `first` on meet the term |
    | property | (name, term) | the property is absent or meets the term |
    | unlisted | node | the node's `patternProperties` and `additionalProperties` do |
    | names | term | each property's name meets the term |
    | listed | None | always; the schema lists its properties |
    | unknown | None | nothing shows that it does, so no value is written for it |
    """

    kind: str
    value: Any
    holds: bool = True
    path: str = field(default="", compare=False)


@dataclass(frozen=True, eq=False)
class Every:
    parts: tuple["Formula", ...]


@dataclass(frozen=True, eq=False)
class Some:
    parts: tuple["Formula", ...]
    negation: bool = False  # its parts are ways to break a schema, and not choices that a user listed


Formula = Fact | Every | Some
TRUE, FALSE = Every(()), Some(())


def every(parts: Iterable[Formula]) -> Formula:
    kept = tuple(part for part in parts if part is not TRUE)
    return FALSE if FALSE in kept else TRUE if not kept else kept[0] if len(kept) == 1 else Every(kept)


def some(parts: Iterable[Formula], negation: bool = False) -> Formula:
    kept = tuple(part for part in parts if part is not FALSE)
    return (
        TRUE if TRUE in kept else FALSE if not kept else kept[0] if len(kept) == 1 else Some(kept, negation)
    )


def type_of(value: object) -> str:
    return _TYPE_OF[type(value)]


def absent(name: str, holds: bool = True) -> Fact:
    return Fact("property", (name, NOTHING), holds)


class Formulas:
    """The formulas for values of one type."""

    def __init__(self, type_: str) -> None:
        self._type, self._known = type_, dict[Term, Formula]()

    def of(self, term: Term) -> Formula:
        if term not in self._known:
            node, holds = term
            if node.schema is False:
                self._known[term] = FALSE if holds else TRUE
            else:
                parts = [part for keyword in node.keywords for part in self._keyword(node, keyword, holds)]
                self._known[term] = every(parts) if holds else some(parts, True)
        return self._known[term]

    def _keyword(self, node: Node, keyword: str, holds: bool) -> Iterator[Formula]:
        """The keyword's conditions, each negated unless `holds`."""
        value, path = node.keywords[keyword], f"{node.path}.{keyword}"
        match keyword:
            case "$ref" | "not":
                yield self.of(Term(value, holds == (keyword == "$ref")))
            case "allOf":
                yield from (self.of(Term(inner, holds)) for inner in value)
            case "anyOf":
                yield (some if holds else every)(self.of(Term(inner, holds)) for inner in value)
            case "oneOf":
                yield self._one_of([Term(inner) for inner in value], holds, path)
            case "if" if node.keywords.keys() & {"then", "else"}:
                then, other = (self.of(Term(node.keywords.get(k, ANYTHING), holds)) for k in ("then", "else"))
                yield some([every([self.of(Term(value)), then]), every([self.of(~Term(value)), other])])
            case "type":
                types = [value] if isinstance(value, str) else value
                if self._type == "number" and "number" not in types and "integer" in types:
                    yield Fact("integer", None, holds, path)
                else:
                    yield TRUE if (self._type in types) == holds else FALSE
            case "enum" | "const":
                values = [it for it in (value if keyword == "enum" else [value]) if type_of(it) == self._type]
                texts = tuple(json.dumps(it, ensure_ascii=False) for it in values)
                yield Fact("enum", texts, holds, path) if texts else FALSE if holds else TRUE
            case _ if self._type in _SIZES and keyword[3:] == _SIZES[self._type]:
                most = keyword.startswith("max")
                yield Fact("least", int(value) + most, holds != most, path)
            case _ if self._type == "number":
                yield from _number(node, keyword, holds, path)
            case _ if self._type == "string":
                yield from _string(keyword, value, holds, path)
            case _ if self._type == "array":
                yield from _array(node, keyword, holds, path)
            case _ if self._type == "object":
                yield from self._object(node, keyword, holds, path)

    def _one_of(self, terms: list[Term], holds: bool, path: str) -> Formula:
        met, broken = [self.of(term) for term in terms], [self.of(~term) for term in terms]
        possible = [i for i, formula in enumerate(met) if formula is not FALSE]
        enums = [it.value for it in met if isinstance(it, Fact) and it.kind == "enum" and it.holds]
        if holds and enums and len(enums) == len(possible):  # the usual way to give each value a title
            uses = Counter(key for texts in enums for key in set(map(canonical, texts)))
            return Fact(
                "enum", tuple(text for texts in enums for text in texts if uses[canonical(text)] == 1)
            )
        limits.check(len(possible), ALTERNATIVES, "alternatives for one value", path)
        if holds:
            return some(every([met[i], *broken[:i], *broken[i + 1 :]]) for i in possible)
        return some([every(broken), *(every([met[i], some(met[:i], True)]) for i in possible)], True)

    def _object(self, node: Node, keyword: str, holds: bool, path: str) -> Iterator[Formula]:
        value = node.keywords[keyword]
        match keyword:
            case "properties" if holds:
                yield Fact("listed", None)
                yield from (Fact("property", (name, Term(inner))) for name, inner in value.items())
            case "properties":
                for name, inner in value.items():
                    yield every([absent(name, False), Fact("property", (name, ~Term(inner)))])
            case "required":
                yield from (absent(name, not holds) for name in value)
            case "patternProperties" | "additionalProperties":
                yield Fact("unlisted", node, holds, path)
            case "propertyNames":
                yield Fact("names", Term(value), True, path) if holds else Fact("unknown", None, True, path)
            case "dependencies" if not holds:  # a validator for the newer drafts would ignore it
                yield Fact("unknown", None, True, path)
            case "dependencies" | "dependentRequired" | "dependentSchemas":
                for name, needs in value.items():
                    if isinstance(needs, Node):
                        then = self.of(Term(needs, holds))
                    else:
                        then = (every if holds else some)(absent(other, not holds) for other in needs)
                    present = every([absent(name, False), then])
                    yield some([absent(name), present]) if holds else present


def _number(node: Node, keyword: str, holds: bool, path: str) -> Iterator[Formula]:
    value, side = node.keywords[keyword], keyword[-7:].title()
    if keyword == "multipleOf":
        yield Fact("multiple", exact(value), holds, path)
    elif side in ("Minimum", "Maximum") and not isinstance(value, bool):
        # Draft 4 marks an exclusive bound with a boolean beside it.
        exclusive = keyword.startswith("exclusive") or node.keywords.get(f"exclusive{side}") is True
        lower = side == "Minimum"
        yield Fact("above", (exact(value), exclusive == lower), holds == lower, path)


def _string(keyword: str, value: Any, holds: bool, path: str) -> Iterator[Formula]:
    if keyword == "pattern":
        yield Fact("pattern", value, holds, path)
    elif keyword == "format" and value == "regex":
        raise InvalidRequest("the format regex cannot be enforced", path)
    elif keyword == TEXT_CONSTRAINTS or (keyword == "format" and value in FORMATS):
        # Other validators may ignore these, so breaking one does not count as breaking the schema.
        yield Fact("unknown" if not holds else "format" if keyword == "format" else "text", value, True, path)


def _array(node: Node, keyword: str, holds: bool, path: str) -> Iterator[Formula]:
    keywords, value = node.keywords, node.keywords[keyword]
    if keyword in ("items", "prefixItems") and isinstance(value, list):
        for i, inner in enumerate(value):
            item = Fact("items", (i, i + 1, Term(inner, holds)))
            yield item if holds else every([Fact("least", i + 1), item])
    elif keyword in ("items", "additionalItems"):
        first = len(keywords.get("prefixItems", ()) if keyword == "items" else keywords["items"])
        broken = Fact("contains", (first, ~Term(value), 1, None), True, path)
        yield Fact("items", (first, None, Term(value))) if holds else broken
    elif keyword == "contains":
        least, most = int(keywords.get("minContains", 1)), keywords.get("maxContains")
        most = None if most is None else int(most)
        outside = [(0, least - 1)] * (least > 0) + ([] if most is None else [(most + 1, None)])
        for counts in [(least, most)] if holds else outside:
            yield Fact("contains", (0, Term(value), *counts), True, path)
    elif keyword == "uniqueItems" and value:
        yield Fact("unique" if holds else "unknown", None, True, path)
