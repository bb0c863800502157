"""Finds a witness: tokens that finish a text so that the whole constraint holds."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from ..automata.tables import FAR, distinct_pairs
from .automaton import TokenAutomaton
from .byte_automaton import ByteAutomaton, State
from .focus import Focus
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
    A `focused` search ranks the keywords as `focus.py` does.
    """

    def __init__(
        self,
        byte_dfa: ByteAutomaton,
        horizon: Horizon,
        whole: TokenAutomaton | None,
        only: tuple[list[TokenAutomaton], list[int]] | None = None,
    ) -> None:
        """`whole` joins the parts' automata. `only` names the automata and other parts to steer by."""
        self.byte_dfa, self.horizon, self.whole = byte_dfa, horizon, whole
        by_character = [index for index in byte_dfa.by_character if not whole or index not in whole.parts]
        self.automata, self.by_character = only or ([whole] if whole else byte_dfa.automata, by_character)
        self.start = Position(0, byte_dfa.start, tuple(automaton.start for automaton in self.automata))
        self._reach = [Reach(automaton, horizon) for automaton in self.automata]
        roles = ["shape" if whole else byte_dfa.parts[a.parts[0]].source.role for a in self.automata]
        keyword = np.array([role in ("keyword", "order") for role in roles], bool)
        self._weights = np.where(keyword, _KEYWORD_WEIGHT, 1).astype(np.int32)
        self._weights *= [bool(whole) or a.parts[0] not in byte_dfa.merged for a in self.automata] or 1
        self._written = keyword | np.array([role == "ending" for role in roles], bool)
        self._keywords = np.flatnonzero(keyword)

        self.classes = byte_dfa.vocabulary.partial.astype(np.int32)  # [V] alike in every automaton
        firsts = np.zeros(1, np.int32)
        for classes in [automaton.classes for automaton in self.automata] or [byte_dfa.vocabulary.families]:
            self.classes, firsts = distinct_pairs(self.classes, classes)
        self._firsts = firsts
        self._columns = [automaton.classes[firsts] for automaton in self.automata]
        plain = firsts[byte_dfa.vocabulary.writable[firsts] & ~byte_dfa.vocabulary.partial[firsts]]
        self._plain = plain[np.argsort(byte_dfa.vocabulary.lengths[plain], kind="stable")]
        self._rows: dict[tuple[int, int, int], np.ndarray] = {}  # of `distances`: most parts stay as they are
        self._focus = Focus(byte_dfa, [self.automata[index] for index in self._keywords], firsts)
        self.focused = self._focus.needed
        self._promising = LRUCache[tuple[int, ...], np.ndarray](64)  # beams are mostly in the same few states
        self.walks = bool(whole) and not self.by_character
        self.work_per_step = (len(firsts) + 2_000) * len(self.automata) + _OVERHEAD
        self.work_per_step += 4 * len(self.classes) * len(self.by_character)

    @property
    def decides(self) -> bool:
        """Whether every token that is `worth` trying has a witness, with no search."""
        return False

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
        for index, (reach, state) in enumerate(zip(self._reach, position.hints, strict=False)):
            key = index, state, reach.phase(steps)
            if key not in self._rows:
                by_class = reach.distance(reach.automaton.table[state], key[2])
                self._rows[key] = by_class.take(self._columns[index])
            result[index] = self._rows[key]
        if steps > horizon.min_tokens:
            result[result > horizon.max_tokens - steps] = FAR
        return result

    def worth(self, position: Position, tokens: np.ndarray | slice) -> np.ndarray:
        """Which of `tokens` may well have a witness."""
        key = position.steps, *position.hints, *position.witness[:1]
        if (worth := self._promising.get(key)) is None:
            distances = self.distances(position)
            # The tokens that the keywords and the ending need if they share none.
            estimate, room = distances[self._written].sum(0), self.horizon.max_tokens - position.steps - 1
            if position.witness:  # keywords may share tokens, and then the estimate runs high for every class
                room = max(room, estimate[self.classes[position.witness[0]]])
            worth = self._promising[key] = (distances < FAR).all(0) & (estimate <= room)
        mask = worth.take(self.classes[tokens]) & self.byte_dfa.vocabulary.writable[tokens]
        for index in self.by_character:
            mask &= self.byte_dfa.characters_needed(index, position.state, tokens) < FAR
        return mask

    def alike(self, position: Position) -> np.ndarray:
        """[V]: of tokens that split no character, those with the same number lead to the same state."""
        numbers = self.classes.astype(np.int64)
        for index in self.by_character:
            targets = self.byte_dfa.targets(index, position.state)
            numbers = np.unique(numbers << 32 | targets, return_inverse=True)[1]
        return numbers

    def shortcut(self, position: Position) -> tuple[int, ...] | None:
        """A shortest witness, if that is quicker to find than an old one is to check."""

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
                rest = () if self.byte_dfa.accepts(position.state) else self._focus.rest(position.state)
                if rest is not None and self.horizon.holds(position.steps + len(rest)):
                    self._focus.remember(origin.state, path + rest, len(path) * self.focused)
                    return path + rest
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
        needs = [self.byte_dfa.characters_needed(index, position.state) for index in self.by_character]
        tokens = np.concatenate([self._examples, *(np.argsort(need, kind="stable")[:64] for need in needs)])
        return self._varied(position, *self._ranked(position, tokens, [need[tokens] for need in needs]))

    def _ranked(
        self, position: Position, tokens: np.ndarray, needs: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The viable `tokens`, cheapest first, and their costs. `needs` are those of parts with no table."""
        distances, vocabulary = self.distances(position), self.byte_dfa.vocabulary
        viable = (distances.max(0, initial=0) < FAR)[self.classes[tokens]]
        costs = self._costs(position, distances)[self.classes[tokens]]
        for need in needs:
            viable &= need < FAR
            costs += need
        partial = vocabulary.partial[tokens]
        if viable.any() and not position.state.pending:  # there are countless ways to waste a split character
            viable &= ~partial | (costs == costs[viable].min())
        tokens, costs = tokens[viable], costs[viable]
        # Short tokens come first, since they spare `characters`.
        order = np.lexsort((vocabulary.lengths[tokens], partial[viable], costs))
        return tokens[order].astype(np.int32), costs[order]

    def _costs(self, position: Position, distances: np.ndarray) -> np.ndarray:
        """[classes]"""
        if not self.focused:
            return np.einsum("a,ac->c", self._weights, distances)
        others, states = self._weights.copy(), [position.hints[index] for index in self._keywords]
        others[self._keywords] = 0
        keywords = self._focus.costs(states, distances[self._keywords])
        return _KEYWORD_WEIGHT * keywords + np.einsum("a,ac->c", others, distances)

    def _varied(self, position: Position, tokens: np.ndarray, costs: np.ndarray) -> Iterator[tuple[int, int]]:
        """Skips tokens that would lead where earlier ones did."""
        tried: Counter[tuple[int, ...]] = Counter()
        for token, cost in zip(map(int, tokens[:512]), map(int, costs), strict=False):
            key = cost, *(a.after(at, token) for a, at in zip(self.automata, position.hints, strict=True))
            tried[key] += 1
            if tried[key] <= (4 if self.by_character else 2):
                yield cost, token
