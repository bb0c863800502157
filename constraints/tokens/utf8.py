"""Extends an automaton over characters with the states between the bytes of one character."""

from bisect import bisect_right

import numpy as np

from ..automata.alphabet import Alphabet
from ..automata.tables import distinct_rows

INVALID = -1
# For each length after the lead byte: the lead bytes' first value and count, and the valid code points.
_FORMS = {1: (0xC0, 32, 0x80, 0x800), 2: (0xE0, 16, 0x800, 0x10000), 3: (0xF0, 8, 0x10000, 0x110000)}
_SURROGATES = range(0xD800, 0xE000)


class _Decoder:
    """The smallest tree from bytes to columns. An entry is INVALID, a column, or `width` + a node."""

    def __init__(self, alphabet: Alphabet, reading: int, width: int, usable: set[int]) -> None:
        changes = np.diff(alphabet.columns[reading], prepend=-1) != 0
        self.starts, self.columns = (
            alphabet.starts[changes].tolist(),
            alphabet.columns[reading, changes].tolist(),
        )
        self.width, self.usable = width, [0x80 + i in usable for i in range(64)]
        self.nodes: dict[tuple[int, ...], int] = {}  # children come before their parents
        self._uniforms: dict[tuple[int, int], int] = {}
        self.leads = [INVALID] * 64
        for depth, (first, count, low, high) in _FORMS.items():
            for lead in range(count):
                if first + lead in usable:
                    self.leads[first - 0xC0 + lead] = self._entry(lead * 64**depth, depth, range(low, high))

    def _entry(self, first: int, depth: int, valid: range) -> int:
        last = first + 64**depth - 1
        if last < valid.start or first >= valid.stop or (first in _SURROGATES and last in _SURROGATES):
            return INVALID
        interval = bisect_right(self.starts, first)
        if depth == 0:
            return self.columns[interval - 1]
        whole = first in valid and last in valid and last not in _SURROGATES
        if whole and bisect_right(self.starts, last) == interval:
            return self._uniform(self.columns[interval - 1], depth)
        firsts = zip(range(first, last + 1, 64 ** (depth - 1)), self.usable, strict=True)
        return self._node(
            tuple(self._entry(at, depth - 1, valid) if usable else INVALID for at, usable in firsts)
        )

    def _uniform(self, column: int, depth: int) -> int:
        if (column, depth) not in self._uniforms:
            child = self._uniform(column, depth - 1) if depth > 1 else column
            self._uniforms[column, depth] = self._node(
                tuple(child if usable else INVALID for usable in self.usable)
            )
        return self._uniforms[column, depth]

    def _node(self, children: tuple[int, ...]) -> int:
        return self.nodes.setdefault(children, self.width + len(self.nodes))


def with_bytes(
    table: np.ndarray, alphabet: Alphabet, reading: int, usable: set[int], max_states: int
) -> np.ndarray | None:
    """[S + P, A + 128]: `table` with P more states and a column for each byte from 0x80; None if too large.

    Bytes that are not `usable`, because no token holds them loose, lead nowhere.
    """
    states, width = table.shape
    decoder = _Decoder(alphabet, reading, width, usable)
    reached = {INVALID: np.zeros(states, np.int32)} | {column: table[:, column] for column in range(width)}
    number = {bytes(4 * 64): 0}  # of each state, by where the 64 continuation bytes lead from it
    for children, entry in decoder.nodes.items():
        distinct, spread = np.unique(children, return_inverse=True)
        outcomes = np.stack([reached[child] for child in distinct.tolist()], axis=1)
        ids, firsts = distinct_rows(outcomes)
        found = [
            number.setdefault(row.tobytes(), states + len(number) - 1) for row in outcomes[firsts][:, spread]
        ]
        if states + len(number) > max_states:
            return None
        reached[entry] = np.array(found, np.int32)[ids]
    extended = np.zeros((states + len(number) - 1, width + 128), np.int32)
    extended[:states, :width] = table
    extended[:states, width + 64 :] = np.stack([reached[entry] for entry in decoder.leads], axis=1)
    extended[states:, width : width + 64] = np.frombuffer(b"".join(number), np.int32).reshape(-1, 64)[1:]
    return extended
