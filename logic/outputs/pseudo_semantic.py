"""The pseudo-semantic loss: −log Σ_{y ⊨ α} Π_i p(y_i | ỹ₋ᵢ), around a sample ỹ.

Under an autoregressive model a constraint's probability is intractable. Near ỹ the model is replaced by
a product of one distribution for each position, under which it is not.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ...errors import InvalidRequest

PAD = -1  # in `candidates`, where a position has fewer than K

# Sequences [B, N, T] → log p [B, N] of each as a whole. All N of a row share that row's input or prompt.
LogLikelihood = Callable[[Tensor], Tensor]
# (log-probabilities [B, T, K], candidates [B, T, K]) → log p(α) [B], with independent positions.
LogProbability = Callable[[Tensor, Tensor], Tensor]


def pseudo_semantic_loss(
    log_likelihood: LogLikelihood, samples: Tensor, constraint: LogProbability, candidates: Tensor | int
) -> Tensor:
    """[B], for `samples` [B, T]. It is infinite where no choice of candidates meets the constraint.

    `candidates` [B, T, K] are the values that each position may take. A number K means all of 0 … K − 1.
    """
    candidates = _spelled_out(candidates, samples)
    return -constraint(local_distribution(log_likelihood, samples, candidates), candidates)


def local_distribution(log_likelihood: LogLikelihood, samples: Tensor, candidates: Tensor | int) -> Tensor:
    """[B, T, K]: log p(y_i = candidate | ỹ₋ᵢ), normalised over each position's candidates.

    A change at i also changes how likely the rest is, so each neighbour of ỹ is scored as a whole.
    """
    candidates = _spelled_out(candidates, samples)
    _check(samples, candidates)
    rows, length, width = candidates.shape
    changed = torch.eye(length, dtype=torch.bool, device=samples.device)[:, None]  # [T, 1, T]
    values = torch.where(candidates == PAD, samples[..., None], candidates)
    neighbours = torch.where(changed, values[..., None], samples[:, None, None])  # [B, T, K, T]
    scores = log_likelihood(neighbours.flatten(1, 2))
    if scores.shape != (rows, length * width):
        wanted = f"one number for each sequence, {[rows, length * width]}, not {list(scores.shape)}"
        raise InvalidRequest(f"must give {wanted}", "log_likelihood")
    return scores.reshape(candidates.shape).masked_fill(candidates == PAD, -torch.inf).log_softmax(-1)


def _spelled_out(candidates: Tensor | int, samples: Tensor) -> Tensor:
    if isinstance(candidates, Tensor):
        return candidates
    return torch.arange(candidates, device=samples.device).expand(*samples.shape, -1)


def _check(samples: Tensor, candidates: Tensor) -> None:
    if samples.ndim != 2 or candidates.shape[:-1] != samples.shape:
        shapes = f"{list(samples.shape)} and {list(candidates.shape)}"
        raise InvalidRequest(f"samples must be [B, T] and candidates [B, T, K], not {shapes}", "candidates")
    if not (candidates == samples[..., None]).any(-1).all():
        raise InvalidRequest("must hold the sampled value at every position", "candidates")
    ordered = candidates.sort(-1).values
    if ((ordered[..., 1:] == ordered[..., :-1]) & (ordered[..., 1:] != PAD)).any():
        raise InvalidRequest(f"a position holds one value twice; fill spare places with {PAD}", "candidates")
