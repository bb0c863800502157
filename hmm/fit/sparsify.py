"""Makes a sparse HMM from a dense one, by distilling it: its samples cost microseconds a token."""

from dataclasses import replace

import numpy as np
import torch

from ...constraints.tokens.vocabulary import Vocabulary
from ...cpu.jit import jit
from ..dense import DenseHmm
from ..sparse.hmm import SparseHmm
from .em import Fitting, Report, fit
from .groups import group_tokens
from .latent import sparse_start
from .recipe import Recipe
from .samples import Samples
from .smoothing import by_group

_LENGTH, _FEATURES, _PROFILE = 64, 32, 192


def sparsify(
    dense: DenseHmm,
    vocabulary: Vocabulary,
    count: int,
    size: int,
    tokens: int,
    seed: int,
    report: Report = lambda _: None,
) -> Fitting:
    """`count` groups of `size` states. Tokens are grouped by the dense states that emit them."""
    rng, recipe = np.random.default_rng(seed), Recipe(rank=min(Recipe.rank, count * size))
    dense = DenseHmm.of(dense, torch.device("cpu"))
    samples, frequency = _sample(dense, vocabulary, tokens, rng)
    held_out, train = samples.split(25)
    axes = torch.from_numpy(rng.standard_normal((dense.states, _PROFILE), np.float32))
    profiles = [torch.nn.functional.normalize(part.sqrt()) @ axes for part in dense.emissions.split(4096)]
    groups = group_tokens(vocabulary, torch.cat(profiles), frequency + recipe.floor, count, seed)
    fitting = fit(sparse_start(train, groups, size, seed, recipe), [train], [held_out], recipe, report)

    # A rare token's count is mostly chance, and its expectation is known.
    assert isinstance(fitting.best, SparseHmm)
    ratios = (frequency + 1e-6) / (train.frequency(len(vocabulary)) + recipe.floor)
    emissions = fitting.best.emissions * ratios[:, None]
    emissions = (emissions / by_group(emissions, groups)).astype(np.float32)
    fitting.best = replace(fitting.best, emissions=emissions)
    return fitting


def _sample(
    dense: DenseHmm, vocabulary: Vocabulary, tokens: int, rng: np.random.Generator
) -> tuple[Samples, np.ndarray]:
    """Texts, and each token's expected count [V] given their hidden states."""
    moves = np.vstack([dense.transitions.numpy(), dense.initial]).cumsum(1, dtype=np.float64)
    ending = dense.emissions[vocabulary.end_tokens].sum(0).numpy()
    path, ended, lengths = _walk(moves, ending, max(tokens, 50 * _LENGTH), rng)
    written = np.empty(len(path), np.int32)
    visits = np.bincount(path, minlength=dense.states)
    for state, places in enumerate(np.split(np.argsort(path, kind="stable"), visits.cumsum()[:-1])):
        chances = dense.emissions[:, state].numpy().copy()
        for last in (False, True):
            chosen = places[ended[places] == last]
            cumulative = (chances * (vocabulary.ending == last)).cumsum(dtype=float)
            written[chosen] = cumulative.searchsorted(rng.random(len(chosen)) * cumulative[-1])

    # The state before a token is what predicted it, and a state is described by where it leads.
    leads = dense.transitions.sqrt().numpy() @ rng.standard_normal((dense.states, _FEATURES), np.float32)
    hidden = leads.astype(np.float16)[np.roll(path, 1)]
    none = hidden[:, :0].copy()
    expected = dense.emissions.numpy() @ visits.astype(np.float32)
    return Samples(written, lengths, none.astype(np.int32), none, hidden), expected


@jit()
def _walk(
    moves: np.ndarray, ending: np.ndarray, tokens: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each position's state and whether it emits an end token, and the texts' lengths.

    `moves` holds cumulative sums, and its last row is the start.
    """
    path, ended, lengths = np.empty(tokens, np.int32), np.empty(tokens, np.bool_), np.zeros(tokens, np.int32)
    text = 0
    for at in range(tokens):
        if at and (ended[at - 1] or lengths[text] == _LENGTH):
            text += 1
        row = moves[path[at - 1] if lengths[text] else len(moves) - 1]
        path[at] = np.searchsorted(row, rng.random() * row[-1])
        ended[at] = rng.random() < ending[path[at]]
        lengths[text] += 1
    return path, ended, lengths[: text + 1].copy()
