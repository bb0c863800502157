"""Makes a sparse HMM from a dense one, by distilling it: its samples cost microseconds a token."""

from collections.abc import Callable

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

_LENGTH, _FEATURES = 64, 32


def sparsify(
    dense: DenseHmm,
    vocabulary: Vocabulary,
    groups: int,
    size: int,
    tokens: int,
    seed: int,
    report: Callable[[Fitting], None] = lambda fitting: None,
) -> Fitting:
    """Tokens are grouped by the states that emit them, and a state is described by where it leads."""
    rng, recipe = np.random.default_rng(seed), Recipe(rank=min(Recipe.rank, groups * size))
    dense = DenseHmm.of(dense, torch.device("cpu"))
    leads = dense.transitions.sqrt() @ torch.from_numpy(
        rng.standard_normal((dense.states, _FEATURES), np.float32)
    )
    held_out, train = _sample(dense, vocabulary.end_tokens, leads.half().numpy(), tokens, rng).split(25)

    axes = torch.from_numpy(rng.standard_normal((dense.states, 192), np.float32))
    profiles = [torch.nn.functional.normalize(part.sqrt()) @ axes for part in dense.emissions.split(4096)]
    frequency = train.frequency(len(vocabulary)) + recipe.floor
    start = sparse_start(
        train, group_tokens(vocabulary, torch.cat(profiles), frequency, groups, seed), size, seed, recipe
    )
    fitting = Fitting(start, start)
    while not fitting.is_done(recipe):
        fitting.advance([train], [held_out], recipe)
        report(fitting)
    return fitting


def _sample(
    dense: DenseHmm, ends: list[int], leads: np.ndarray, tokens: int, rng: np.random.Generator
) -> Samples:
    moves = np.vstack([dense.transitions.numpy(), dense.initial]).cumsum(1, dtype=np.float64)
    paths = _walk(moves, rng.random((max(tokens // _LENGTH, 50), _LENGTH)))  # [texts, length]
    written, order = np.empty(paths.size, np.int32), np.argsort(paths, axis=None, kind="stable")
    for state, places in enumerate(
        np.split(order, np.bincount(paths.ravel(), minlength=dense.states).cumsum()[:-1])
    ):
        cumulative = dense.emissions[:, state].numpy().cumsum(dtype=np.float64)
        written[places] = cumulative.searchsorted(rng.random(len(places)) * cumulative[-1])
    ended = np.isin(written, ends).reshape(paths.shape)
    kept = ended.cumsum(1) - ended == 0
    hidden = leads[np.roll(paths, 1, 1)[kept]]  # the state before a token is what predicted it
    none = hidden[:, :0]
    return Samples(
        written[kept.ravel()], kept.sum(1).astype(np.int32), none.astype(np.int32), none.copy(), hidden
    )


@njit(cache=True)
def _walk(moves: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """`moves` holds cumulative sums, and its last row is the start."""
    paths = np.empty(uniform.shape, np.int32)
    for text in range(len(paths)):
        for t in range(paths.shape[1]):
            row = moves[paths[text, t - 1] if t else len(moves) - 1]
            paths[text, t] = np.searchsorted(row, uniform[text, t] * row[-1])
    return paths
