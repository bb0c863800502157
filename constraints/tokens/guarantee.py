"""The guarantee: a token is taken only if a witness shows that the constraint can still be met."""

import numpy as np

from .byte_automaton import ByteAutomaton, State
from .first_witness import first_witness
from .horizon import Horizon
from .witness import Position


class Guarantee:
    """Raises `Unsatisfiable` or `TooComplex` unless it holds a first witness."""

    def __init__(self, byte_dfa: ByteAutomaton, horizon: Horizon) -> None:
        self.byte_dfa, self.horizon = byte_dfa, horizon
        self._search, witness = first_witness(byte_dfa, horizon)
        self.start = self._search.start._replace(witness=witness)
        self._known: dict[State, tuple[int, ...]] = {}
        self._hopeless: set[tuple[State, int]] = set()  # a search failed there; a witness may still pass

    @property
    def decides(self) -> bool:
        """Whether `advance` takes every one of the `candidates`."""
        return self._search.decides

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
        mask = self._search.worth(position, tokens)
        if self.may_end(position):
            mask |= vocabulary.ending[tokens]
        return mask | (vocabulary.numbers[tokens] == self.safe_token(position))

    def safe_token(self, position: Position) -> int:
        """A token that is never refused: the witness's next, or the end."""
        return position.witness[0] if position.witness else self.byte_dfa.vocabulary.end_tokens[0]

    def alike(self, position: Position) -> np.ndarray:
        """[V]: tokens with the same number lead to the same state."""
        vocabulary = self.byte_dfa.vocabulary
        numbers = np.where(vocabulary.partial, -1 - vocabulary.numbers, self._search.alike(position))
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
        witness = self._search.shortcut(reached) or self._known.get(reached.state)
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

    def _fits(self, position: Position, witness: tuple[int, ...]) -> bool:
        return self.horizon.holds(position.steps + len(witness))
