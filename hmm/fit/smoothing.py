"""The M step: a sparse HMM from its counts. Small transition counts go to a low-rank back-off."""

import numpy as np
import torch
from scipy.sparse import csr_array

from ..sparse.hmm import SparseHmm
from .counts import Counts
from .recipe import Recipe


def maximise(counts: Counts, groups: np.ndarray, backoff: np.ndarray, recipe: Recipe) -> SparseHmm:
    """`backoff` [R, H] is where the search for the new one begins. It uses `counts` up.

    The [H, H] counts stay on their device. Only what is as small as the new parameters goes to the host.
    """
    states = backoff.shape[1]
    moves, emitted = (array.clamp_(min=0) for array in counts)  # a correction may overshoot
    kept, rest = moves[:, :states]
    kept += (rest - recipe.drawn_discount).clamp_(min=0)
    rest.clamp_(max=recipe.drawn_discount)

    places, discount = (kept > recipe.discount).nonzero().T, kept.new_full((), recipe.discount)
    values = kept[places[0], places[1]]
    if len(values) > recipe.max_direct:
        discount = values.kthvalue(len(values) - recipe.max_direct).values
        chosen = (values > discount).nonzero()[:, 0]
        places, values = places[:, chosen], values[chosen]
    rest += kept.clamp_(max=discount)
    factors = _factorise(rest, torch.as_tensor(backoff, device=rest.device), recipe.prior)
    small = places.int(), values - discount, *factors, moves[:, states].sum(0), emitted
    entries, remaining, sources, backoff, initial, seen = (tensor.cpu().numpy() for tensor in small)

    direct = csr_array((remaining, tuple(entries)), shape=(states, states))
    sources *= 1 + recipe.prior / sources.sum(1, keepdims=True)
    totals = direct.sum(1) + sources.sum(1)
    direct.data /= np.repeat(totals, np.diff(direct.indptr))
    initial += min(recipe.prior, 1) * sources.sum(0) @ backoff / sources.sum()
    emissions = _emissions(seen.astype(float), groups, recipe)
    return SparseHmm(initial / initial.sum(), groups, emissions, direct, sources / totals[:, None], backoff)


def _factorise(
    counts: torch.Tensor, targets: torch.Tensor, prior: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Counts [H, H] as weights [H, R] of R distributions [R, H]: a few EM steps from the last pass's."""
    sources, ratio = counts.new_ones(len(counts), len(targets)), torch.empty_like(counts)
    for _ in range(4):
        torch.div(counts, torch.matmul(sources, targets, out=ratio), out=ratio)
        sources, targets = sources * (ratio @ targets.T), targets * (sources.T @ ratio)
        sources += prior / 200
        targets += prior / 2000
        targets /= targets.sum(1, keepdim=True)
    return sources, targets


def _emissions(counts: np.ndarray, groups: np.ndarray, recipe: Recipe) -> np.ndarray:
    seen, usual = counts.sum(1, keepdims=True), by_group(counts + 1e-3, groups)
    shares = (counts + recipe.shrinkage * usual / usual.sum(1, keepdims=True)) / (seen + recipe.shrinkage)
    smoothed = (seen + recipe.floor) * shares
    return (smoothed / by_group(smoothed, groups)).astype(np.float32)


def by_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """[V, K]: for each token, the sum of `values` [V, K] over its group."""
    return np.stack([np.bincount(groups, column) for column in values.T], axis=1)[groups]
