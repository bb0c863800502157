"""Fits a sparse HMM to samples by EM, with smoothing in the M step."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from .counts import expected_counts
from .samples import Samples
from .sparse import SparseHmm


@dataclass(frozen=True)
class Recipe:
    passes: int = 50  # at most; held-out likelihood stops them sooner
    soft_share: float = 0.95  # see `expected_counts`
    discount: float = 0.02  # taken from each transition's count and given to the back-off
    drawn_discount: float = 1.0  # taken first from the part that drawn tokens gave
    prior: float = 4.0  # counts added to each state's back-off
    rank: int = 32  # of the back-off
    max_direct: int = 400_000  # transitions kept; the discount rises to meet it
    shrinkage: float = 10.0  # counts by which a token leans to its group's usual states
    floor: float = 0.2  # added to each token's count, so that none is impossible


def token_frequency(samples: Samples, size: int, floor: float = Recipe.floor) -> np.ndarray:
    """[V]: expected counts, from the soft targets and the drawn tokens that lie outside them."""
    in_tail = (samples.top_tokens != samples.tokens[:, None]).all(1)
    counts = np.bincount(samples.tokens[in_tail], minlength=size) + float(floor)
    for rank in range(samples.top_tokens.shape[1]):
        counts += np.bincount(samples.top_tokens[:, rank], samples.top_probs[:, rank], size)
    return counts


def fit(
    train: Samples,
    held_out: Samples,
    groups: np.ndarray,
    group_size: int,
    seed: int,
    recipe: Recipe = Recipe(),
    report: Callable[[int, float], None] = lambda passes, likelihood: None,
) -> tuple[SparseHmm, float]:
    """The HMM of the best pass, and its held-out log-likelihood a token."""
    rng = np.random.default_rng(seed)
    count = int(groups.max()) + 1
    states = count * group_size
    frequency = token_frequency(train, len(groups), recipe.floor)
    # Noise in the first transitions is what sets a group's states apart.
    blocks = rng.random((count + 1, count, group_size, group_size), np.float32) + np.float32(0.1)
    emissions = np.repeat(
        (frequency / np.bincount(groups, frequency)[groups])[:, None], group_size, 1
    ).astype("f4")
    backoff = rng.random((recipe.rank, states), np.float32) + np.float32(0.5)
    train_arrays, held_out_arrays = _arrays(train), _arrays(held_out)
    best: tuple[SparseHmm, float] | None = None
    stale = 0
    for passes in range(1, recipe.passes + 1):
        block_counts, emission_counts, _ = _expect(train_arrays, groups, blocks, emissions, recipe.soft_share)
        hmm = _maximise(block_counts, emission_counts, groups, backoff, recipe)
        emissions, backoff = hmm.emissions, hmm.backoff_to
        blocks[:-1], blocks[-1] = hmm.blocks.transpose(1, 0, 3, 2), hmm.initial.reshape(count, 1, group_size)
        likelihood = _expect(held_out_arrays, groups, blocks, emissions, 1.0)[2]
        report(passes, likelihood)
        stale = 0 if best is None or likelihood > best[1] + 1e-4 else stale + 1
        if best is None or likelihood > best[1]:
            best = hmm, likelihood
        if stale == 4:
            break
    if best is None or not math.isfinite(best[1]):
        raise ValueError("EM needs at least one pass, and samples to learn from")
    return best


def _arrays(samples: Samples) -> tuple[np.ndarray, ...]:
    return samples.tokens, samples.lengths, samples.top_tokens, samples.top_probs.astype(np.float32)


def _expect(
    arrays: tuple[np.ndarray, ...],
    groups: np.ndarray,
    blocks: np.ndarray,
    emissions: np.ndarray,
    soft_share: float,
) -> tuple[np.ndarray, np.ndarray, float]:
    tokens, lengths, top_tokens, top_probs = arrays
    block_counts, emission_counts = np.zeros((2, *blocks.shape), np.float32), np.zeros(emissions.shape)
    soft_share, width = soft_share if top_tokens.size else 0.0, (0,) * emissions.shape[1]
    _, likelihood = expected_counts(
        tokens,
        lengths,
        top_tokens,
        top_probs,
        groups,
        blocks,
        emissions,
        soft_share,
        block_counts,
        emission_counts,
        width,
    )
    return block_counts, emission_counts, likelihood / len(tokens)


def _maximise(
    block_counts: np.ndarray,
    emission_counts: np.ndarray,
    groups: np.ndarray,
    backoff: np.ndarray,
    recipe: Recipe,
) -> SparseHmm:
    states = backoff.shape[1]
    soft, drawn = block_counts[:, :-1].transpose(0, 1, 3, 2, 4).reshape(2, states, states)
    kept = soft + np.maximum(drawn - np.float32(recipe.drawn_discount), 0)
    large = kept[kept > recipe.discount]
    discount = recipe.discount if len(large) <= recipe.max_direct else np.sort(large)[-recipe.max_direct - 1]
    kept = np.maximum(kept - np.float32(discount), 0)
    direct = csr_array(kept)
    sources, backoff = _factorise(np.maximum(soft + drawn - kept, 0), backoff)
    sources *= 1 + recipe.prior / sources.sum(1, keepdims=True)
    totals = direct.sum(1) + sources.sum(1)
    direct.data /= np.repeat(totals, np.diff(direct.indptr))
    initial = block_counts[:, -1, :, 0].sum(0).ravel() + sources.sum(0) @ backoff / sources.sum()
    emissions = _emissions(emission_counts, groups, recipe)
    return SparseHmm(initial / initial.sum(), groups, emissions, direct, sources / totals[:, None], backoff)


def _factorise(counts: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Counts [H, H] as weights [H, R] of R distributions [R, H]: a few EM steps from the last pass's."""
    sources = np.ones((len(counts), len(targets)), np.float32)
    for _ in range(4):
        ratio = sources @ targets
        np.divide(counts, ratio, out=ratio)
        sources, targets = sources * (ratio @ targets.T) + 0.02, targets * (sources.T @ ratio) + 0.002
        targets /= targets.sum(1, keepdims=True)
    return sources, targets


def _emissions(counts: np.ndarray, groups: np.ndarray, recipe: Recipe) -> np.ndarray:
    def by_group(values: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(groups, column) for column in values.T], axis=1)[groups]

    seen, usual = counts.sum(1, keepdims=True), by_group(counts + 1e-3)
    shares = (counts + recipe.shrinkage * usual / usual.sum(1, keepdims=True)) / (seen + recipe.shrinkage)
    smoothed = (seen + recipe.floor) * shares
    return (smoothed / by_group(smoothed)).astype(np.float32)
