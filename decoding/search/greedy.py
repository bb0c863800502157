"""Greedy decoding that leaves the model alone if it complies by itself.

*Drafts* are written beside the guided text: the model's own greedy text, and the same with a planned ending.
On a CPU these rows are nearly free. A draft is dropped at its first token that the constraint refuses, and
the first that is left wins.
"""

from collections.abc import Callable

import numpy as np
import torch

from ...utils.prefixes import common_length
from ...utils.transfers import Array
from . import device_scores
from .base import Step, Watcher
from .candidates import Candidates
from .expansion import Expander
from .hypothesis import Hypothesis
from .sampling import NextToken

_OWN, _PLANNED, _GUIDED = range(3)
Texts = dict[int, Hypothesis]  # by those numbers, in their order
Scored = NextToken | Callable[[], Candidates]  # the guided text's next tokens, or a draft's one


class DraftedGreedy:
    def __init__(self, expander: Expander, watch: Watcher | None = None) -> None:
        self._expander, self._watch, self._rng = expander, watch, np.random.default_rng(0)  # never drawn from
        kinds = (_OWN, _PLANNED, _GUIDED) if expander.endings.planned else (_OWN, _GUIDED)
        self._texts, self._rows = dict.fromkeys(kinds, expander.start), dict.fromkeys(kinds, 0)
        self.results, self.needs_host = list[Hypothesis](), expander.preferences.needs_host

    def score(self, logits: Array) -> Texts:
        """All are scored before any is extended, so that a device is waited for once.

        The guided text comes last, since scoring it may change logits that a draft shares.
        """
        running = {kind: text for kind, text in self._texts.items() if not text.finish}
        scored = {kind: self._scored(kind, text, logits[self._rows[kind]]) for kind, text in running.items()}
        longer = (
            (kind, text if text.finish else self._extended(kind, text, scored[kind]))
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

    def _scored(self, kind: int, text: Hypothesis, logits: Array) -> Scored:
        scorer, biased = self._expander.scorer, kind == _PLANNED
        if kind == _GUIDED:
            return NextToken.of(self._expander, text, logits)
        if isinstance(logits, torch.Tensor):
            return device_scores.unguided(scorer, text, logits, biased)
        candidates = scorer.unguided(text, logits, biased)
        return lambda: candidates

    def _extended(self, kind: int, text: Hypothesis, scored: Scored) -> Hypothesis | None:
        endings = self._expander.endings
        if isinstance(scored, NextToken):
            longer = scored.take(self._rng).hypothesis
            return endings.final(longer) if longer.finish else longer
        longer = self._expander.extend(text, scored(), 0, free=kind == _OWN)
        cut = longer and longer.finish and (longer.finish == "length" or kind == _PLANNED)
        return longer.fallback if longer and cut and endings.is_chopped(longer) else longer
