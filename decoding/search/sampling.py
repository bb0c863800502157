"""Sampling and greedy decoding."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...guidance.state import MAX_REFUSALS
from ..request import Request
from .base import Step, Watcher
from .candidates import SHORTEST_LIST, Candidates
from .expansion import Expander
from .hypothesis import Hypothesis

_LONGEST_SHORTLIST = 500  # past this `top_k`, scoring every token is quicker


class Drawn(NamedTuple):
    hypothesis: Hypothesis
    candidates: Candidates
    at: int  # its token's place among them
    log_proposal: float
    refusals: int  # of tokens that were drawn before it


class NextToken:
    """The next tokens of one hypothesis. The whole vocabulary is scored only if a shortlist will not do."""

    def __init__(self, expander: Expander, parent: Hypothesis, logits: np.ndarray) -> None:
        self._expander, self._parent, self._logits = expander, parent, logits[None]
        wanted = 1 if expander.request.decoding == "greedy" else expander.request.top_k
        useful = 0 < wanted <= _LONGEST_SHORTLIST
        count = max(wanted + 8, SHORTEST_LIST)
        self._short = expander.scorer.shortlist([parent], self._logits, count).get(0) if useful else None
        # Exact tables leave a shortlist unfilled only if it has every token that could do.
        complete = self._short and expander.scorer.exact and len(self._short.tokens) < count
        self._needed = 1 if complete else wanted

    @cached_property
    def _all(self) -> Candidates:
        return self._expander.scorer.all([self._parent], self._logits)[0]

    @cached_property
    def log_tempered_total(self) -> float:
        return self._expander.scorer.log_tempered_total(self._parent, self._logits)

    def take(self, rng: np.random.Generator) -> Drawn:
        """A refused token is struck out before the next draw, so `top_k` and `top_p` count none."""
        request, refused = self._expander.request, list[int]()
        for _ in range(MAX_REFUSALS):
            candidates = self._short
            if candidates is None or (candidates.scores > -np.inf).sum() - len(refused) < self._needed:
                candidates = self._all
            scores = candidates.scores
            if refused:
                scores = scores.copy()
                scores[candidates.tokens.searchsorted(refused)] = -np.inf
            if scores.max() == -np.inf:
                break
            greedy = request.decoding == "greedy"
            at, log_proposal = (int(scores.argmax()), 0.0) if greedy else draw(scores, request, rng)
            if longer := self._expander.extend(self._parent, candidates, at, log_proposal):
                return Drawn(longer, candidates, at, log_proposal, len(refused))
            refused.append(int(candidates.tokens[at]))
        safe = self._expander.extend_safely(self._parent, self._all)
        return Drawn(safe, self._all, safe.end.token if safe.end else safe.last, 0.0, max(len(refused), 1))


class Sampling:
    """`n` independent texts."""

    def __init__(self, expander: Expander, watch: Watcher | None = None) -> None:
        self._expander, self._watch, request = expander, watch, expander.request
        self._rngs = generators(request)
        self.results = [expander.start] * request.n
        self._rows = [list(range(request.n))]  # the texts at each of the model's rows; all begin at one

    @property
    def running(self) -> list[Hypothesis]:
        """The text at each row."""
        return [self.results[indices[0]] for indices in self._rows]

    def score(self, logits: np.ndarray) -> list[NextToken]:
        return [NextToken(self._expander, *row) for row in zip(self.running, logits, strict=True)]

    def choose(self, scores: list[NextToken]) -> Step | None:
        running = list[tuple[int, int]]()
        for row, indices in enumerate(self._rows):
            next_token = scores.pop(0)  # each may come to hold megabytes
            for index in indices:
                text = next_token.take(self._rngs[index]).hypothesis
                self.results[index] = self._expander.endings.final(text) if text.finish else text
            running += [(row, index) for index in indices if not self.results[index].finish]
        if self._watch:
            for index, text in enumerate(self.results):
                self._watch(index, text.settled, bool(text.finish))
        self._rows = [[index] for _, index in running]
        return self._expander.step([row for row, _ in running], self.running) if running else None


def generators(request: Request) -> list[np.random.Generator]:
    """One for each of its `n` texts."""
    seeds = np.random.SeedSequence(None if request.seed is None else request.seed % 2**64)
    return [np.random.default_rng(seed) for seed in seeds.spawn(request.n)]


def draw(scores: np.ndarray, request: Request, rng: np.random.Generator) -> tuple[int, float]:
    """A place in `scores`, and the logarithm of its chance of being drawn."""
    tokens = (scores > -np.inf).nonzero()[0]
    if 0 < request.top_k < len(tokens):
        tokens = tokens[scores[tokens].argpartition(-request.top_k)[-request.top_k :]]
        tokens.sort()  # so that a seed draws the same from a shortlist
    weights = scores[tokens].astype(np.float64)
    weights = np.exp((weights - weights.max()) / max(request.temperature, 1e-6))
    if request.top_p < 1:
        wanted = request.top_p * weights.sum()
        # Tokens this light sum to less than the mass that is cut, so they need no sorting.
        kept = np.flatnonzero(weights >= min((weights.sum() - wanted) / len(tokens), 1))
        kept = kept[np.argsort(-weights[kept], kind="stable")]
        kept = kept[: np.searchsorted(np.cumsum(weights[kept]), wanted) + 1]
        tokens, weights = tokens[kept], weights[kept]
    cumulative = weights.cumsum()
    at = cumulative.searchsorted(rng.random() * cumulative.item(-1), "right")
    return tokens.item(at), math.log(weights.item(at) / cumulative.item(-1))
