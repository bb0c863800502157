"""Unicode classes in a regex, such as \\p{L}. Python's parser has none, so it reads a stand-in for each."""

import re
from functools import lru_cache

import numpy as np
import regex

from . import limits

_ESCAPE = re.compile(r"\\(?:[pP](?:\{[\w=^ &.-]+\}|[A-Z])|.)", re.DOTALL | re.ASCII)
_SURROGATES = range(0xD800, 0xE000)  # no text holds one


def with_stand_ins(pattern: str, path: str) -> tuple[str, dict[int, str]]:
    """The pattern with a code point in place of each class, and the class that each stands for."""
    classes = dict.fromkeys(escape for escape in _ESCAPE.findall(pattern) if len(escape) > 2)
    limits.check(len(classes), limits.UNICODE_CLASSES, "different Unicode classes in a regex", path)
    taken = set(re.findall("(?=(d[89a-f][0-9a-f]{2}))", pattern.lower()))
    points = dict(zip(classes, (point for point in _SURROGATES if f"{point:x}" not in taken), strict=False))
    plain = _ESCAPE.sub(lambda found: f"\\u{points[found[0]]:x}" if found[0] in points else found[0], pattern)
    return plain, {point: escape for escape, point in points.items()}


@lru_cache(maxsize=64)
def class_spans(escape: str) -> tuple[tuple[int, int], ...]:
    """Half-open ranges of code points."""
    try:
        runs = regex.compile(escape + "+")
    except regex.error:
        raise ValueError(f"unknown Unicode class {escape}") from None
    everything = np.arange(0x110000, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    return tuple(match.span() for match in runs.finditer(everything))
