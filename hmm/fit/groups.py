"""Sorts tokens into the groups that share hidden states."""

import numpy as np
import torch

from ...constraints.tokens.vocabulary import FAMILIES, Vocabulary
from .clusters import k_means

_DIMENSIONS = 192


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
    left = (np.flatnonzero((pools == pool) & (groups < 0)) for pool in np.unique(pools))
    members = [tokens for tokens in left if len(tokens)]

    # The square root stops a few frequent tokens from taking all the groups.
    weights = np.sqrt(frequency)
    sizes, claims = np.ones(len(members), int), np.array([weights[tokens].sum() for tokens in members])
    for _ in range(count - len(alone) - len(members)):
        sizes[np.argmax(np.where(sizes < [len(tokens) for tokens in members], claims / sizes, -1))] += 1
    points, rng = _directions(embeddings), torch.Generator().manual_seed(seed)
    for tokens, size, first in zip(members, sizes, len(alone) + np.cumsum(sizes) - sizes, strict=True):
        clusters = k_means(points[tokens], torch.from_numpy(weights[tokens]).float(), int(size), rng)
        groups[tokens] = first + clusters.numpy()
    return groups


def _directions(embeddings: torch.Tensor) -> torch.Tensor:
    centred = embeddings.float().cpu() - embeddings.float().cpu().mean(0)
    axes = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -_DIMENSIONS:]
    return torch.nn.functional.normalize(centred @ axes)
