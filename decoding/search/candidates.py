"""Scores the next tokens of hypotheses: all of them, or a shortlist that holds the best."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...cpu.softmax import log_sums
from ...guidance import ConstraintState
from ...guidance.combining import combine, log_sum, restrict
from ..request import Request
from .filler import brief_tokens, closing_run
from .hypothesis import Hypothesis
from .repeats import penalised


class Candidates(NamedTuple):
    """Next tokens of one hypothesis. All arrays are as long as `tokens`, which ascends."""

    tokens: np.ndarray
    log_lm: np.ndarray  # the unguided model
    log_penalised: np.ndarray  # the same after `repetition_penalty`
    log_met: np.ndarray
    scores: np.ndarray  # combined and unnormalised; -inf for a token that is not worth trying
    total: float  # their log-sum over the whole vocabulary; NaN in a shortlist


class Scorer:
    def __init__(self, request: Request, prompt: list[int], start: ConstraintState) -> None:
        self._request, self._prompt, self._vocabulary = request, prompt, start.compiled.vocabulary
        self.exact, byte_dfa = start.compiled.guide.kind == "exact", start.compiled.byte_dfa
        # A search for the likeliest text would wait in "\n\n\n…" until the constraint forced its hand.
        self._shuns_filler = request.decoding != "sample" and not byte_dfa.accepts(byte_dfa.start)

    def all(self, hypotheses: Sequence[Hypothesis], logits: np.ndarray) -> list[Candidates]:
        lookahead = ConstraintState.join([each.state for each in hypotheses]).lookahead()
        with self._penalised(hypotheses, logits) as (plain_norms, norms):
            log_lm = log_penalised = logits - norms.astype(np.float32)[:, None]
        if norms is not plain_norms:
            log_lm = logits - plain_norms.astype(np.float32)[:, None]
        return [self._whole(*row) for row in zip(hypotheses, log_lm, log_penalised, *lookahead, strict=True)]

    def shortlist(
        self, hypotheses: Sequence[Hypothesis], logits: np.ndarray, count: int
    ) -> dict[int, Candidates]:
        """By row: up to `count` tokens, and none left out would rank above them. It may well be empty."""
        request, state = self._request, ConstraintState.join([each.state for each in hypotheses])
        if request.combine != "bayes" or not request.strength or request.explain:  # those need `total`
            return {}
        if not state.can_shortlist():
            return {}
        with self._penalised(hypotheses, logits) as (plain_norms, norms):
            offsets = np.array([each.history for each in hypotheses]) - norms
            rows, tokens, log_met = state.shortlist(logits, offsets, request.strength, count)
            log_lm = log_penalised = logits[rows, tokens] - norms.astype(np.float32)[rows]
        if norms is not plain_norms:
            log_lm = logits[rows, tokens] - plain_norms.astype(np.float32)[rows]
        scores = log_penalised + np.float32(request.strength) * log_met
        if self._shuns_filler:
            runs, safe = np.array([self._filler_rule(each) for each in hypotheses])[rows].T
            scores[~brief_tokens(self._vocabulary, runs, tokens) & (tokens != safe)] = -np.inf
        found = {}
        for row, (first, last) in enumerate(pairwise(rows.searchsorted(range(len(state) + 1)).tolist())):
            if first < last:
                span = slice(first, last)
                its = found[row] = Candidates(
                    tokens[span], log_lm[span], log_penalised[span], log_met[span], scores[span], np.nan
                )
                if not self.exact:  # exact tables have left the hopeless ones out already
                    its.scores[~state.candidates(row, its.tokens)] = -np.inf
        return found

    def _whole(
        self,
        hypothesis: Hypothesis,
        log_lm: np.ndarray,
        log_penalised: np.ndarray,
        log_next: np.ndarray,
        log_met: np.ndarray,
        paced: np.ndarray,
    ) -> Candidates:
        allowed, tokens = hypothesis.state.candidates(), self._vocabulary.numbers
        if self._shuns_filler:
            run, safe = self._filler_rule(hypothesis)
            allowed &= brief_tokens(self._vocabulary, run, slice(None)) | (tokens == safe)
        scores = restrict(combine(log_penalised, log_next, paced, self._request), log_penalised, allowed)
        return Candidates(tokens, log_lm, log_penalised, log_met, scores, log_sum(scores))

    def _penalised(
        self, hypotheses: Sequence[Hypothesis], logits: np.ndarray
    ) -> AbstractContextManager[tuple[np.ndarray, np.ndarray]]:
        if self._request.repetition_penalty == 1:
            norms = log_sums(logits)
            return nullcontext((norms, norms))
        seen = [self._prompt + [taken.token for taken in each.taken] for each in hypotheses]
        return penalised(logits, np.array(seen, np.int64), self._request.repetition_penalty)

    def _filler_rule(self, hypothesis: Hypothesis) -> tuple[int, int]:
        """The run that the text ends in, and the witness's token, since the constraint may ask for more."""
        return closing_run(hypothesis.spelled), hypothesis.state.safe_token()
