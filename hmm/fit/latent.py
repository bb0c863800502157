"""Where EM starts: give each position of some texts a hidden state, and count.

Latent variable distillation (Liu, Zhang and Van den Broeck, 2023) takes those states from clusters of the
language model's own. Texts that come without its hidden states get random ones.
"""

import numpy as np
import torch

from ..dense import DenseHmm
from ..sparse.hmm import SparseHmm
from . import dense_em, smoothing
from .clusters import k_means
from .counts import Counts
from .recipe import Recipe
from .samples import Samples


def sparse_start(samples: Samples, groups: np.ndarray, size: int, seed: int, recipe: Recipe) -> SparseHmm:
    """A token fixes its group. The model's hidden state after reading it picks among the group's states."""
    rng, states = np.random.default_rng(seed), (int(groups.max()) + 1) * size
    group_of, within = groups[samples.tokens], rng.integers(size, size=len(samples.tokens))
    if samples.hidden.size and size > 1:
        points, generator = _standardised(samples.hidden), torch.Generator().manual_seed(seed)
        followed = np.flatnonzero(~samples.firsts) - 1
        followed = followed[np.argsort(group_of[followed], kind="stable")]
        for places in np.split(followed, np.flatnonzero(np.diff(group_of[followed])) + 1):
            if len(places) >= size:
                within[places] = _clusters(points[places + 1], size, generator).numpy()

    labels, counts = group_of * size + within, Counts.zeros(states, len(groups), size, torch.device("cpu"))
    np.add.at(counts.moves[1].numpy(), (np.where(samples.firsts, states, np.roll(labels, 1)), labels), 1)
    np.add.at(counts.emitted.numpy(), (samples.tokens, within), 1)
    backoff = rng.random((recipe.rank, states), np.float32) + np.float32(0.5)
    return smoothing.maximise(counts, groups, backoff, recipe)


def dense_start(
    samples: Samples, states: int, tokens: int, seed: int, recipe: Recipe, device: torch.device
) -> DenseHmm:
    """A position's state is the cluster of the model's hidden state that predicted its token."""
    generator = torch.Generator().manual_seed(seed)
    if samples.hidden.size and len(samples.tokens) >= states:
        labels = _clusters(_standardised(samples.hidden).to(device), states, generator)
    else:
        labels = torch.randint(states, (len(samples.tokens),), generator=generator).to(device)
    firsts, written = (torch.from_numpy(array).to(device) for array in (samples.firsts, samples.tokens))
    counts, one = dense_em.DenseCounts.zeros(states, tokens, device), torch.ones((), device=device)
    counts.initial.index_put_((labels[firsts],), one, accumulate=True)
    counts.moves.index_put_((labels.roll(1)[~firsts], labels[~firsts]), one, accumulate=True)
    counts.emitted.index_put_((written.long(), labels), one, accumulate=True)
    return dense_em.maximise(counts, recipe)


def _standardised(hidden: np.ndarray) -> torch.Tensor:
    points = torch.from_numpy(hidden).float()
    return points / points.std(0, correction=0).clamp(min=1e-6)


def _clusters(points: torch.Tensor, count: int, generator: torch.Generator) -> torch.Tensor:
    directions = torch.nn.functional.normalize(points - points.mean(0))
    return k_means(directions, directions.new_ones(len(points)), count, generator)
