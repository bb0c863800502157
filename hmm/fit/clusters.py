"""k-means in torch, so that it runs on a GPU too."""

import torch

_ROUNDS = 12


def k_means(points: torch.Tensor, weights: torch.Tensor, count: int, rng: torch.Generator) -> torch.Tensor:
    """[N] clusters of unit vectors [N, D], weighted. No cluster is left empty, so `count` is at most N."""
    seeds = torch.multinomial(weights.cpu(), count, generator=rng).to(points.device)
    centres, nearest = points[seeds], seeds
    for _ in range(_ROUNDS):
        nearest = torch.cat([(chunk @ centres.T).argmax(1) for chunk in points.split(4096)])
        while len(empty := (torch.bincount(nearest, minlength=count) == 0).nonzero()[:, 0]):
            nearest[seeds[empty]] = empty
        sums = torch.zeros_like(centres).index_add_(0, nearest, points * weights[:, None])
        centres = torch.nn.functional.normalize(sums)
    return nearest
