"""Sampling and greedy decoding."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from ...guidance.state import MAX_REFUSALS
from ...utils.transfers import Array
from ..request import Request
from .base import Step, Watcher
from .candidates import SHORTEST_LIST, Candidates
from .device_scores import DeviceScores
from .expansion import Expander
from .hypothesis import Hypothesis

_LONGEST_SHORTLIST = 500  # past this `top_k`, scoring every token is quicker


class Drawn(NamedTuple):
    hypothesis: Hypothesis
    candidates: Candidates
    at: int  # its token's place among them
    log_proposal: float
    refusals: int  # of tokens that were drawn before it


Pick = tuple[Candidates, int, float]  # with a place among them, and the log of its chance of being drawn


class NextToken(ABC):
    """The next tokens of one hypothesis."""

    def __init__(self, expander: Expander, parent: Hypothesis) -> None:
        self._expander, self._parent = expander, parent
        self._wanted = 1 if expander.request.decoding == "greedy" else expander.request.top_k  # 0 for all

    @staticmethod
    def of(expander: Expander, parent: Hypothesis, logits: Array) -> "NextToken":
        """`logits` is [V]."""
        if isinstance(logits, torch.Tensor):
            return _OnDevice(expander, parent, logits[None])
        return _OnHost(expander, parent, logits[None])

    @property
    @abstractmethod
    def log_tempered_total(self) -> float: ...

    @abstractmethod
    def _pick(self, refused: list[int], rng: np.random.Generator) -> Pick | None: ...

    @abstractmethod
    def _with_safe_token(self) -> Candidates: ...

    def take(self, rng: np.random.Generator) -> Drawn:
        """A refused token is struck out before the next draw, so `top_k` and `top_p` count none."""
        expander, parent, refused = self._expander, self._parent, list[int]()
        while len(refused) < MAX_REFUSALS and (pick := self._pick(refused, rng)):
            if longer := expander.extend(parent, *pick):
                return Drawn(longer, *pick, len(refused))
            refused.append(int(pick[0].tokens[pick[1]]))
        candidates = self._with_safe_token()
        at = int(candidates.tokens.searchsorted(expander.scorer.safe_token(parent)))
        return Drawn(expander.extend_safely(parent, candidates), candidates, at, 0.0, max(len(refused), 1))

    def _among(self, candidates: Candidates, refused: list[int], rng: np.random.Generator) -> Pick | None:
        request, scores = self._expander.request, candidates.scores
        if refused:
            scores = scores.copy()
            scores[candidates.tokens.searchsorted(refused)] = -np.inf
        if scores.max() == -np.inf:
            return None
        if request.decoding == "greedy":
            return candidates, int(scores.argmax()), 0.0
        return candidates, *draw(scores, request, rng)


class _OnHost(NextToken):
    """The whole vocabulary is scored only if a shortlist will not do."""

    def __init__(self, expander: Expander, parent: Hypothesis, logits: np.ndarray) -> None:
        super().__init__(expander, parent)
        self._logits, useful = logits, 0 < self._wanted <= _LONGEST_SHORTLIST
        count = max(self._wanted + 8, SHORTEST_LIST)
        self._short = expander.scorer.shortlist([parent], logits, count).get(0) if useful else None
        # Exact tables leave a shortlist unfilled only if it has every token that could do.
        complete = self._short and expander.scorer.exact and len(self._short.tokens) < count
        self._needed = 1 if complete else self._wanted

    @cached_property
    def _all(self) -> Candidates:
        return self._expander.scorer.all([self._parent], self._logits)[0]

    @cached_property
    def _log_tempered_total(self) -> float:
        return self._expander.scorer.log_tempered_total(self._parent, self._logits)

    @property
    def log_tempered_total(self) -> float:
        return self._log_tempered_total

    def _pick(self, refused: list[int], rng: np.random.Generator) -> Pick | None:
        short = self._short
        enough = short and (short.scores > -np.inf).sum() - len(refused) >= self._needed
        return self._among(short if short and enough else self._all, refused, rng)

    def _with_safe_token(self) -> Candidates:
        return self._all


class _OnDevice(NextToken):
    """With a `top_k`, the host gets all that it may come to draw. Without one, the device draws."""

    def __init__(self, expander: Expander, parent: Hypothesis, logits: torch.Tensor) -> None:
        super().__init__(expander, parent)
        self._scores = DeviceScores(expander.scorer, [parent], logits)
        self._best = self._scores.best(self._wanted and self._wanted + MAX_REFUSALS)

    @property
    def log_tempered_total(self) -> float:
        return self._scores.log_tempered_totals().item()

    def _pick(self, refused: list[int], rng: np.random.Generator) -> Pick | None:
        if self._wanted:
            return self._among(self._best()[0], refused, rng)
        drawn, log_chance = self._scores.draw(refused, rng.random())
        return (drawn, 0, log_chance) if log_chance > -np.inf else None

    def _with_safe_token(self) -> Candidates:
        return self._best()[0]


class Sampling:
    """`n` independent texts."""

    def __init__(self, expander: Expander, watch: Watcher | None = None) -> None:
        self._expander, self._watch, request = expander, watch, expander.request
        self._rngs, self.needs_host = generators(request), expander.preferences.needs_host
        self.results = [expander.start] * request.n
        self._rows = [list(range(request.n))]  # the texts at each of the model's rows; all begin at one

    @property
    def running(self) -> list[Hypothesis]:
        """The text at each row."""
        return [self.results[indices[0]] for indices in self._rows]

    def score(self, logits: Array) -> list[NextToken]:
        return [NextToken.of(self._expander, *row) for row in zip(self.running, logits, strict=True)]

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
