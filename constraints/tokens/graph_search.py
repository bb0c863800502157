"""Finds a witness for a constraint with a large part, such as a JSON Schema, by that part's token graph."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from cachetools import LRUCache

from ...errors import TooComplex
from ..automata.tables import FAR, distances, distinct_rows, leads_into
from .byte_automaton import ByteAutomaton
from .graph import Moves, distance_graph
from .horizon import Horizon
from .joining import joined
from .witness import Position, Search

_MOVES_KEPT = 400_000  # tokens; a wide state has most of the vocabulary


class GraphSearch(Search):
    """The last of a position's `hints` is its place in the graph. Parts outside it are searched for."""

    def __init__(self, byte_dfa: ByteAutomaton, horizon: Horizon, thorough: bool = False) -> None:
        try:
            (dfa, start), members = joined(byte_dfa.asked, byte_dfa.large)
            self.graph = distance_graph(dfa, byte_dfa.vocabulary, thorough)
        except TooComplex:  # the large part alone may still be within the limit
            (dfa, start), members = joined(byte_dfa.asked, byte_dfa.large, attempts=0)
            self.graph = distance_graph(dfa, byte_dfa.vocabulary, thorough)
        automata = [automaton for automaton in byte_dfa.automata if automaton.parts[0] not in members]
        by_character = [index for index in byte_dfa.by_character if index not in members]
        super().__init__(byte_dfa, horizon, None, (automata, by_character))
        self.start = self.start._replace(hints=(*self.start.hints, start))
        self._alone, self.focused = not automata and not by_character, True
        self.work_per_step += 4 * len(self.classes)
        room = max(_MOVES_KEPT, 2 * len(self.classes))
        self._kept = LRUCache[int, Moves](room, lambda moves: len(moves.tokens) + 200)

    @property
    def fewest(self) -> float:
        """A proven lower bound on the tokens of any text."""
        return self.graph.cost(self.start.hints[-1]) if self.graph.exact else 0

    @property
    def decides(self) -> bool:
        return self._alone and not self.horizon.min_tokens

    def worth(self, position: Position, tokens: np.ndarray | slice) -> np.ndarray:
        moves = self._moves_from(position)
        mask = moves.spread(self._in_time(position, moves), False)
        return mask[tokens] if self._alone else mask[tokens] & super().worth(position, tokens)

    def alike(self, position: Position) -> np.ndarray:
        moves = self._moves_from(position)
        targets = moves.spread(moves.targets % len(self.graph.dfa.table), 0)
        return targets if self._alone else super().alike(position) << 32 | targets

    def after(self, position: Position, token: int) -> Position | None:
        at = self.graph.after(position.hints[-1], token)
        reached = super().after(position._replace(hints=position.hints[:-1]), token) if at else None
        return reached and reached._replace(hints=(*reached.hints, at))

    def shortcut(self, position: Position) -> tuple[int, ...] | None:
        if not self.horizon.min_tokens <= position.steps + self.graph.cost(position.hints[-1]) < np.inf:
            return None
        return self._walk(position)

    def find(self, origin: Position, expansions: int) -> tuple[int, ...] | None:
        return self._walk(origin) if self.decides else super().find(origin, expansions)

    def _walk(self, origin: Position) -> tuple[int, ...] | None:
        """The graph's shortest path. Short of `min_tokens`, it first stalls one character at a time."""
        graph, at, padding = self.graph, origin.hints[-1], list[int]()
        while (steps := origin.steps + len(padding)) + graph.cost(at) < self.horizon.min_tokens:
            if at >= len(graph.dfa.table):
                return None
            tokens, columns = self._characters
            targets = graph.dfa.table[at, columns]
            costs = np.where(self._lasts(targets, steps + 1), graph.costs[targets], np.inf)
            if costs.min(initial=np.inf) == np.inf:
                return None
            padding.append(tokens[best := int(costs.argmin())])
            at = targets.item(best)
        if steps + graph.cost(at) > self.horizon.max_tokens:
            return None
        path = (*padding, *graph.path(at))
        if origin.steps + len(path) < self.horizon.min_tokens:  # inside a character, a cost may run high
            return None
        return path if self._alone or self.byte_dfa.accepts_after(origin.state, path) else None

    def _moves(self, position: Position) -> Iterator[tuple[int, int]]:
        moves = self._moves_from(position)
        in_time = self._in_time(position, moves)
        tokens, targets, costs = moves.tokens[in_time], moves.targets[in_time], moves.costs[in_time]
        needs = [
            self.byte_dfa.characters_needed(index, position.state, tokens) for index in self.by_character
        ]
        places = np.divmod(targets, len(self.graph.dfa.table))
        firsts = distinct_rows(np.column_stack([*places, self.classes[tokens], *needs]))[1]
        needs = [need[firsts] for need in (*needs, costs.astype(np.int32))]
        tokens, costs = self._ranked(position, tokens[firsts], needs)
        return zip(costs.tolist(), tokens.tolist(), strict=True)

    def _moves_from(self, position: Position) -> Moves:
        if (moves := self._kept.get(at := position.hints[-1])) is None:
            moves = self._kept[at] = self.graph.moves(at, every=not self._alone)
        return moves

    def _in_time(self, position: Position, moves: Moves) -> np.ndarray:
        steps, states = position.steps + 1, len(self.graph.dfa.table)
        in_time = moves.costs <= min(self.horizon.max_tokens - steps, FAR - 1)
        if steps < self.horizon.min_tokens:
            in_time &= self._lasts(moves.targets % states, steps)
        return in_time

    def _lasts(self, states: np.ndarray, steps: int) -> np.ndarray:
        """Whether enough bytes can follow each state to reach `min_tokens`."""
        return self._longest[states] >= self.horizon.min_tokens - steps

    @cached_property
    def _longest(self) -> np.ndarray:
        """[S]: at least the most bytes that can follow each state, if that is under `min_tokens`."""
        table = self.graph.dfa.table
        going, longest = np.arange(len(table)) > 0, np.zeros(len(table), np.int32)
        for _ in range(self.horizon.min_tokens):
            earlier, going = going, leads_into(table, going)
            if np.array_equal(earlier, going):
                break
            longest += going
        past_ascii = distances(table, self.graph.past_ascii) < FAR
        return np.where(going, FAR, longest * np.where(past_ascii, 4, 1))

    @cached_property
    def _characters(self) -> tuple[list[int], np.ndarray]:
        """The tokens that are one ASCII character, and their columns."""
        found = {
            chr(byte): token for byte, token in self.byte_dfa.vocabulary.byte_tokens.items() if byte < 0x80
        }
        return list(found.values()), self.graph.dfa.alphabet.read("".join(found))
