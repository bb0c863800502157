"""Extends an automaton over characters with the states between the bytes of one character."""

from bisect import bisect_right
from functools import lru_cache

import numpy as np

from ...cpu.jit import jit
from ..automata.alphabet import Alphabet
from ..automata.tables import distinct_rows, empty_slots, find_row

INVALID = -1
# For each length after the lead byte: the lead bytes' first value and count, and the valid code points.
_FORMS = {1: (0xC0, 32, 0x80, 0x800), 2: (0xE0, 16, 0x800, 0x10000), 3: (0xF0, 8, 0x10000, 0x110000)}
_SURROGATES = range(0xD800, 0xE000)
_FEW = 256  # intervals of an alphabet whose decoder is worth keeping


class _Decoder:
    """The smallest tree from bytes to columns. An entry is INVALID, a column, or `width` + a node."""

    def __init__(self, starts: tuple[int, ...], columns: tuple[int, ...], usable: frozenset[int]) -> None:
        self.starts, self.columns = starts, columns
        self.width, self.usable = max(columns) + 1, [0x80 + i in usable for i in range(64)]
        self.nodes: dict[tuple[int, ...], int] = {}  # children come before their parents
        self._uniforms: dict[tuple[int, int], int] = {}
        self.leads = [INVALID] * 64
        for depth, (first, count, low, high) in _FORMS.items():
            for lead in range(count):
                if first + lead in usable:
                    self.leads[first - 0xC0 + lead] = self._entry(lead * 64**depth, depth, range(low, high))
        self.children = np.array(list(self.nodes), np.int32).reshape(-1, 64)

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


_usual_decoder = lru_cache(maxsize=16)(_Decoder)


def decoder_for(alphabet: Alphabet, reading: int, usable: frozenset[int]) -> tuple[_Decoder, np.ndarray]:
    """Also the alphabet's column for each of the decoder's."""
    # Past ASCII most alphabets differ only in how they number their columns, so those are numbered anew.
    first = np.searchsorted(alphabet.starts, 0x80, "right") - 1
    starts, columns = np.maximum(alphabet.starts[first:], 0x80), alphabet.columns[reading, first:]
    changes = np.append(True, columns[1:] != columns[:-1])
    starts, columns = starts[changes], columns[changes]
    numbers, firsts = distinct_rows(columns[:, None])
    build = _usual_decoder if len(starts) <= _FEW else _Decoder
    return build(tuple(starts.tolist()), tuple(numbers.tolist()), usable), columns[firsts]


def with_bytes(
    table: np.ndarray, alphabet: Alphabet, reading: int, usable: frozenset[int], max_states: int
) -> np.ndarray | None:
    """[S + P, A + 128]: `table` with P more states and a column for each byte from 0x80; None if too large.

    Bytes that are not `usable`, because no token holds them loose, lead nowhere.
    """
    states, width = table.shape
    decoder, columns = decoder_for(alphabet, reading, usable)
    # The last row, of the dead state, is for INVALID.
    reached = np.zeros((len(columns) + len(decoder.children) + 1, states), np.int32)
    reached[: len(columns)] = table[:, columns].T
    between = _states_between(reached, decoder.children, max_states - states)
    if len(between) == 0:
        return None
    extended = np.zeros((states + len(between) - 1, width + 128), np.int32)
    extended[:states, :width], extended[:states, width + 64 :] = table, reached[decoder.leads].T
    extended[states:, width : width + 64] = between[1:]
    return extended


@jit()
def _states_between(reached: np.ndarray, children: np.ndarray, limit: int) -> np.ndarray:
    """[1 + P, 64]: where continuation bytes lead from the dead state and each new one; empty past `limit`.

    `reached` [entries, S] is where each of the decoder's entries leads. This fills in those of its nodes.
    """
    states, first = reached.shape[1], len(reached) - 1 - len(children)
    limit = max(min(limit, len(children) * states + 1), 1)
    rows, slots, count = np.empty((limit + 1, 64), np.int32), empty_slots(limit), 1
    rows[0] = 0
    slots[find_row(slots, rows, rows[0])] = 0
    for node in range(len(children)):
        for state in range(states):
            for byte in range(64):
                rows[count, byte] = reached[children[node, byte], state]
            at = find_row(slots, rows, rows[count])
            if slots[at] < 0:
                if count == limit:
                    return rows[:0].copy()
                slots[at], count = count, count + 1
            reached[first + node, state] = states + slots[at] - 1 if slots[at] else 0
    return rows[:count].copy()
