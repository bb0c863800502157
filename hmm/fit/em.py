"""EM for either kind of HMM. Fitting a model's samples minimises KL(p_lm ‖ p_hmm)."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from ..dense import AnyHmm, DenseHmm
from . import counts, dense_em, smoothing
from .recipe import Recipe
from .samples import Samples

AddUp = Callable[..., None]  # replaces tensors by their sums over all processes
_CPU = torch.device("cpu")
_PATIENCE, _GAIN = 3, 1e-3  # EM stops when that many passes together add less than this a token


def _alone(*tensors: torch.Tensor) -> None:
    """With one process, each tensor is its own sum."""


def step(
    hmm: AnyHmm, parts: list[Samples], recipe: Recipe, add_up: AddUp = _alone, device: torch.device = _CPU
) -> AnyHmm:
    """A sparse HMM is counted on `device`, and a dense one where it lies."""
    if isinstance(hmm, DenseHmm):
        dense = dense_em.expected_counts(hmm, parts)
        add_up(*dense)
        return dense_em.maximise(dense, recipe)
    sparse = counts.expected_counts(hmm, parts, device)
    add_up(*sparse)
    return smoothing.maximise(sparse, hmm.groups, hmm.backoff_to, recipe)


def log_likelihood(
    hmm: AnyHmm, parts: list[Samples], add_up: AddUp = _alone, device: torch.device = _CPU
) -> float:
    """A token's, on average."""
    if isinstance(hmm, DenseHmm):
        total = dense_em.log_likelihood(hmm, parts)
    else:
        total = counts.log_likelihood(hmm, parts, device)
    add_up(sums := torch.tensor([total.item(), sum(len(part.tokens) for part in parts)], dtype=torch.float64))
    return float(sums[0] / sums[1])


@dataclass
class Fitting:
    """All that a later pass needs of the earlier ones."""

    latest: AnyHmm
    best: AnyHmm
    curve: list[float] = field(default_factory=list)  # held-out log-likelihood after each pass

    def is_done(self, recipe: Recipe) -> bool:
        earlier = max(self.curve[:-_PATIENCE], default=-torch.inf)
        return len(self.curve) >= recipe.passes or max(self.curve, default=0) < earlier + _GAIN

    def advance(
        self,
        train: list[Samples],
        held_out: list[Samples],
        recipe: Recipe,
        add_up: AddUp = _alone,
        device: torch.device = _CPU,
    ) -> None:
        self.latest = step(self.latest, train, recipe, add_up, device)
        self.curve.append(log_likelihood(self.latest, held_out, add_up, device))
        if self.curve[-1] == max(self.curve):
            self.best = self.latest


Report = Callable[[Fitting], None]  # after each pass


def fit(
    start: AnyHmm,
    train: list[Samples],
    held_out: list[Samples],
    recipe: Recipe,
    report: Report = lambda _: None,
) -> Fitting:
    fitting = Fitting(start, start)
    while not fitting.is_done(recipe):
        fitting.advance(train, held_out, recipe)
        report(fitting)
    return fitting
