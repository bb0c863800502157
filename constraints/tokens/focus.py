"""What a search needs to go for one keyword at a time.

The sum of the keywords' distances stalls where they are spelled letter by letter: a step towards one is a
step away from all the others, and the first byte of a character is a step away even from those that are met.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..automata.tables import FAR, distances
from .automaton import TokenAutomaton
from .byte_automaton import ByteAutomaton, State

_UNMET = 256  # tokens; it outweighs the way to the next keyword
_RESTS_KEPT = 8_192


class Focus:
    def __init__(self, byte_dfa: ByteAutomaton, keywords: list[TokenAutomaton], firsts: np.ndarray) -> None:
        """`firsts` has a token of each of the search's classes."""
        self._byte_dfa, self._keywords, self._firsts = byte_dfa, keywords, firsts
        self._rests: dict[State, tuple[tuple[int, ...], int]] = {}  # a witness, and where the state is in it

    @property
    def needed(self) -> bool:
        """Whether to try it first. Vocabularies have few whole words outside ASCII."""
        sources = (self._byte_dfa.parts[automaton.parts[0]].source for automaton in self._keywords)
        return not all(text.isascii() for source in sources for text in source.texts)

    def costs(self, states: Sequence[int], needs: np.ndarray) -> np.ndarray:
        """[classes]: for those unmet, and the way to the nearest. It changes `needs` [keywords, classes]."""
        for row, automaton, state, (met, columns) in zip(
            needs, self._keywords, states, self._met, strict=True
        ):
            row[met[automaton.table[state]].take(columns)] = 0
        return _UNMET * np.count_nonzero(needs, axis=0) + needs.min(0, where=needs > 0, initial=FAR) % FAR

    def remember(self, state: State, witness: tuple[int, ...], new: int) -> None:
        """Notes the states along its first `new` tokens, where the next search will soon rejoin it."""
        if len(self._rests) > _RESTS_KEPT:
            self._rests.clear()
        for at, token in enumerate(witness[:new]):
            self._rests[state] = witness, at
            state = self._byte_dfa.after(state, token) or state

    def rest(self, state: State) -> tuple[int, ...] | None:
        """A witness from there that an earlier search found."""
        known = self._rests.get(state)
        return known and known[0][known[1] :]

    @cached_property
    def _met(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each keyword: [Q] whether it is met however the character goes on, and each class's column."""
        found = []
        for automaton in self._keywords:
            accept = self._byte_dfa.parts[automaton.parts[0]].dfa.accept  # of the states between characters
            table, unmet = automaton.table.copy(), np.zeros(len(automaton.table), np.bool_)
            table[: len(accept)], unmet[1 : len(accept)] = 0, ~accept[1:]
            found.append((distances(table, unmet) == FAR, automaton.classes[self._firsts]))
        return found
