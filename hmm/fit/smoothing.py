"""The M step: a sparse HMM from its counts. Small transition counts go to a low-rank back-off."""

import numpy as np
from scipy.sparse import csr_array

from ..sparse.hmm import SparseHmm
from .counts import Counts
from .recipe import Recipe


def maximise(counts: Counts, groups: np.ndarray, backoff: np.ndarray, recipe: Recipe) -> SparseHmm:
    """`backoff` [R, H] is where the search for the new one begins. It uses `counts` up."""
    states = backoff.shape[1]
    for array in counts:
        np.maximum(array, 0, out=array)  # a correction may overshoot
    initial = counts.moves[:, states].sum(0)
    kept, rest = counts.moves[:, :states]
    large = np.flatnonzero(rest > recipe.drawn_discount)
    kept.flat[large] += rest.flat[large] - recipe.drawn_discount
    rest.flat[large] = recipe.drawn_discount

    places, discount = np.flatnonzero(kept > recipe.discount), np.float32(recipe.discount)
    values = kept.flat[places]
    if len(places) > recipe.max_direct:
        discount = np.partition(values, -recipe.max_direct - 1)[-recipe.max_direct - 1]
        places, values = places[values > discount], values[values > discount]
    entries = np.divmod(places.astype(np.int32), states)
    direct = csr_array((values - discount, entries), shape=(states, states))
    rest += np.minimum(kept, discount, out=kept)

    sources, backoff = _factorise(rest, backoff, recipe.prior)
    sources *= 1 + recipe.prior / sources.sum(1, keepdims=True)
    totals = direct.sum(1) + sources.sum(1)
    direct.data /= np.repeat(totals, np.diff(direct.indptr))
    initial += min(recipe.prior, 1) * sources.sum(0) @ backoff / sources.sum()
    emissions = _emissions(counts.emitted, groups, recipe)
    return SparseHmm(initial / initial.sum(), groups, emissions, direct, sources / totals[:, None], backoff)


def _factorise(counts: np.ndarray, targets: np.ndarray, prior: float) -> tuple[np.ndarray, np.ndarray]:
    """Counts [H, H] as weights [H, R] of R distributions [R, H]: a few EM steps from the last pass's."""
    sources, ratio = np.ones((len(counts), len(targets)), np.float32), np.empty_like(counts)
    for _ in range(4):
        np.divide(counts, np.matmul(sources, targets, out=ratio), out=ratio)
        sources, targets = sources * (ratio @ targets.T), targets * (sources.T @ ratio)
        sources += prior / 200
        targets += prior / 2000
        targets /= targets.sum(1, keepdims=True)
    return sources, targets


def _emissions(counts: np.ndarray, groups: np.ndarray, recipe: Recipe) -> np.ndarray:
    seen, usual = counts.sum(1, keepdims=True), by_group(counts + 1e-3, groups)
    shares = (counts + recipe.shrinkage * usual / usual.sum(1, keepdims=True)) / (seen + recipe.shrinkage)
    smoothed = (seen + recipe.floor) * shares
    return (smoothed / by_group(smoothed, groups)).astype(np.float32)


def by_group(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """[V, K]: for each token, the sum of `values` [V, K] over its group."""
    return np.stack([np.bincount(groups, column) for column in values.T], axis=1)[groups]
