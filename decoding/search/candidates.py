"""Scores the next tokens of texts: all of them, or a shortlist that holds the best."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...constraints.tokens.guarantee import Guarantee
from ...cpu.softmax import log_sums
from ...guidance.combining import combine, log_sum, restrict
from ...guidance.guide import Guide
from ..request import Request
from .filler import brief_tokens, closing_run
from .hypothesis import Text
from .repeats import penalised


class Options(NamedTuple):
    """Next tokens of one text. All arrays are as long as `tokens`, which ascends."""

    tokens: np.ndarray
    log_lm: np.ndarray  # the unguided model
    log_penalised: np.ndarray  # the same after `repetition_penalty`
    log_met: np.ndarray
    scores: np.ndarray  # combined and unnormalised; -inf for a token that is not worth trying
    total: float  # their log-sum over the whole vocabulary; NaN in a shortlist


class Scorer:
    def __init__(self, request: Request, prompt: list[int], guarantee: Guarantee, guide: Guide) -> None:
        self.request, self.prompt, self.guarantee, self.guide = request, prompt, guarantee, guide
        self._vocabulary = guarantee.byte_dfa.vocabulary
        # A search for the likeliest text would wait in "\n\n\n…" until the constraint forced its hand.
        met = guarantee.byte_dfa.accepts(guarantee.start.state)
        self._shuns_filler = request.decoding != "sample" and not met

    def all(self, texts: Sequence[Text], logits: np.ndarray) -> list[Options]:
        states, steps = [text.position.state for text in texts], texts[0].position.steps
        log_next, log_met = self.guide.scores([text.outlook for text in texts], states, steps)
        with self._penalised(texts, logits) as (plain_norms, norms):
            log_lm = log_penalised = logits - norms.astype(np.float32)[:, None]
        if norms is not plain_norms:
            log_lm = logits - plain_norms.astype(np.float32)[:, None]
        return [
            self._whole(*row) for row in zip(texts, log_lm, log_penalised, log_next, log_met, strict=True)
        ]

    def shortlist(self, texts: Sequence[Text], logits: np.ndarray, count: int) -> dict[int, Options]:
        """By row: up to `count` tokens, and none left out would rank above them. It may well be empty."""
        request = self.request
        if request.combine != "bayes" or not request.strength or request.explain:  # those need `total`
            return {}
        outlooks, states = [text.outlook for text in texts], [text.position.state for text in texts]
        if not self.guide.can_shortlist(states):
            return {}
        with self._penalised(texts, logits) as (plain_norms, norms):
            offsets, steps = np.array([text.history for text in texts]) - norms, texts[0].position.steps
            rows, tokens, log_met = self.guide.best(
                outlooks, states, steps, logits, offsets, request.strength, count
            )
            log_lm = log_penalised = logits[rows, tokens] - norms.astype(np.float32)[rows]
        if norms is not plain_norms:
            log_lm = logits[rows, tokens] - plain_norms.astype(np.float32)[rows]
        scores = log_penalised + np.float32(request.strength) * log_met
        if self._shuns_filler:
            runs, safe = np.array([self._filler_rule(text) for text in texts])[rows].T
            scores[~brief_tokens(self._vocabulary, runs, tokens) & (tokens != safe)] = -np.inf
        options = {}
        for row, (first, last) in enumerate(pairwise(rows.searchsorted(range(len(texts) + 1)).tolist())):
            if first < last:
                span = slice(first, last)
                its = options[row] = Options(
                    tokens[span], log_lm[span], log_penalised[span], log_met[span], scores[span], np.nan
                )
                if self.guide.kind != "exact":  # exact tables have left the hopeless ones out already
                    its.scores[~self.guarantee.candidates(texts[row].position, its.tokens)] = -np.inf
        return options

    def _whole(
        self,
        text: Text,
        log_lm: np.ndarray,
        log_penalised: np.ndarray,
        log_next: np.ndarray,
        log_met: np.ndarray,
    ) -> Options:
        allowed, tokens = self.guarantee.candidates(text.position), self._vocabulary.numbers
        if self._shuns_filler:
            run, safe = self._filler_rule(text)
            allowed &= brief_tokens(self._vocabulary, run, slice(None)) | (tokens == safe)
        paced = self.guide.paced(log_met, text.position.steps)
        scores = restrict(combine(log_penalised, log_next, paced, self.request), log_penalised, allowed)
        return Options(tokens, log_lm, log_penalised, log_met, scores, log_sum(scores))

    def _penalised(
        self, texts: Sequence[Text], logits: np.ndarray
    ) -> AbstractContextManager[tuple[np.ndarray, np.ndarray]]:
        if self.request.repetition_penalty == 1:
            norms = log_sums(logits)
            return nullcontext((norms, norms))
        seen = [self.prompt + [taken.token for taken in text.taken] for text in texts]
        return penalised(logits, np.array(seen, np.int64), self.request.repetition_penalty)

    def _filler_rule(self, text: Text) -> tuple[int, int]:
        """The run that the text ends in, and the witness's token, since the constraint may ask for more."""
        return closing_run(text.spelled), self.guarantee.safe_token(text.position)
