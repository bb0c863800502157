"""Preferences inside a format, such as JSON or a template, which dictates parts of the text."""

import numpy as np
import regex

from ...constraints.tree import Constraint, conjuncts
from ...guidance.combining import log_sum
from .base import AHEAD
from .false_starts import false_starts
from .hypothesis import Hypothesis
from .logit_terms import PENALTY, Term, no_bias
from .speller import Speller
from .token_sets import token_sets

_DICTATED, _CLOSING, _FALSE_START = 30.0, 6.0, 12.0  # nats
_REPEAT = 5.0  # nats of a wish to go on with a list that each repeated item outweighs
_RUN = 8  # equal items in a row that are a loop, whatever they are
# A list of strings, up to the open end of its last.
_ITEMS = regex.compile(r'(?r)\[(?:"((?:[^"\\]|\\.)*)", )+"([^"\\]+)\Z')
_RAMP = 16  # tokens over which the push to close grows


class Formats:
    def __init__(self, constraint: Constraint, speller: Speller, max_tokens: int, prompt: str) -> None:
        self.active = any(part.hints().format or part.hints().tokens for part in conjuncts(constraint))
        self.in_json = any(part.hints().json for part in conjuncts(constraint))
        self._speller, self._max_tokens, self._prompt = speller, max_tokens, prompt.lower()
        self._false_starts = false_starts(constraint, token_sets(speller.vocabulary))

    def forced(self, hypothesis: Hypothesis) -> list[int]:
        """The text that must come next, as the tokenizer spells it."""
        text = hypothesis.state.forced() if self.active else b""
        return self._speller.tokens(text[: 8 * AHEAD])[:AHEAD] if text else []

    def steer(self, hypothesis: Hypothesis, bias: np.ndarray) -> list[Term]:
        """Adds to `bias` [V]. Its terms come last."""
        # A model that did not expect the forced text would spell it letter by letter, and misread it later.
        # The last token is left to it, since a longer one may span the end of the forced text.
        if len(forced := self.forced(hypothesis)) > 1:
            bias -= np.float32(_DICTATED)
            return [no_bias(forced[0])]
        bias[self._false_starts] -= np.float32(_FALSE_START)
        # Closing early ends a string at a word's end, and leaves later values some room.
        spare = self._max_tokens - len(hypothesis.taken) - 2 * hypothesis.state.tokens_needed()
        if self.in_json and spare < _RAMP and not hypothesis.spelled.endswith(b'"'):
            closers = token_sets(self._speller.vocabulary).value_closers
            bias[closers] += np.float32(_CLOSING * min(1 - spare / _RAMP, 1))
        return []

    def end_loop(self, hypothesis: Hypothesis, logits: np.ndarray, bias: np.ndarray) -> None:
        """Where a string that repeats an item would close, makes `bias` [V] close its list too."""
        if not (found := _ITEMS.search(hypothesis.text[-2000:])):
            return
        item, earlier = found[2], found.captures(1)[::-1]
        sets = token_sets(self._speller.vocabulary)
        ends = sets.last_items[hypothesis.state.candidates(0, sets.last_items)]
        if item not in earlier or not len(ends):
            return
        # Labels are meant to recur. They are in the prompt, or the model is sure that more must follow.
        repeats = 0 if item.lower() in self._prompt else len(earlier) + 1 - len(set(earlier))
        unwanted = log_sum(logits[sets.string_closers]) - log_sum(logits[ends])
        if unwanted < (np.inf if earlier[-_RUN:] == [item] * _RUN else _REPEAT * repeats):
            bias[sets.string_closers] -= PENALTY
            bias[ends] += PENALTY + unwanted
