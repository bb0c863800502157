"""The guarantee: a token is taken only if a witness shows that the constraint can still be met."""

import numpy as np
from cachetools import LRUCache

from .. import limits
from ..automata.tables import FAR
from .byte_automaton import ByteAutomaton, State
from .horizon import Horizon
from .proofs import exact_automaton, refuse, refuse_conflicts
from .witness import Position, Search


class Guarantee:
    """Raises `Unsatisfiable` or `TooComplex` unless it holds a first witness."""

    def __init__(self, byte_dfa: ByteAutomaton, horizon: Horizon) -> None:
        self.byte_dfa, self.horizon = byte_dfa, horizon
        self._search = Search(byte_dfa, horizon, byte_dfa.product)
        witness = self._first_witness()
        if witness is None:
            refuse_conflicts(byte_dfa)
            # Either there is none, or it needs a character that the rough reading mistakes.
            exact = exact_automaton(byte_dfa)
            if exact:
                self._search = Search(byte_dfa, horizon, exact)
                witness = self._first_witness()
            if witness is None:
                refuse(byte_dfa, horizon, exact)
        self.start = self._search.start._replace(witness=witness)
        self._known: dict[State, tuple[int, ...]] = {}
        self._hopeless: set[tuple[State, int]] = set()  # a search failed there; a witness may still pass
        self._promising = LRUCache[tuple[int, ...], np.ndarray](64)  # beams are mostly in the same few states

    def may_end(self, position: Position) -> bool:
        return position.steps >= self.horizon.min_tokens and self.byte_dfa.accepts(position.state)

    def closes(self, position: Position) -> bool:
        """Whether the text ends here because nothing is left to say."""
        return position.steps >= self.horizon.min_tokens and self.byte_dfa.closes(position.state)

    def must_end(self, position: Position) -> bool:
        return position.steps == self.horizon.max_tokens or self.closes(position)

    def candidates(self, position: Position, tokens: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Which of `tokens` are worth offering to `advance`. For a small constraint it takes nearly all."""
        vocabulary = self.byte_dfa.vocabulary
        mask = self._classes_worth(position).take(self._search.classes[tokens]) & vocabulary.writable[tokens]
        for index in self.byte_dfa.by_character:
            mask &= self.byte_dfa.characters_needed(index, position.state, tokens) < FAR
        if self.may_end(position):
            mask |= vocabulary.ending[tokens]
        return mask | (vocabulary.numbers[tokens] == self.safe_token(position))

    def safe_token(self, position: Position) -> int:
        """A token that is never refused: the witness's next, or the end."""
        return position.witness[0] if position.witness else self.byte_dfa.vocabulary.end_tokens[0]

    def alike(self, position: Position) -> np.ndarray:
        """[V]: tokens with the same number lead to the same state."""
        vocabulary = self.byte_dfa.vocabulary
        numbers = self._search.classes.astype(np.int64)
        for index in self.byte_dfa.by_character:
            targets = self.byte_dfa.targets(index, position.state)
            numbers = np.unique(numbers << 32 | targets, return_inverse=True)[1]
        numbers = np.where(vocabulary.partial, -1 - np.arange(len(vocabulary)), numbers)
        numbers[vocabulary.end_tokens] = -1 - np.array(vocabulary.end_tokens)
        return numbers

    def advance(self, position: Position, token: int) -> Position | None:
        """The position after `token`, or None if no witness was found from there. Not for end tokens."""
        reached = self._search.after(position, token)
        if reached is None:
            return None
        if self.may_end(reached):
            return reached
        if position.witness[:1] == (token,):
            return reached._replace(witness=position.witness[1:])
        witness = self._known.get(reached.state)
        if witness is None or not self._fits(reached, witness):
            room = self.horizon.max_tokens - reached.steps
            # Under `min_tokens` the old one may end in padding, and cutting it saves a search.
            witness = position.witness if self._search.walks else position.witness[:room]
            if not (self._fits(reached, witness) and self.byte_dfa.accepts_after(reached.state, witness)):
                if (reached.state, reached.steps) in self._hopeless:
                    return None
                witness = self._search.find(reached, min(room, 2 * len(position.witness)) + 48)
        if witness is None:
            self._hopeless.add((reached.state, reached.steps))
            return None
        self._known[reached.state] = witness
        return reached._replace(witness=witness)

    def _classes_worth(self, position: Position) -> np.ndarray:
        key = position.steps, *position.hints, *position.witness[:1]
        if (worth := self._promising.get(key)) is None:
            distances = self._search.distances(position)
            estimate, room = self._search.estimate(distances), self.horizon.max_tokens - position.steps - 1
            if position.witness:  # keywords may share tokens, and then the estimate runs high for every class
                room = max(room, estimate[self._search.classes[position.witness[0]]])
            worth = self._promising[key] = (distances < FAR).all(0) & (estimate <= room)
        return worth

    def _fits(self, position: Position, witness: tuple[int, ...]) -> bool:
        return self.horizon.min_tokens <= position.steps + len(witness) <= self.horizon.max_tokens

    def _first_witness(self) -> tuple[int, ...] | None:
        return self._search.find(self._search.start, limits.SEARCH_WORK // self._search.work_per_step)
