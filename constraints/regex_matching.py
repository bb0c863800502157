"""Matches a regex with RE2, in linear time, where `re` may backtrack for ever."""

from bisect import bisect_right
from collections.abc import Iterator

import re2

from .regex_syntax import Anchor, Chars, Choice, Node, Repeat, Series, Spans

_ANCHORS = {
    "start": r"\A",
    "end": r"\z",
    "line_start": "(?m:^)",
    "line_end": "(?m:$)",
    "boundary": r"\b",
    "inside": r"\B",
}
_MOST_REPEATS = 1_000  # RE2's own limit, which nested repeats share
_ASCII = 0x80
_OPTIONS = re2.Options()
_OPTIONS.max_mem = 32 << 20
_OPTIONS.log_errors = False  # it would log each time that it falls back from its DFA to its NFA


def fullmatch(tree: Node, text: str) -> bool:
    """`tree` comes from `parse_regex`.

    A Unicode class would take RE2 a thousand instructions in each repeat. So past ASCII, characters that
    the pattern treats alike become one, and the classes hold only those.
    """
    sets, stand_ins, table = list(set(_sets(tree))), dict[tuple[bool, ...], int](), dict[int, int]()
    for point in sorted(point for point in map(ord, set(text)) if point >= _ASCII):
        table[point] = stand_ins.setdefault(tuple(_holds(spans, point) for spans in sets), point)
    classes = {}
    for i, spans in enumerate(sets):
        own = [(low, min(high, _ASCII)) for low, high in spans if low < _ASCII]
        own += [(point, point + 1) for inside, point in stand_ins.items() if inside[i]]
        members = "".join(f"\\x{{{low:x}}}-\\x{{{high - 1:x}}}" for low, high in own)
        classes[spans] = f"[{members}]" if own else r"[^\x00-\x{10ffff}]"
    return bool(re2.fullmatch(_written(tree, classes)[0], text.translate(table), _OPTIONS))


def _sets(node: Node) -> Iterator[Spans]:
    if isinstance(node, Chars):
        yield node.spans
    elif not isinstance(node, Anchor):
        for item in [node.item] if isinstance(node, Repeat) else node.items:
            yield from _sets(item)


def _holds(spans: Spans, point: int) -> bool:
    at = bisect_right(spans, point, key=lambda span: span[0])
    return at > 0 and point < spans[at - 1][1]


def _written(node: Node, classes: dict[Spans, str]) -> tuple[str, int]:
    """In RE2's syntax, with the largest product of the counts of nested repeats."""
    match node:
        case Chars(spans):
            return classes[spans], 1
        case Anchor(name):
            return _ANCHORS[name], 1
        case Series(items) | Choice(items):
            parts = [_written(item, classes) for item in items]
            joined = ("|" if isinstance(node, Choice) else "").join(pattern for pattern, _ in parts)
            return f"(?:{joined})", max((repeats for _, repeats in parts), default=1)
        case Repeat(item, low, high):
            (body, inner), most = _written(item, classes), low if high is None else high
            step = _MOST_REPEATS // inner
            counts = [(min(max(low - at, 0), step), min(most - at, step)) for at in range(0, most, step)]
            pattern = "".join(f"(?:{body}){{{a},{b}}}" for a, b in counts) + f"(?:{body})*" * (high is None)
            return pattern, inner * max(min(most, step), 1)
