"""Sorts tokens into the groups that share hidden states."""

import numpy as np
import torch

from ..constraints.tokens.vocabulary import FAMILIES, Vocabulary

_DIMENSIONS = 192
_ROUNDS = 12


def group_tokens(
    vocabulary: Vocabulary, embeddings: torch.Tensor, frequency: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """[V] groups below `count`: half hold one common token each, the rest are clusters of `embeddings`.

    No group mixes families, and tokens that split a character stay together. Both keep lookahead cheap.
    """
    pools = vocabulary.families + FAMILIES * vocabulary.partial
    if count < 4 * len(np.unique(pools)):
        pools = np.zeros_like(pools)
    alone = np.argsort(-frequency, kind="stable")[: count // 2]
    groups = np.full(len(vocabulary), -1, np.int32)
    groups[alone] = np.arange(len(alone))
    members = [
        tokens for pool in np.unique(pools) if len(tokens := np.flatnonzero((pools == pool) & (groups < 0)))
    ]

    # The square root stops a few frequent tokens from taking all the groups.
    weights = np.sqrt(frequency)
    sizes, claims = np.ones(len(members), int), np.array([weights[tokens].sum() for tokens in members])
    for _ in range(count - len(alone) - len(members)):
        sizes[np.argmax(np.where(sizes < [len(tokens) for tokens in members], claims / sizes, -1))] += 1
    points, rng = _directions(embeddings), torch.Generator().manual_seed(seed)
    for tokens, size, first in zip(members, sizes, len(alone) + np.cumsum(sizes) - sizes, strict=True):
        groups[tokens] = first + _k_means(
            points[tokens], torch.from_numpy(weights[tokens]).float(), int(size), rng
        )
    return groups


def _directions(embeddings: torch.Tensor) -> torch.Tensor:
    centred = embeddings.float().cpu() - embeddings.float().cpu().mean(0)
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -_DIMENSIONS:]
    return torch.nn.functional.normalize(centred @ axes)


def _k_means(points: torch.Tensor, weights: torch.Tensor, count: int, rng: torch.Generator) -> np.ndarray:
    """Weighted, on the sphere. No cluster is left empty."""
    seeds = torch.multinomial(weights, count, generator=rng)
    centres, nearest = points[seeds], torch.zeros(len(points), dtype=torch.long)
    for _ in range(_ROUNDS):
        nearest = torch.cat([(chunk @ centres.T).argmax(1) for chunk in points.split(4096)])
        while len(empty := (torch.bincount(nearest, minlength=count) == 0).nonzero()[:, 0]):
            nearest[seeds[empty]] = empty
        sums = torch.zeros_like(centres).index_add_(0, nearest, points * weights[:, None])
        centres = torch.nn.functional.normalize(sums)
    return nearest.numpy()
