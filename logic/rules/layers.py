"""The constrained layer: y = g(Wx + Σ ρ·d(z)), and its limit as ρ grows without bound."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .grounding import Grounding
from .neurons import Neuron
from .pushes import Push

_FAR = 1e4  # exp(−_FAR) is 0 in any precision, and _FAR is finite in any


def constrained(
    scores: Tensor, neuron: Neuron, pushes: Sequence[Push], grounding: Grounding, threshold: float
) -> Tensor:
    """The scores that the network goes on with."""
    soft, hard = list[Tensor](), list[Tensor]()
    for push in pushes:
        sign = 1 if push.upward else -1
        if math.isinf(push.rule.rho):
            hard.append(sign * grounding.distances(push, scores, threshold))
        elif push.rule.rho:
            soft.append(sign * push.rule.rho * grounding.distances(push, scores, None))
    if soft:
        scores = scores + torch.stack(soft).sum(0).to(scores.dtype)
    if hard:
        scores = _forced(scores, torch.stack(hard).sum(0), neuron, grounding.masks.get(pushes[0].target.name))
    return scores


def _forced(scores: Tensor, votes: Tensor, neuron: Neuron, mask: Tensor | None) -> Tensor:
    """`votes` counts the hard rules for each entry, less those against. Where they tie, the scores decide."""
    plain = scores.detach()
    real = plain > torch.finfo(plain.dtype).min / 2  # what the network itself has masked stays so
    real = real if mask is None else real & mask.to(real.device)
    if neuron.activation == "sigmoid":
        sign = votes.sign().to(plain.dtype)
        return scores + torch.where(real, sign * (_FAR + (-sign * plain).clamp_min(0)), 0)
    votes = votes.masked_fill(~real, -torch.inf)
    losing = real & (votes < votes.amax(neuron.dim, keepdim=True))
    best = plain.masked_fill(losing | ~real, -torch.inf).amax(neuron.dim, keepdim=True)
    return scores - torch.where(losing, _FAR + (plain - best).clamp_min(0), 0)
