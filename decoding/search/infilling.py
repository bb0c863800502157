"""Writes a text that leads into a suffix.

It samples guided texts, and any point at which one meets the constraint is a place to cut it. The chance of
the suffix's first token there costs nothing, and picks a few cuts. The model then reads the suffix after
each, and the cut that makes it likeliest wins: importance sampling from p(text | prompt, suffix, α).
"""

import heapq
from collections.abc import Sequence

import numpy as np

from ...cpu.softmax import log_sums
from .base import Step
from .expansion import Expander
from .hypothesis import Hypothesis, Lazy, Taken
from .sampling import NextToken, Sampling
from .scoring import Scoring
from .speller import Speller

_CLOSED, _CUT_SHORT = -2.0, -15.0  # stand-ins for the first token's log-probability after a last token
_COST, _FLUENCY = 0.3, 1.5  # weights on `Expander.cost`, and on the text's log-probability a token
_A_TOKEN, _A_BREAK = 0.1, 3.0  # nats; a long text or a new paragraph can make any suffix fit


class Infilling:
    def __init__(self, expander: Expander, speller: Speller, wanted: int) -> None:
        """The expander's request has the settings to sample with, and its `n` rows bound the cuts read."""
        self._expander, self._speller, self._wanted = expander, speller, wanted
        self._sampling, self._scoring = Sampling(expander), None
        # A suffix that opens with a word usually wants a space before it, which the text must then supply.
        gaps = (b"", b" ") if expander.request.suffix[0].isalnum() else (b"",)
        self._firsts = {gap: speller.tokens(gap + speller.suffix)[:1] for gap in gaps}
        self._cuts = dict[bytes, tuple[float, Hypothesis]]()
        self.results, self.needs_host = list[Hypothesis](), True

    def score(self, logits: np.ndarray) -> list[NextToken]:
        if self._scoring:
            self._scoring.score(logits)
            return []
        for text, row, norm in zip(self._sampling.running, logits, log_sums(logits), strict=True):
            for gap, first in self._firsts.items():
                if text.taken and first:
                    self._note(text, gap, float(row[first[0]] - norm))
        return self._sampling.score(logits)

    def choose(self, scores: list[NextToken]) -> Step | None:
        starts = not self._scoring
        if not self._scoring:
            if step := self._sampling.choose(scores):
                return step
            for text in self._sampling.results:
                for gap in self._firsts:
                    self._note(text, gap, _CLOSED if text.finish == "stop" and not text.end else _CUT_SHORT)
            best = heapq.nlargest(self._expander.request.n, self._cuts.values(), key=lambda cut: cut[0])
            self.results = [text for _, text in best] or self._sampling.results
            # The prompt's logits are gone, so each sequence is read from its second token on.
            sequences = [self._speller.read(text.spelled) for text in self.results]
            self._scoring = Scoring(sequences, len(sequences))
            self._scoring.score(np.zeros((1, len(self._speller.vocabulary)), np.float32))
        if step := self._scoring.choose(None):
            return step._replace(rewind=step.rewind or starts)
        read = zip(self.results, self._scoring.sequences, self._scoring.logs, strict=True)
        ranked = [each[0] for each in sorted(read, key=lambda each: -self._merit(*each))]
        self.results = [ranked[at % len(ranked)] for at in range(self._wanted)]
        return None

    def _note(self, text: Hypothesis, gap: bytes, log_first: float) -> None:
        state = text.state
        if gap:
            space = self._speller.tokens(gap)
            state = state.reopened()
            if not space or state.finished[0] or not (state := state.try_advance(space[0])):
                return
            taken = (*text.taken, Taken(space[0], 0.0, 0.0, 0.0, Lazy(0.0)))
            text = text._replace(state=state, taken=taken, spelled=text.spelled + gap)
        if text.spelled and state.may_end():
            self._cuts.setdefault(text.spelled, (log_first, text._replace(finish="stop")))

    def _merit(self, text: Hypothesis, tokens: Sequence[int], logs: list[float]) -> float:
        own = self._speller.before_suffix(text.spelled, tokens)
        fluency = sum(step.log_lm for step in text.taken) / max(len(text.taken), 1)
        length = _A_TOKEN * len(text.taken) + _A_BREAK * text.spelled.count(b"\n\n")
        return sum(logs[own:]) - _COST * self._expander.cost(text) + _FLUENCY * fluency - length
