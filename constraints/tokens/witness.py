"""Finds a witness: tokens that finish a text so that the whole constraint holds."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..automata.tables import FAR, distinct_pairs
from .automaton import TokenAutomaton
from .byte_automaton import ByteAutomaton, State
from .horizon import Horizon, Reach

_KEYWORD_WEIGHT = 8  # a keyword stays met, while an ending is undone by what follows: so keywords go first
_OVERHEAD = 20_000  # of one expansion, in table entries
_ENTRIES_KEPT = 1 << 20


class Position(NamedTuple):
    """Where a text stands after `steps` tokens."""

    steps: int
    state: State
    hints: tuple[int, ...]  # states of the search's token automata
    witness: tuple[int, ...] = ()


class Search:
    """Best first. Token automata suggest the way, and the byte automaton checks each step.

    With one automaton for the whole constraint the distances are exact, and a walk straight down them
    seldom leaves anything to search. Otherwise each part gives its own distance, and they are added up.
    """

    def __init__(self, byte_dfa: ByteAutomaton, horizon: Horizon, whole: TokenAutomaton | None) -> None:
        self.byte_dfa, self.horizon = byte_dfa, horizon
        self.automata = [whole] if whole else byte_dfa.automata
        self.start = Position(0, byte_dfa.start, tuple(automaton.start for automaton in self.automata))
        self._reach = [Reach(automaton, horizon) for automaton in self.automata]
        roles = ["shape" if whole else byte_dfa.parts[a.parts[0]].source.role for a in self.automata]
        keyword = np.array([role in ("keyword", "order") for role in roles], bool)
        self._weights = np.where(keyword, _KEYWORD_WEIGHT, 1).astype(np.int32)
        self._weights *= [bool(whole) or a.parts[0] not in byte_dfa.merged for a in self.automata] or 1
        self._written = keyword | np.array([role == "ending" for role in roles], bool)

        self.classes = byte_dfa.vocabulary.partial.astype(np.int32)  # [V] alike in every automaton
        firsts = np.zeros(1, np.int32)
        for classes in [automaton.classes for automaton in self.automata] or [byte_dfa.vocabulary.families]:
            self.classes, firsts = distinct_pairs(self.classes, classes)
        self._firsts = firsts
        self._columns = [automaton.classes[firsts] for automaton in self.automata]
        plain = firsts[byte_dfa.vocabulary.writable[firsts] & ~byte_dfa.vocabulary.partial[firsts]]
        self._plain = plain[np.argsort(byte_dfa.vocabulary.lengths[plain], kind="stable")]
        self._rows: dict[tuple[int, int, int], np.ndarray] = {}  # of `distances`: most parts stay as they are
        self.walks = bool(whole) and not byte_dfa.by_character
        self.work_per_step = (len(firsts) + 2_000) * len(self.automata) + _OVERHEAD
        self.work_per_step += 4 * len(self.classes) * len(byte_dfa.by_character)

    @cached_property
    def _examples(self) -> np.ndarray:
        """Two tokens stand for each class, in case a part with no token table objects to one."""
        lasts = np.zeros_like(self._firsts)
        np.maximum.at(lasts, self.classes, self.byte_dfa.vocabulary.numbers)
        return np.concatenate([self._firsts, lasts[lasts != self._firsts]])

    def distances(self, position: Position) -> np.ndarray:
        """[automata, classes]: tokens still needed after each class, or FAR."""
        steps, horizon = position.steps + 1, self.horizon
        if len(self._rows) * len(self._firsts) > _ENTRIES_KEPT:
            self._rows.clear()
        result = np.empty((len(self.automata), len(self._firsts)), np.int32)
        for index, (reach, state) in enumerate(zip(self._reach, position.hints, strict=True)):
            key = index, state, reach.phase(steps)
            if key not in self._rows:
                by_class = reach.distance(reach.automaton.table[state], key[2])
                self._rows[key] = by_class.take(self._columns[index])
            result[index] = self._rows[key]
        if steps > horizon.min_tokens:
            result[result > horizon.max_tokens - steps] = FAR
        return result

    def estimate(self, distances: np.ndarray) -> np.ndarray:
        """[classes]: tokens that the keywords and the ending need if they share none."""
        return distances[self._written].sum(0)

    def after(self, position: Position, token: int) -> Position | None:
        state = self.byte_dfa.after(position.state, token)
        if state is None:
            return None
        hints = self.byte_dfa.follow(self.automata, position.hints, token, state)
        return Position(position.steps + 1, state, hints)

    def find(self, origin: Position, expansions: int) -> tuple[int, ...] | None:
        """None proves nothing: the search is cut short, and tries few tokens of each class."""
        if (path := self._walk(origin)) is not None:
            return path
        order = itertools.count()
        frontier: list[tuple[int, int, int, int, Position, tuple[int, ...], Iterator[tuple[int, int]]]] = []
        earliest: dict[tuple[State, int], int] = {}

        def offer(position: Position, path: tuple[int, ...], moves: Iterator[tuple[int, int]]) -> None:
            if move := next(moves, None):
                cost, token = move
                heapq.heappush(frontier, (cost, -position.steps, next(order), token, position, path, moves))

        position, path, budget = origin, (), 8 * expansions
        while budget > 0:
            if position is not None:
                if position.steps >= self.horizon.min_tokens and self.byte_dfa.accepts(position.state):
                    return path
                key = position.state, min(position.steps, self.horizon.min_tokens)
                if position.steps < earliest.get(key, self.horizon.max_tokens):
                    earliest[key], budget = position.steps, budget - 7
                    offer(position, path, self._moves(position))
            if not frontier:
                break
            *_, token, parent, path, moves = heapq.heappop(frontier)
            offer(parent, path, moves)
            position, path, budget = self.after(parent, token), (*path, token), budget - 1
        return None

    def _walk(self, origin: Position) -> tuple[int, ...] | None:
        """The table guesses only at split characters. From the true state, a walk without them is sure."""
        if not self.walks or origin.state.pending:
            return None
        if tuple(self.automata[0].members[origin.hints[0]].tolist()) != origin.state.parts:
            return None
        return self._reach[0].walk(origin.hints[0], origin.steps, self._plain)

    def _moves(self, position: Position) -> Iterator[tuple[int, int]]:
        """(cost, token), cheapest first."""
        distances, byte_dfa = self.distances(position), self.byte_dfa
        needs = [byte_dfa.characters_needed(index, position.state) for index in byte_dfa.by_character]
        tokens = np.concatenate([self._examples, *(np.argsort(need, kind="stable")[:64] for need in needs)])
        viable = (distances.max(0, initial=0) < FAR)[self.classes[tokens]]
        costs = np.einsum("a,ac->c", self._weights, distances)[self.classes[tokens]]
        for need in needs:
            viable &= need[tokens] < FAR
            costs += need[tokens]
        partial = byte_dfa.vocabulary.partial[tokens]
        if viable.any() and not position.state.pending:  # there are countless ways to waste a split character
            viable &= ~partial | (costs == costs[viable].min())
        tokens, costs = tokens[viable], costs[viable]
        # Short tokens come first, since they spare `characters`.
        order = np.lexsort((byte_dfa.vocabulary.lengths[tokens], partial[viable], costs))
        return self._varied(position, tokens[order].astype(np.int32), costs[order])

    def _varied(self, position: Position, tokens: np.ndarray, costs: np.ndarray) -> Iterator[tuple[int, int]]:
        """Skips tokens that would lead where earlier ones did."""
        tried: Counter[tuple[int, ...]] = Counter()
        for token, cost in zip(map(int, tokens[:512]), map(int, costs), strict=False):
            key = cost, *(a.after(at, token) for a, at in zip(self.automata, position.hints, strict=True))
            tried[key] += 1
            if tried[key] <= (4 if self.byte_dfa.by_character else 2):
                yield cost, token
