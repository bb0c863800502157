"""A nondeterministic automaton that is put together from literals and whole DFAs, then made deterministic."""

from collections.abc import Iterable

import numpy as np

from .. import limits
from ..automata.alphabet import END, Alphabet
from ..automata.dfa import Dfa, check_size
from ..automata.tables import FAR, depths, distances, distinct_rows
from ..tree import Started

DEAD, FINAL = 0, 1
_STATES = 40_000
_Ends = list[tuple[np.ndarray, int]]


class Nfa:
    """It is built from the end: each method takes the state that follows, and returns the one to enter."""

    def __init__(self) -> None:
        self._size, self._work = 2, 0
        self._edges: dict[tuple[int, int], int] = {}  # (code point, target) -> source
        self._copies: dict[Dfa, dict[int, int]] = {}  # what follows -> the copy's state 0
        self._jumps: dict[int, list[int]] = {}  # states that read nothing

    def text(self, text: str, then: int) -> int:
        for char in reversed(text) if then else ():
            if (key := (ord(char), then)) not in self._edges:
                self._edges[key] = self._new(1)
            then = self._edges[key]
        return then

    def embed(self, started: Started, then: int) -> int:
        dfa, start = started
        if dfa not in self._copies:
            check_size(self._work + dfa.work)
            self._work, self._copies[dfa] = self._work + dfa.work, {}
        if not start or not then:
            return DEAD
        if then not in self._copies[dfa]:
            self._copies[dfa][then] = self._new(len(dfa.table) - 1) - 1
        return self._copies[dfa][then] + start

    def either(self, states: Iterable[int]) -> int:
        live = list(dict.fromkeys(filter(None, states)))
        return self.join(self.fork(), live) if len(live) > 1 else live[0] if live else DEAD

    def fork(self) -> int:
        """A state whose choices `join` gives later, as a loop needs."""
        self._jumps[state := self._new(1)] = []
        return state

    def join(self, fork: int, states: Iterable[int]) -> int:
        self._jumps[fork] += filter(None, states)
        return fork

    def _new(self, count: int) -> int:
        self._size += count
        limits.check(self._size, _STATES, "states in a schema's automaton")
        return self._size - count

    def deterministic(self, start: int) -> Started:
        """The subset construction. Most states stand for themselves, and their rows are only copied."""
        alphabet, table, ends = self._table()
        accept, exits = self._merge_exits(table, ends)
        subsets: list[frozenset[int]] = []
        numbers: dict[frozenset[int], int] = {}

        def number(states: Iterable[int]) -> int:
            subset = self._closure(states, exits)
            if len(subset) < 2:
                return min(subset, default=DEAD)
            if subset not in numbers:
                numbers[subset] = self._new(1)
                subsets.append(subset)
            return numbers[subset]

        alias = np.arange(len(table), dtype=np.int32)
        for state in (*self._jumps, *exits):
            alias[state] = number([state])
        rows, work = [], 0
        for subset in subsets:
            targets = table[list(subset)].T  # [A, members]
            columns, firsts = distinct_rows(targets)
            groups = [set(group) - {DEAD} for group in targets[firsts].tolist()]
            row = [number(group) if len(group) > 1 else alias.item(min(group, default=0)) for group in groups]
            rows.append(np.array(row, np.int32)[columns])
            check_size(work := work + len(groups) + len(subset), self._size * table.shape[1])
        final = set(np.flatnonzero(accept).tolist())
        accept = np.append(accept, [not final.isdisjoint(subset) for subset in subsets]) > 0
        return _trimmed(alphabet, np.vstack([alias[table], *rows]), accept, alias.item(start))

    def _merge_exits(self, table: np.ndarray, ends: _Ends) -> tuple[np.ndarray, dict[int, int]]:
        """Gives the copies' ends the moves that follow them. Returns which accept, and which clash."""
        accept, exits = np.arange(len(table)) == FINAL, dict[int, int]()
        for states, then in ends:
            exits |= dict.fromkeys(states.tolist(), then)
        for states, then in ends:
            following = list(self._closure([then], exits))
            row = table[following].max(0, initial=0)
            if (
                np.count_nonzero(table[following]) == np.count_nonzero(row)
                and not table[states][:, row > 0].any()
            ):
                table[states] += row
                accept[states] = accept[following].any()
                for state in states.tolist():
                    del exits[state]
        return accept, exits

    def _closure(self, states: Iterable[int], exits: dict[int, int]) -> frozenset[int]:
        seen = set(stack := list(states))
        for state in stack:
            for target in self._jumps.get(state) or ([exits[state]] if state in exits else ()):
                if target not in seen:
                    seen.add(target)
                    stack.append(target)
        return frozenset(state for state in seen if state not in self._jumps)

    def _table(self) -> tuple[Alphabet, np.ndarray, _Ends]:
        """The moves that read a character, [states, A], and the copies' ends with what follows."""
        edges = np.array([(*key, source) for key, source in self._edges.items()], np.int32).reshape(-1, 3)
        points = np.unique(edges[:, 0])
        starts = np.concatenate([[0], points, points + 1, *(dfa.alphabet.starts for dfa in self._copies)])
        starts = np.unique(starts[starts < END]).astype(np.int32)
        literal = np.tile(np.where(np.isin(starts, points), starts, -1), 2)
        own = np.stack([*(dfa.alphabet.of(starts).ravel() for dfa in self._copies), literal], axis=1)
        columns, firsts = distinct_rows(own)
        alphabet = Alphabet(starts, columns.reshape(2, -1))
        check_size(0, self._size * len(firsts))

        table, exits = np.zeros((self._size, len(firsts)), np.int32), []
        table[edges[:, 2], alphabet.of(edges[:, 0])[0]] = edges[:, 1]
        for i, (dfa, copies) in enumerate(self._copies.items()):
            block, goes_on = dfa.table[:, own[firsts, i]], dfa.table.any(1)
            last, ends = np.flatnonzero(dfa.accept & ~goes_on), np.flatnonzero(dfa.accept & goes_on)
            for then, zero in copies.items():
                renumbered = np.arange(zero, zero + len(block), dtype=np.int32)
                renumbered[0], renumbered[last] = DEAD, then
                table[zero + 1 : zero + len(block)] = renumbered[block[1:]]
                exits += [(zero + ends, then)] if len(ends) else []
        return alphabet, table, exits


def _trimmed(alphabet: Alphabet, table: np.ndarray, accept: np.ndarray, start: int) -> Started:
    """Keeps the states between `start` and acceptance. Minimising would take longer than all the rest."""
    kept = (depths(table, start) < FAR) & (distances(table, accept) < FAR)
    numbers = (np.cumsum(kept) * kept).astype(np.int32)
    kept[DEAD] = True
    table, accept = numbers[table[kept]], accept[kept]
    return Dfa(alphabet, table, accept, np.zeros_like(accept), len(table)), numbers.item(start)
