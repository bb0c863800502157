"""Picks among listed texts by the language model's own probability of each. The HMM has no say."""

import math

import numpy as np
from scipy.special import log_softmax

from ...constraints import check
from ...constraints.tree import All, Constraint, conjuncts
from ...utils.transfers import Array
from ..request import Request
from .base import Step
from .hypothesis import Hypothesis, Lazy, Taken
from .penalties import Penalties
from .sampling import draw, generators
from .scoring import Scoring
from .speller import Speller

_LEFT = 1e-6  # the least share of its probability that an option keeps beside longer ones


class Options:
    """The options that meet the whole constraint, with their tokens."""

    def __init__(self, constraint: Constraint, prompt: str, speller: Speller, request: Request) -> None:
        parts = conjuncts(constraint)
        place, completions = next((at, its) for at, part in enumerate(parts) if (its := part.options(prompt)))
        if conjuncts(rest := All(parts[:place] + parts[place + 1 :])):
            completions = {name: it for name, it in completions.items() if check(it, rest, prompt).satisfied}
        self.names, self.texts = list(completions), [text.encode() for text in completions.values()]
        self.tokens = [speller.tokens(text) for text in self.texts]
        self.read = list(map(speller.read, self.texts)) if speller.healing or speller.suffix else self.tokens
        self.speller = speller
        least, most = max(request.min_tokens, 1), request.max_tokens
        self.fitting = np.array([least <= len(tokens) <= most for tokens in self.tokens], bool)


class OptionSearch(Scoring):
    def __init__(
        self, options: Options, request: Request, start: Hypothesis, width: int, penalties: Penalties
    ) -> None:
        super().__init__(options.read, width)
        self._options, self._request, self._start = options, request, start
        self.results, self.probabilities = list[Hypothesis](), dict[str, float]()
        # Options are weighed by `_penalised`, and a choice reports `logs`.
        self._penalties = penalties
        self._penalised = [list[float]() for _ in self.logs] if penalties.active else self.logs
        self.needs_host = penalties.active

    def score(self, logits: Array) -> None:
        super().score(logits)
        if not self._penalties.active:
            return
        options, read = self._options, {at: self.sequences[at][: len(self.logs[at])] for at in self._rows}
        written = {row: read[at][:-1] for at, row in self._rows.items()}
        with self._penalties.applied(logits, (written[row] for row in range(len(logits)))) as (_, norms):
            for at, row in self._rows.items():
                own = len(read[at]) <= options.speller.before_suffix(options.texts[at], read[at])
                log = max(float(logits[row, read[at][-1]] - norms[row]), -1e4)
                self._penalised[at].append(log if own else self.logs[at][-1])

    def choose(self, scores: None) -> Step | None:
        if step := super().choose(scores):
            return step
        request, shares = self._request, log_softmax(self._log_masses())
        self.probabilities = {self._options.names[at]: math.exp(shares[at]) for at in np.argsort(-shares)}
        open_to = np.where(self._options.fitting, shares, -np.inf)
        if request.decoding in ("sample", "smc"):
            picked = [draw(open_to, request, rng)[0] for rng in generators(request)]
        else:
            picked = np.argsort(-open_to, kind="stable")[: min(request.n, self._options.fitting.sum())]
        self.results = [self._hypothesis(at, float(shares[at])) for at in picked]
        return None

    def _log_masses(self) -> np.ndarray:
        """[options]. "New York" gives up what goes on towards "New York City", or it would always win."""
        onward: dict[tuple[int, ...], dict[int, float]] = {tuple(tokens): {} for tokens in self.sequences}
        for tokens, logs in zip(self.sequences, self._penalised, strict=True):
            for at in range(1, len(tokens)):
                if (nexts := onward.get(tuple(tokens[:at]))) is not None:
                    nexts[tokens[at]] = math.exp(logs[at])
        kept = [max(1 - sum(onward[tuple(tokens)].values()), _LEFT) for tokens in self.sequences]
        return np.array([sum(logs) if logs else -np.inf for logs in self._penalised]) + np.log(kept)

    def _hypothesis(self, at: int, log_share: float) -> Hypothesis:
        tokens, read, logs = self._options.tokens[at], self.sequences[at], self.logs[at]
        logs = logs[: self._options.speller.before_suffix(self._options.texts[at], read)]
        if tokens != read[: len(logs)]:  # the first token stands for all that the model read
            logs = [sum(logs), *[0.0] * (len(tokens) - 1)]
        taken = tuple(
            Taken(token, log_lm, 0.0, 0.0 if place else log_share, Lazy(0.0))
            for place, (token, log_lm) in enumerate(zip(tokens, logs, strict=True))
        )
        return self._start._replace(taken=taken, spelled=self._options.texts[at], finish="stop")
