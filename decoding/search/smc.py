"""Sequential Monte Carlo: the guided distribution proposes each token, and the language model judges it.

A particle's weight is p(x) / q(x), with p the language model at the request's temperature and q the
probability with which its tokens were drawn. So the weights' mean estimates p(α) without bias, and a text
picked by weight tends to p(x | α). While a text runs, its weight also holds a *twist*, the guidance of its
last token, which stands for its chance of ending well. Resampling copies rows of the KV cache by reference.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...utils.prefixes import common_length
from ...utils.transfers import Array
from .base import Step, Watcher
from .expansion import Expander
from .flaws import loops
from .hypothesis import Hypothesis
from .sampling import NextToken

_LAG = 16  # tokens by which a stream may trail the particles
_REFUSED = {True: 50.0, False: 1.0}  # nats that a refused draw costs, by whether the search is exact
_HOPELESS = 4.0  # nats by which running particles may trail the finished ones, unless the search is exact
_FLUENCY = 4.0  # nats of cost that are worth one nat a token of likelihood


def _log_total(logs: Iterable[float]) -> float:
    return float(np.logaddexp.reduce(list(logs)))


class Particle(NamedTuple):
    hypothesis: Hypothesis
    row: int = 0  # of the language model's logits
    log_weight: float = 0.0  # twist included
    twist: float = 0.0


class _Population:
    """The particles for one text."""

    def __init__(self, expander: Expander, count: int, rng: np.random.Generator, exact: bool) -> None:
        self._expander, self._count, self._rng, self._exact = expander, count, rng, exact
        self.running, self.finished = [Particle(expander.start)] * count, list[Particle]()

    @property
    def log_evidence(self) -> float:
        """The estimate of log p(α), once no particle is running."""
        return _log_total(each.log_weight for each in self.finished) - math.log(self._count)

    def pick(self, particles: list[Particle]) -> Particle:
        return particles[self._rng.choice(len(particles), p=softmax([each.log_weight for each in particles]))]

    def result(self) -> Hypothesis:
        """An exact search draws by weight. Otherwise it takes the least forced, and then the likeliest."""
        final = self._expander.endings.final
        if self._exact:
            return final(self.pick(self.finished).hypothesis)
        return min((final(each.hypothesis) for each in self.finished), key=self._rank)

    def advance(self, scores: dict[int, NextToken]) -> None:
        moved = [self._moved(particle, scores[particle.row]) for particle in self.running]
        self.finished += [particle for particle in moved if particle.hypothesis.finish]
        self.running = [particle for particle in moved if not particle.hypothesis.finish]
        if self.running and self.finished and not self._exact:
            # A twist may be made good, but for the part that its loops cost.
            at_best = _log_total(it.log_weight - it.twist - loops(it.hypothesis) for it in self.running)
            if at_best < max(each.log_weight for each in self.finished) - _HOPELESS:
                self.running = []
        self._resample(len(self.running))

    def settled(self) -> bytes:
        """What all particles agree on. If that trails too far, one is followed and those that differ go."""
        everyone = self.running + self.finished
        leader, vocabulary = self.pick(everyone), self._expander.start.state.compiled.vocabulary
        text, tokens = self._settled(leader), [taken.token for taken in leader.hypothesis.taken]
        agreed = common_length(*map(self._settled, everyone))
        if min(len(text), len(vocabulary.spell(tokens[:-_LAG]))) <= agreed:
            return text[:agreed]
        text = text[: len(vocabulary.spell(tokens[: -_LAG // 2]))]
        count = len(self.running)
        self.running = [each for each in self.running if self._settled(each).startswith(text)]
        self.finished = [each for each in self.finished if self._settled(each).startswith(text)]
        self._resample(count)
        return text

    def _rank(self, text: Hypothesis) -> float:
        fluency = sum(step.log_lm for step in text.taken) / max(len(text.taken), 1)
        return self._expander.cost(text) - _FLUENCY * fluency

    def _settled(self, particle: Particle) -> bytes:
        text = particle.hypothesis
        return (self._expander.endings.final(text) if text.finish else text).settled

    def _moved(self, particle: Particle, next_token: NextToken) -> Particle:
        text, candidates, at, log_proposal, refusals = next_token.take(self._rng)
        temperature = self._expander.scorer.temperature
        log_tempered = max(candidates.log_penalised.item(at), -1e4) / temperature
        twist = max(candidates.scores.item(at) / temperature, -1e4 / temperature) - log_tempered
        if text.finish:
            twist = -_HOPELESS * self._expander.endings.is_chopped(text)
        if not self._exact:
            twist -= self._expander.preferences.flaws(text) + loops(text)
        # q is known only for a first draw. Weighing the others as nothing keeps the estimate unbiased, and
        # a finite nothing keeps a text to return if every particle has had a refusal.
        gain = (
            log_tempered
            - next_token.log_tempered_total
            - log_proposal
            - _REFUSED[self._exact] * bool(refusals)
        )
        return Particle(text, particle.row, particle.log_weight + gain + twist - particle.twist, twist)

    def _resample(self, count: int) -> None:
        """Systematically, once half the weight's worth is lost. Finished particles keep theirs."""
        if not self.running:
            return
        logs = np.array([particle.log_weight for particle in self.running])
        shares = softmax(logs)
        if count > len(shares) or 1 / (shares**2).sum() < count / 2:
            points = (self._rng.random() + np.arange(count)) / count
            chosen = np.minimum(shares.cumsum().searchsorted(points), len(shares) - 1)
            mean = _log_total(logs) - math.log(count)
            self.running = [self.running[at]._replace(log_weight=mean) for at in chosen]


class Smc:
    """`n` texts, each from `particles` of its own. Unless `exact`, flaws and hopeless particles go."""

    def __init__(
        self,
        expander: Expander,
        particles: int,
        exact: bool,
        rngs: list[np.random.Generator],
        watch: Watcher | None = None,
    ) -> None:
        self._expander, self._watch, self.needs_host = expander, watch, expander.preferences.needs_host
        self.populations = [_Population(expander, particles, rng, exact) for rng in rngs]
        self.results = [expander.start] * len(rngs)

    def score(self, logits: Array) -> dict[int, NextToken]:
        return {row: NextToken.of(self._expander, text, logits[row]) for row, text in self._texts().items()}

    def choose(self, scores: dict[int, NextToken]) -> Step | None:
        rows: dict[tuple[int, int], int] = {}  # equal particles share one
        for index, population in enumerate(self.populations):
            if not population.running:
                continue
            population.advance(scores)
            if self._watch and population.running:
                self._watch(index, population.settled(), False)
            population.running = [
                each._replace(row=rows.setdefault((each.row, each.hypothesis.last), len(rows)))
                for each in population.running
            ]
            if not population.running:
                self.results[index] = population.result()
                if self._watch:
                    self._watch(index, self.results[index].spelled, True)
        texts = list(self._texts().values())  # rows are numbered in this order
        return self._expander.step([row for row, _ in rows], texts) if rows else None

    def _texts(self) -> dict[int, Hypothesis]:
        return {each.row: each.hypothesis for population in self.populations for each in population.running}
