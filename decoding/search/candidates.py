"""Scores the next tokens of hypotheses: all of them, or a shortlist that holds the best."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...guidance import ConstraintState
from ...guidance.combining import combine, log_sum, restrict
from ...utils.transfers import Readback
from ..request import Request
from .filler import brief_tokens, closing_run
from .hypothesis import Hypothesis, Lazy
from .penalties import Penalties
from .preferences import Preferences

SHORTEST_LIST = 48  # tokens from which one row's `total` can be estimated


class Candidates(NamedTuple):
    """Next tokens of one hypothesis. All arrays are as long as `tokens`, which ascends."""

    tokens: np.ndarray
    log_lm: np.ndarray  # the unguided model
    log_penalised: np.ndarray  # the same after the penalties and `logit_bias`
    log_met: np.ndarray
    guided: np.ndarray  # combined and unnormalised
    # What a search goes by: `guided` with its guidance × temperature, which the draw then divides by.
    # It is -inf for a token that is not worth trying.
    scores: np.ndarray
    total: Lazy  # the log-sum of `guided` over the whole vocabulary


class Scorer:
    def __init__(
        self, request: Request, prompt: list[int], start: ConstraintState, preferences: Preferences
    ) -> None:
        self.request, self._vocabulary = request, start.compiled.vocabulary
        self.penalties, self.readback = Penalties(request, prompt), Readback()
        self.exact, self.preferences = start.compiled.kind == "exact", preferences
        drawn = request.decoding in ("sample", "smc")
        self.temperature = max(request.temperature, 1e-6) if drawn else 1.0
        # A search for the likeliest text would wait in "\n\n\n…" until the constraint forced its hand.
        self._shuns_filler = not drawn and not start.may_end() and not preferences.formats.in_json

    def all(self, hypotheses: Sequence[Hypothesis], logits: np.ndarray) -> list[Candidates]:
        bias, deadline, trust = self.preferences.steer(hypotheses, logits)
        log_next, log_met, paced = ConstraintState.join([each.state for each in hypotheses]).lookahead(
            deadline
        )
        with self._penalised(hypotheses, logits) as (plain_norms, norms):
            log_lm = log_penalised = logits - norms.astype(np.float32)[:, None]
        if norms is not plain_norms:
            log_lm = logits - plain_norms.astype(np.float32)[:, None]
        biases = [np.float32(0)] * len(logits) if bias is None else bias
        steering = paced if trust == 1 else np.float32(trust) * paced
        rows = zip(hypotheses, log_lm, log_penalised, log_next, log_met, steering, biases, strict=True)
        return [self._whole(*row) for row in rows]

    def shortlist(
        self, hypotheses: Sequence[Hypothesis], logits: np.ndarray, count: int
    ) -> dict[int, Candidates]:
        """By row: up to `count` tokens, and none left out would rank above them. It may well be empty."""
        request, state = self.request, ConstraintState.join([each.state for each in hypotheses])
        if request.combine != "bayes" or not request.strength or request.explain:  # those need every token
            return {}
        if not state.can_shortlist() or self.preferences.healing_of(hypotheses[0]):
            return {}
        bias, deadline, trust = self.preferences.steer(hypotheses, logits)
        strength, cooled = np.float32(request.strength * trust), np.float32(self.temperature)
        with self._penalised(hypotheses, logits) as (plain_norms, norms):
            offsets = np.array([each.history for each in hypotheses]) - norms
            biased = logits if bias is None else logits + (bias if cooled == 1 else cooled * bias)
            rows, tokens, log_met = state.shortlist(
                biased, offsets, float(strength * cooled), count, deadline
            )
            log_lm = log_penalised = logits[rows, tokens] - norms.astype(np.float32)[rows]
            guidance = strength * log_met + (0 if bias is None else bias[rows, tokens])
            tail = -np.inf
            if len(hypotheses) == 1 and len(tokens) == count:
                whole = biased if cooled == 1 or bias is None else logits + bias
                tail = _tail(biased[0], whole[0], tokens, strength * log_met, cooled) - norms[0]
        if norms is not plain_norms:
            log_lm = logits[rows, tokens] - plain_norms.astype(np.float32)[rows]
        guided, scores = log_penalised + guidance, log_penalised + cooled * guidance
        if self._shuns_filler:
            runs, safe = np.array([self._filler_rule(each) for each in hypotheses])[rows].T
            scores[~brief_tokens(self._vocabulary, runs, tokens) & (tokens != safe)] = -np.inf
        found = {}
        for row, (first, last) in enumerate(pairwise(rows.searchsorted(range(len(state) + 1)).tolist())):
            if first < last:
                its = [
                    array[first:last] for array in (tokens, log_lm, log_penalised, log_met, guided, scores)
                ]
                if not self.exact:  # exact tables have left the hopeless ones out already
                    its[-1][~state.candidates(row, its[0])] = -np.inf
                if len(hypotheses) == 1:
                    total = log_sum(np.append(guided[scores > -np.inf], tail))
                else:  # few beams are ancestors of the result, so theirs wait
                    total = partial(self._total, hypotheses[row], logits[row, None].copy())
                found[row] = Candidates(*its, total=Lazy(total))
        return found

    def unguided(self, hypothesis: Hypothesis, logits: np.ndarray, biased: bool) -> Candidates:
        """The likeliest token alone, with no lookahead. `logits` is [V]. If `biased`, preferences count."""
        logits, bias = logits[None].copy(), None
        if biased:
            bias = self.preferences.steer([hypothesis], logits).bias
        else:
            self.preferences.restate(hypothesis, logits[0])
        with self._penalised([hypothesis], logits) as (plain_norms, _):
            tokens = (logits if bias is None else logits + bias).argmax(1)
        log_lm, log_met = logits[0, tokens] - np.float32(plain_norms[0]), np.zeros(1, np.float32)
        if self.request.explain:
            log_met = self.all([hypothesis], logits)[0].log_met[tokens]
        return Candidates(tokens, log_lm, log_lm, log_met, log_lm, log_lm, Lazy(0.0))

    def allowed(self, hypothesis: Hypothesis) -> np.ndarray:
        """[V]: the tokens that are worth trying."""
        allowed = hypothesis.state.candidates()
        if healing := self.preferences.healing_of(hypothesis):
            return healing.moved(allowed, True, False)
        if self._shuns_filler:
            run, safe = self._filler_rule(hypothesis)
            allowed &= brief_tokens(self._vocabulary, run, slice(None)) | (self._vocabulary.numbers == safe)
        return allowed

    def safe_token(self, hypothesis: Hypothesis) -> int:
        """One that cannot be refused."""
        healing = self.preferences.healing_of(hypothesis)
        return healing.token if healing else hypothesis.state.safe_token()

    def _total(self, hypothesis: Hypothesis, logits: np.ndarray) -> float:
        short = self.shortlist([hypothesis], logits, SHORTEST_LIST).get(0)
        return (short or self.all([hypothesis], logits)[0]).total()

    def _whole(
        self,
        hypothesis: Hypothesis,
        log_lm: np.ndarray,
        log_penalised: np.ndarray,
        log_next: np.ndarray,
        log_met: np.ndarray,
        steering: np.ndarray,
        bias: np.ndarray | np.float32,
    ) -> Candidates:
        allowed, tokens = self.allowed(hypothesis), self._vocabulary.numbers
        if healing := self.preferences.healing_of(hypothesis):
            log_met, steering = (
                healing.moved(x, log_sum(log_next + x), -np.inf) for x in (log_met, steering)
            )
            log_next = log_penalised

        def combined(factor: float) -> np.ndarray:
            scale = np.float32(factor)
            scores = combine(
                log_penalised, log_next, steering if factor == 1 else scale * steering, self.request
            )
            return restrict(scores, log_penalised, allowed) + scale * bias

        guided = combined(1)
        scores = guided if self.temperature == 1 else combined(self.temperature)
        return Candidates(tokens, log_lm, log_penalised, log_met, guided, scores, Lazy(log_sum(guided)))

    def log_tempered_total(self, hypothesis: Hypothesis, logits: np.ndarray) -> float:
        """The log-sum of `log_penalised` / temperature. `logits` [1, V] must have been scored."""
        if self.temperature == 1:
            return 0.0
        with self._penalised([hypothesis], logits) as (_, norms):
            return log_sum((logits - np.float32(norms[0])) / np.float32(self.temperature))

    def _penalised(
        self, hypotheses: Sequence[Hypothesis], logits: np.ndarray
    ) -> AbstractContextManager[tuple[np.ndarray, np.ndarray]]:
        return self.penalties.applied(logits, ([taken.token for taken in each.taken] for each in hypotheses))

    def _filler_rule(self, hypothesis: Hypothesis) -> tuple[int, int]:
        """The run that the text ends in, and the witness's token, since the constraint may ask for more."""
        return closing_run(hypothesis.spelled), hypothesis.state.safe_token()


def _tail(
    ranked: np.ndarray, whole: np.ndarray, tokens: np.ndarray, guidance: np.ndarray, cooled: np.float32
) -> float:
    """Estimates the log-sum of guided scores outside a full shortlist, from the guidance of its plain tokens.

    `ranked` and `whole` are [V] biased logits, as the shortlist ranked them and as `guided` has them.
    A token that would have made the list with the usual guidance, and did not, must have had far less.
    """
    usual = np.partition(guidance, len(guidance) // 3)[len(guidance) // 3]
    outside = ranked < (ranked[tokens] + cooled * guidance).min() - cooled * usual
    outside[tokens] = False
    return log_sum(np.where(outside, whole, np.float32(-np.inf))) + float(usual)
