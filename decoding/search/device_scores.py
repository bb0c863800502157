"""What `Scorer.all` computes, on the device that holds the logits. Only the best tokens come to the host."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ...guidance import ConstraintState
from ...guidance.combining import combine
from ...lm.logits import checked
from ...utils.transfers import beside
from .candidates import Candidates, Scorer
from .healing import Healing
from .hypothesis import Hypothesis, Lazy

Picked = Callable[[], dict[int, Candidates]]  # by row. The first call in a step waits for the device.


class DeviceScores:
    """Of every next token of some hypotheses, whose `logits` are [B, V]."""

    def __init__(self, scorer: Scorer, hypotheses: Sequence[Hypothesis], logits: Tensor) -> None:
        self._scorer, self._hypotheses, preferences = scorer, hypotheses, scorer.preferences
        self._peaks, logits = scorer.readback.later(logits.amax(1, keepdim=True)), logits.clone()
        bias, deadline, trust = preferences.steer(hypotheses, logits)
        state = ConstraintState.join([each.state for each in hypotheses])
        log_next, log_met, steering = state.lookahead(deadline, logits.device)
        log_lm = log_penalised = logits.log_softmax(1)
        if scorer.penalties.active:
            log_penalised = _penalised(scorer, hypotheses, logits).log_softmax(1)
        allowed, steering = beside(logits, np.stack([*map(scorer.allowed, hypotheses)])), steering * trust
        if healing := preferences.healing_of(hypotheses[0]):
            log_met, steering = (_healed(healing, each, log_next) for each in (log_met, steering))
            log_next = log_penalised

        def combined(factor: float) -> Tensor:
            scores = combine(log_penalised, log_next, steering * factor, scorer.request)
            scores = _restricted(scores, log_penalised, allowed)
            return scores if bias is None else scores + bias * factor

        guided, temperature = combined(1), scorer.temperature
        self._scores = guided if temperature == 1 else combined(temperature)
        self._columns = log_lm, log_penalised, log_met, guided, self._scores
        self._totals = guided.logsumexp(1)
        self.log_tempered_totals = scorer.readback.later((log_penalised / temperature).logsumexp(1))

    def best(self, count: int) -> Picked:
        """Each row's `count` best, and its token that is never refused."""
        safe = beside(self._scores, np.array([[self._scorer.safe_token(each)] for each in self._hypotheses]))
        tokens = torch.cat([self._scores.topk(min(count, self._scores.shape[1])).indices, safe], 1)
        rows = torch.arange(len(tokens), device=tokens.device)[:, None].expand_as(tokens)
        return self.picked(rows.flatten(), tokens.flatten())

    def draw(self, refused: list[int], uniform: float) -> tuple[Candidates, float]:
        """As `sampling.draw` with no `top_k`, for the first row: a token and the log of its chance."""
        top_p, scores = self._scorer.request.top_p, self._scores[0]
        scores = scores.index_fill(0, beside(scores, np.array(refused, np.int64)), -torch.inf)
        weights = ((scores - scores.max()) / self._scorer.temperature).exp().nan_to_num(0)
        order = torch.arange(len(weights), device=weights.device)
        if top_p < 1:
            weights, order = weights.sort(descending=True, stable=True)
            weights = weights * (weights.cumsum(0) - weights < top_p * weights.sum())
        cumulative = weights.cumsum(0)
        at = torch.searchsorted(cumulative, uniform * cumulative[-1:], right=True).clamp(max=len(order) - 1)
        # Rounding may land on a token with no weight, and then the one before it is meant.
        at = (torch.arange(len(order), device=at.device) * (weights > 0)).cummax(0).values[at]
        log_chance = self._scorer.readback.later((weights[at] / cumulative[-1:]).log())
        return self.picked(torch.zeros_like(at), order[at])()[0], log_chance().item()

    def picked(self, rows: Tensor, tokens: Tensor) -> Picked:
        """Any [N] `tokens`, each after its row."""
        values = (column[rows, tokens] for column in self._columns)
        read = self._scorer.readback.later(
            torch.stack([rows.float(), tokens.float(), self._totals[rows], *values])
        )

        @cache
        def picked() -> dict[int, Candidates]:
            checked(self._peaks())
            (its_rows, its_tokens), found = read()[:2].astype(np.int64), {}
            order = np.unique(its_rows * self._scores.shape[1] + its_tokens, return_index=True)[1]
            for places in np.split(order, np.flatnonzero(np.diff(its_rows[order])) + 1):
                totals, *values = read()[2:, places]
                candidates = Candidates(its_tokens[places], *values, total=Lazy(totals.item(0)))
                found[its_rows.item(places[0])] = candidates
            return found

        return picked


def unguided(
    scorer: Scorer, hypothesis: Hypothesis, logits: Tensor, biased: bool
) -> Callable[[], Candidates]:
    """As `Scorer.unguided`."""
    logits, bias = logits[None].clone(), None
    if biased:
        bias = scorer.preferences.steer([hypothesis], logits).bias
    else:
        scorer.preferences.restate(hypothesis, logits[0])
    penalised = _penalised(scorer, [hypothesis], logits) if scorer.penalties.active else logits
    token = (penalised if bias is None else penalised + bias).argmax(1)
    read = scorer.readback.later(torch.stack([token.float(), logits.log_softmax(1)[0][token]]))
    explained = None
    if scorer.request.explain:
        explained = DeviceScores(scorer, [hypothesis], logits).picked(torch.zeros_like(token), token)

    def candidates() -> Candidates:
        tokens, log_lm = read()
        checked(log_lm[None])
        log_met = explained()[0].log_met if explained else np.zeros(1, np.float32)
        return Candidates(tokens.astype(np.int64), log_lm, log_lm, log_met, log_lm, log_lm, Lazy(0.0))

    return candidates


def _penalised(scorer: Scorer, hypotheses: Sequence[Hypothesis], logits: Tensor) -> Tensor:
    return scorer.penalties.changed(logits, [[taken.token for taken in each.taken] for each in hypotheses])


def _healed(healing: Healing, values: Tensor, log_next: Tensor) -> Tensor:
    """As `Healing.moved`, where the prompt's own token gets the mean over all first tokens."""
    firsts = beside(values, healing.moved(np.arange(values.shape[1]), -1, -1))
    result = values[:, firsts].masked_fill(firsts < 0, -torch.inf)
    result[:, healing.token] = _defined(log_next + values).logsumexp(1)
    return result


def _restricted(scores: Tensor, log_lm: Tensor, allowed: Tensor) -> Tensor:
    """As `combining.restrict`, for each row."""
    result = torch.zeros_like(scores).masked_fill(~allowed, -torch.inf)
    for choice in (log_lm, scores):
        masked = _defined(choice).masked_fill(~allowed, -torch.inf)
        result = masked.where(masked.amax(1, keepdim=True) > -torch.inf, result)
    return result


def _defined(scores: Tensor) -> Tensor:
    return scores.masked_fill(scores.isnan(), -torch.inf)
