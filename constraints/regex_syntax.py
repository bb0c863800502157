"""Reads a regex with Python's own parser, into a small tree that holds only regular operators."""

import importlib
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from ..errors import InvalidRequest, TooComplex
from . import limits
from .unicode_classes import class_spans, with_stand_ins

_parser: Any = importlib.import_module("re._parser")
END = 0x110000
Spans = tuple[tuple[int, int], ...]  # sorted half-open ranges of code points


@dataclass(frozen=True)
class Chars:
    spans: Spans


@dataclass(frozen=True)
class Anchor:
    name: str  # "start", "end", "line_start", "line_end", "boundary" or "inside"


@dataclass(frozen=True)
class Series:
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    items: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    item: "Node"
    min: int
    max: int | None


Node = Chars | Anchor | Series | Choice | Repeat

WORD: Spans = ((48, 58), (65, 91), (95, 96), (97, 123))
_CATEGORIES: dict[str, Spans] = {"DIGIT": ((48, 58),), "SPACE": ((9, 14), (32, 33)), "WORD": WORD}
_REFUSED = {
    "GROUPREF": "a backreference",
    "GROUPREF_EXISTS": "a conditional group",
    "ASSERT": "a lookahead or lookbehind",
    "ASSERT_NOT": "a lookahead or lookbehind",
    "FAILURE": "a lookahead or lookbehind",
    "ATOMIC_GROUP": "an atomic group",
    "POSSESSIVE_REPEAT": "a possessive quantifier",
}


class _Source(NamedTuple):
    path: str
    classes: dict[int, str]  # the Unicode class that each of these code points stands for


def parse_regex(pattern: str, path: str = "constraints.regex") -> Node:
    limits.check(len(pattern), limits.REGEX_CHARACTERS, "characters in a regex", path)
    plain, classes = with_stand_ins(pattern, path)
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = _parser.parse(plain, re.ASCII)
        tree = _series(parsed, parsed.state.flags, _Source(path, classes), 0)
    except InvalidRequest:
        raise
    except (re.error, ValueError, OverflowError) as error:
        raise InvalidRequest(f"is not a valid regex: {error}", path) from None
    except RecursionError:
        raise TooComplex(
            f"passes the limit of {limits.REGEX_NESTING} levels of groups in a regex", path
        ) from None
    limits.check(_size(tree), limits.REGEX_SIZE, "characters in a regex with its repeats written out", path)
    return tree


def _series(items: Any, flags: int, source: _Source, depth: int) -> Node:
    limits.check(depth, limits.REGEX_NESTING, "levels of groups in a regex", source.path)
    return Series(tuple(_node(op.name, argument, flags, source, depth + 1) for op, argument in items))


def _node(op: str, argument: Any, flags: int, source: _Source, depth: int) -> Node:
    match op:
        case "LITERAL" | "NOT_LITERAL":
            return _chars((_member("LITERAL", argument, source),), op == "NOT_LITERAL", flags)
        case "ANY":
            return _chars(() if flags & re.DOTALL else (((10, 11),),), True, flags)
        case "IN":
            members = tuple(_member(kind.name, value, source) for kind, value in argument)
            return _chars(members, argument[0][0].name == "NEGATE", flags)
        case "BRANCH":
            return Choice(tuple(_series(items, flags, source, depth) for items in argument[1]))
        case "SUBPATTERN" if argument[1] & re.UNICODE:
            raise InvalidRequest("uses the flag u, but classes are ASCII here", source.path)
        case "SUBPATTERN":
            return _series(argument[3], (flags | argument[1]) & ~argument[2], source, depth)
        case "MAX_REPEAT" | "MIN_REPEAT":  # greed makes no difference to a whole match
            low, high, items = argument
            most = None if high == _parser.MAXREPEAT else high
            return Repeat(_series(items, flags, source, depth), low, most)
        case "AT":
            if argument.name in ("AT_BOUNDARY", "AT_NON_BOUNDARY"):
                return Anchor("boundary" if argument.name == "AT_BOUNDARY" else "inside")
            by_line = flags & re.MULTILINE and "STRING" not in argument.name
            return Anchor(("line_" if by_line else "") + ("end" if "END" in argument.name else "start"))
    raise InvalidRequest(
        f"uses {_REFUSED.get(op, op.lower())}; only regular operators are supported", source.path
    )


def _member(kind: str, value: Any, source: _Source) -> Spans:
    if kind == "CATEGORY":
        spans = _CATEGORIES[value.name.rpartition("_")[2]]
        return _complement(spans) if "_NOT_" in value.name else spans
    if kind == "NEGATE":
        return ()
    if kind == "LITERAL":
        return class_spans(source.classes[value]) if value in source.classes else ((value, value + 1),)
    if not source.classes.keys().isdisjoint(value):
        raise ValueError("a Unicode class cannot begin or end a range")
    return ((value[0], value[1] + 1),)


@lru_cache(maxsize=64)  # a class of a thousand spans may stand in a pattern thousands of times
def _chars(members: tuple[Spans, ...], negated: bool, flags: int) -> Chars:
    spans = [span for member in members for span in member]
    if flags & re.IGNORECASE:
        points = {c for low, high in spans if low < 128 for c in range(low, min(high, 128))}
        spans += [(c ^ 32, (c ^ 32) + 1) for c in points if chr(c).isalpha()]
    outside = _complement(tuple(sorted(spans)))
    return Chars(outside if negated else _complement(outside))


def _complement(spans: Spans) -> Spans:
    gaps, at = [], 0
    for low, high in (*spans, (END, END)):
        if at < low:
            gaps.append((at, low))
        at = max(at, high)
    return tuple(gaps)


def _size(node: Node) -> int:
    if isinstance(node, Repeat):
        return _size(node.item) * max(node.max or node.min, 1)
    return max(sum(map(_size, node.items)), 1) if isinstance(node, Series | Choice) else 1
