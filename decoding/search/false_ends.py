"""Keeps a given ending from coming too soon, when it would have to be said twice."""

import numpy as np

from ...guidance.compiled import CompiledConstraint
from .hypothesis import Hypothesis
from .logit_terms import PENALTY
from .token_sets import token_sets

_FIRST_WORD = 3.0  # nats; that word may well have another use


class FalseEnds:
    """The lookahead draws a text towards its ending, and does not count the words that must come first."""

    def __init__(self, compiled: CompiledConstraint) -> None:
        self._byte_dfa, self._sets = compiled.byte_dfa, token_sets(compiled.vocabulary)
        asked = (part.source.hints().literal for part in self._byte_dfa.asked if part.source.role == "ending")
        self._ending = next((text.encode() for text in asked if len(text.split()) > 1), b"")
        self.active = bool(self._ending)

    def penalise(self, hypothesis: Hypothesis, bias: np.ndarray) -> None:
        """Lowers `bias` [V] for the ending's next token, unless the text could end with it."""
        ending, state = self._ending, hypothesis.state.rows[0].position.state
        begun = next(
            size for size in reversed(range(len(ending))) if hypothesis.spelled.endswith(ending[:size])
        )
        rest = ending[begun:] if begun or ending[:1].isspace() else b" " + ending
        if not self._byte_dfa.accepts(self._byte_dfa.read(state, rest)):
            past_first_word = len(ending[: begun + 2].split()) > 1
            bias[self._sets.prefixes_of(rest[:64])] -= PENALTY if past_first_word else _FIRST_WORD
