"""Plans where each hole of a template ends, as `endings.py` does for the whole text."""

import math

import numpy as np

from ...constraints.kinds.sequence import Sequence, prose_holes
from ...constraints.tree import Constraint, conjuncts
from ...guidance.combining import log_sum
from ...guidance.compiled import CompiledConstraint
from .hypothesis import Hypothesis
from .token_sets import token_sets, weigh_last_words

_WORD = b" word"  # of the usual length, so it measures a limit on characters too
_NEAR, _REST = 8, 5  # words: the room within which it steers, and the mean of what is left of a phrase


class Holes:
    def __init__(self, constraint: Constraint, compiled: CompiledConstraint) -> None:
        templates = [
            part for part in conjuncts(constraint) if isinstance(part, Sequence) and prose_holes(part)
        ]
        self.active = bool(templates)
        self._byte_dfa, self._hmm = compiled.byte_dfa, compiled.guide.hmm
        self._sets, self._ends = token_sets(compiled.vocabulary), compiled.vocabulary.end_tokens
        literals = [piece for it in templates for piece in it.pieces[1:] if isinstance(piece, str) and piece]
        in_lines = any("\n" in literal for literal in literals)
        self._breaks = [self._sets.ids[text] for text in self._sets.starting_with(b"\n")] if in_lines else []
        firsts = [token for literal in literals for token in self._sets.prefixes_of(literal.encode())[:1]]
        self._enders = np.array(sorted({*self._sets.stops, *self._breaks, *self._ends, *firsts}), int)

    def merge_ends(self, hypothesis: Hypothesis, logits: np.ndarray) -> None:
        """A wish to end the line or the text is one to end the hole, by whichever of them is allowed."""
        if not self._breaks or not hypothesis.taken:
            return
        may_break = self._byte_dfa.read(hypothesis.state.rows[0].position.state, b"\n") is not None
        if may_break != hypothesis.state.may_end():
            kept, barred = (self._breaks, self._ends) if may_break else (self._ends, self._breaks)
            logits[kept[0]] = log_sum(logits[[kept[0], *barred]])
            logits[barred] = -np.inf

    def steer(self, hypothesis: Hypothesis, logits: np.ndarray, bias: np.ndarray) -> None:
        """As a hole fills, favours in `bias` [V] the tokens that end it, and a last word that can end it."""
        state, left = hypothesis.state.rows[0].position.state, 0
        while left <= _NEAR and (state := self._byte_dfa.read(state, _WORD)):
            left += 1
        if not 0 < left <= _NEAR:
            return
        bias[self._enders] -= np.float32(2 * math.log(-math.expm1(-left / _REST)))
        if left == 1:
            weigh_last_words(self._hmm, self._sets, logits, bias)
