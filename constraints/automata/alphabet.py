"""Sorts all of Unicode into the few columns that an automaton tells apart."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..spellings import UNSPACED as _UNSPACED
from ..spellings import fold

END = 0x110000
OTHER, SPACE, MARK, LETTER, DIGIT, UNSPACED = KINDS = range(6)  # from MARK on they join a word
EXACT, ROUGH = 0, 1

# Spelling all of Unicode byte by byte takes some 330 states for each state that waits for a word's
# edge. So where the lookahead meets a character split across tokens, it knows ASCII, the common
# punctuation U+2000–203F and the constraint's own characters, and takes others for the usual kind in
# their range. The guarantee always reads the exact kind.
_USUAL_KINDS = {  # by the first code point of each range; None is exact
    0x80: OTHER,
    0xC0: LETTER,
    0x300: MARK,
    0x380: LETTER,
    0x2000: None,
    0x2040: OTHER,
    0x3040: UNSPACED,
    0xA000: LETTER,
    0x10000: OTHER,
}
_ASSIGNED = (range(0x34000), range(0xE0100, 0xE01F0))  # no letter, digit or mark lies elsewhere


class Symbol(NamedTuple):
    """A character that the automaton names, or with `char` empty, any other of its kind."""

    char: str
    kind: int


@dataclass(frozen=True, eq=False)
class Alphabet:
    starts: np.ndarray  # [I] first code points of intervals, from 0 up
    columns: np.ndarray  # [2, I] each interval's column, EXACT and ROUGH

    def of(self, points: np.ndarray) -> np.ndarray:
        """[2, N]: the exact and rough column of each code point."""
        return self.columns.take(self.starts.searchsorted(points, "right") - 1, axis=1)

    def column(self, char: str) -> int:
        """The exact one."""
        return self._ascii[ord(char)] if char.isascii() else self.read(char).item()

    @cached_property
    def _ascii(self) -> list[int]:
        return self.of(np.arange(0x80, dtype=np.int32))[EXACT].tolist()

    def read(self, text: str) -> np.ndarray:
        return self.of(code_points(text))[EXACT]

    def with_chars(self, column_of: Mapping[str, int]) -> "Alphabet":
        points = code_points("".join(column_of))
        starts = np.sort(np.concatenate([self.starts, points, points[points + 1 < END] + 1]), kind="stable")
        starts = starts[np.append(True, starts[1:] != starts[:-1])]
        columns = self.of(starts)
        columns[:, np.searchsorted(starts, points)] = list(column_of.values())
        return Alphabet(starts, columns)


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


def kind_of(char: str) -> int:
    match unicodedata.category(char)[0]:
        case "L":
            return UNSPACED if _UNSPACED.match(char) else LETTER
        case "N":
            return DIGIT
        case "M":
            return MARK
    return SPACE if char.isspace() else OTHER


@cache
def kinds() -> Alphabet:
    """The alphabet whose columns are the kinds."""
    table = np.zeros((2, END), np.int8)
    for span in _ASSIGNED:
        table[:, span.start : span.stop] = [kind_of(chr(point)) for point in span]
    for start, kind in _USUAL_KINDS.items():
        table[ROUGH, start:] = table[EXACT, start:] if kind is None else kind
    starts = np.flatnonzero(np.diff(table, prepend=-1).any(0)).astype(np.int32)
    return Alphabet(starts, table[:, starts].astype(np.int32))


def symbols_for(chars: Iterable[str]) -> tuple[list[Symbol], Alphabet]:
    """One symbol for each kind, then one for each of `chars`."""
    named = sorted(set(chars))
    symbols = [Symbol("", kind) for kind in KINDS] + [Symbol(char, kind_of(char)) for char in named]
    return symbols, kinds().with_chars({char: len(KINDS) + i for i, char in enumerate(named)})


@cache
def folded_from(ban: bool, any_case: bool) -> dict[str, list[str]]:
    """For a character, the others whose `fold` holds it. Under "" are those whose fold changes their kind."""
    found: dict[str, list[str]] = defaultdict(list)
    for point in range(0x2FA20 if ban or any_case else 0):
        char = chr(point)
        if char.casefold() == char and unicodedata.is_normalized("NFD", char) and char != "’":
            continue
        folded = fold.__wrapped__(char, ban, any_case)
        for part in set(folded) - {char}:
            found[part].append(char)
        bases = {kind_of(part) for part in folded[1:]} - {MARK}
        if bases | {kind_of(folded[0])} != {kind_of(char)}:
            found[""].append(char)
    return dict(found)
