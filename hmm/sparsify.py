"""Makes a sparse HMM from a dense one, by distilling it: its samples cost microseconds a token."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from numba import njit

from ..constraints.tokens.vocabulary import Vocabulary
from .dense import DenseHmm
from .em import Fitting
from .groups import group_tokens
from .latent import sparse_start
from .recipe import Recipe
from .samples import Samples
from .smoothing import by_group
from .sparse import SparseHmm

_LENGTH, _FEATURES, _PROFILE = 64, 32, 192


def sparsify(
    dense: DenseHmm,
    vocabulary: Vocabulary,
    count: int,
    size: int,
    tokens: int,
    seed: int,
    report: Callable[[Fitting], None] = lambda fitting: None,
) -> Fitting:
    """`count` groups of `size` states. Tokens are grouped by the dense states that emit them."""
    rng, recipe = np.random.default_rng(seed), Recipe(rank=min(Recipe.rank, count * size))
    dense = DenseHmm.of(dense, torch.device("cpu"))
    samples, frequency = _sample(dense, vocabulary.end_tokens, tokens, rng)
    held_out, train = samples.split(25)
    axes = torch.from_numpy(rng.standard_normal((dense.states, _PROFILE), np.float32))
    profiles = [torch.nn.functional.normalize(part.sqrt()) @ axes for part in dense.emissions.split(4096)]
    groups = group_tokens(vocabulary, torch.cat(profiles), frequency + recipe.floor, count, seed)
    start = sparse_start(train, groups, size, seed, recipe)
    fitting = Fitting(start, start)
    while not fitting.is_done(recipe):
        fitting.advance([train], [held_out], recipe)
        report(fitting)

    # A rare token's count is mostly chance, and its expectation is known.
    assert isinstance(fitting.best, SparseHmm)
    ratios = (frequency + 1e-6) / (train.frequency(len(vocabulary)) + recipe.floor)
    emissions = fitting.best.emissions * ratios[:, None]
    fitting.best = replace(
        fitting.best, emissions=(emissions / by_group(emissions, groups)).astype(np.float32)
    )
    return fitting


def _sample(
    dense: DenseHmm, ends: list[int], tokens: int, rng: np.random.Generator
) -> tuple[Samples, np.ndarray]:
    """Texts, and each token's expected count [V] given their hidden states."""
    moves = np.vstack([dense.transitions.numpy(), dense.initial]).cumsum(1, dtype=np.float64)
    paths = _walk(moves, rng.random((max(tokens // _LENGTH, 50), _LENGTH)))  # [texts, length]
    written, order = np.empty(paths.size, np.int32), np.argsort(paths, axis=None, kind="stable")
    cuts = np.bincount(paths.ravel(), minlength=dense.states).cumsum()[:-1]
    for state, places in enumerate(np.split(order, cuts)):
        cumulative = dense.emissions[:, state].numpy().cumsum(dtype=np.float64)
        written[places] = cumulative.searchsorted(rng.random(len(places)) * cumulative[-1])
    ended = np.isin(written, ends).reshape(paths.shape)
    kept = ended.cumsum(1) - ended == 0

    # The state before a token is what predicted it, and a state is described by where it leads.
    leads = dense.transitions.sqrt().numpy() @ rng.standard_normal((dense.states, _FEATURES), np.float32)
    hidden = leads.astype(np.float16)[np.roll(paths, 1, 1)[kept]]
    none, lengths = hidden[:, :0].copy(), kept.sum(1).astype(np.int32)
    visits = np.bincount(paths[kept], minlength=dense.states).astype(np.float32)
    return Samples(
        written[kept.ravel()], lengths, none.astype(np.int32), none, hidden
    ), dense.emissions.numpy() @ visits


@njit(cache=True)
def _walk(moves: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """`moves` holds cumulative sums, and its last row is the start."""
    paths = np.empty(uniform.shape, np.int32)
    for text in range(len(paths)):
        for t in range(paths.shape[1]):
            row = moves[paths[text, t - 1] if t else len(moves) - 1]
            paths[text, t] = np.searchsorted(row, uniform[text, t] * row[-1])
    return paths
