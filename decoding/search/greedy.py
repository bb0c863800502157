"""Greedy decoding that leaves the model alone if it complies by itself.

*Drafts* are written beside the guided text: the model's own greedy text, and the same with a planned ending.
On a CPU these rows are nearly free. A draft is dropped at its first token that the constraint refuses, and
the first that is left wins.
"""

import numpy as np

from ...utils.prefixes import common_length
from .base import Step, Watcher
from .expansion import Expander
from .hypothesis import Hypothesis
from .sampling import NextToken

_OWN, _PLANNED, _GUIDED = range(3)
Texts = dict[int, Hypothesis]  # by those numbers, in their order


class DraftedGreedy:
    def __init__(self, expander: Expander, watch: Watcher | None = None) -> None:
        self._expander, self._watch, self._rng = expander, watch, np.random.default_rng(0)  # never drawn from
        kinds = (_OWN, _PLANNED, _GUIDED) if expander.endings.planned else (_OWN, _GUIDED)
        self._texts, self._rows = dict.fromkeys(kinds, expander.start), dict.fromkeys(kinds, 0)
        self.results = list[Hypothesis]()

    def score(self, logits: np.ndarray) -> Texts:
        longer = (
            (kind, text if text.finish else self._extended(kind, text, logits[self._rows[kind]]))
            for kind, text in self._texts.items()
        )
        return {kind: text for kind, text in longer if text}

    def choose(self, scores: Texts) -> Step | None:
        self._texts = scores
        best = next(iter(scores.values()))
        if self._watch:
            sure = None if best.finish else common_length(*(text.settled for text in scores.values()))
            self._watch(0, best.spelled[:sure], bool(best.finish))
        if best.finish:
            self.results = [best]
            return None
        keys = {kind: (self._rows[kind], text.last) for kind, text in scores.items() if not text.finish}
        rows = list(dict.fromkeys(keys.values()))
        self._rows = {kind: rows.index(key) for kind, key in keys.items()}
        return Step([row for row, _ in rows], [token for _, token in rows])

    def _extended(self, kind: int, text: Hypothesis, logits: np.ndarray) -> Hypothesis | None:
        """The guided text comes last, since scoring it may change `logits` [V], which a draft can share."""
        expander, endings = self._expander, self._expander.endings
        if kind == _GUIDED:
            longer = NextToken(expander, text, logits).take(self._rng).hypothesis
            return endings.final(longer) if longer.finish else longer
        candidates = expander.scorer.unguided(text, logits, biased=kind == _PLANNED)
        longer = expander.extend(text, candidates, 0, free=kind == _OWN)
        cut = longer and longer.finish and (longer.finish == "length" or kind == _PLANNED)
        return longer.fallback if longer and cut and endings.is_chopped(longer) else longer
