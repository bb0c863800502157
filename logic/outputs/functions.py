"""A Python function as a constraint: asked about every output if they are few, and else about samples."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import InvalidRequest
from .first_order import final
from .gates import Limits
from .space import Space

Check = Callable[[Tensor], object]  # one example's outputs, as integers → whether they are valid
MOST_ENUMERATED = 2**16


def enumerable(space: Space) -> bool:
    return space.values ** min(space.count, 17) <= MOST_ENUMERATED


def truth_table(check: Check, space: Space, limits: Limits) -> list[bool]:
    truths = []
    for row in torch.tensor(list(product(range(space.values), repeat=space.count))):
        if limits.left < 0:
            raise limits.passed("seconds")
        truths.append(_asked(check, row, space))
    return truths


def verdicts(check: Check, outputs: Tensor, space: Space) -> Tensor:
    """[B, N] → [B]. Equal rows are asked about once."""
    rows, places = np.unique(outputs.cpu().numpy(), axis=0, return_inverse=True)
    valid = np.array([_asked(check, row, space) for row in torch.from_numpy(rows)], bool)
    return torch.from_numpy(valid[places.ravel()]).to(outputs.device)


def estimated(check: Check, table: Tensor, space: Space, samples: int) -> Tensor:
    """[B, N, K] → [B]: the log of the share of valid samples, or of half a sample if there is none.

    ∇ log p(α) is the mean of ∇ log p(y) over valid samples. Its mean over all samples has the expectation 0,
    and taking that away removes noise.
    """
    drawn = torch.multinomial(table.detach().exp().flatten(0, 1), samples, replacement=True)
    drawn = drawn.view(len(table), space.count, samples)
    valid = verdicts(check, drawn.mT.flatten(0, 1), space).view(len(table), samples).to(table.dtype)
    hits = valid.sum(1, keepdim=True)
    weights = torch.where(hits > 0, valid / hits.clamp_min(1) - 1 / samples, 0)
    slope = torch.zeros_like(table).scatter_add_(2, drawn, weights[:, None].expand_as(drawn))
    return _Estimate.apply(table, (hits[:, 0].clamp_min(0.5) / samples).log(), slope)


class _Estimate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, value: Tensor, slope: Tensor) -> Tensor:
        ctx.save_for_backward(table, slope)
        return value.clone()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        table, slope = ctx.saved_tensors
        return final(slope * gradients[0][:, None, None], table), None, None


def _asked(check: Check, row: Tensor, space: Space) -> bool:
    answer = check(row.view(space.outputs))
    if isinstance(answer, Tensor | np.ndarray | np.generic) and math.prod(answer.shape) == 1:
        answer = answer.item()
    if not isinstance(answer, int) or answer not in (0, 1):
        raise InvalidRequest(f"the function must return True or False, not {answer!r:.60}", "condition")
    return bool(answer)
