"""Stops a run before a step that is not finite can reach the weights or a checkpoint."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..errors import InvalidRequest


def require_finite(step: int, advice: str = "a lower one", /, **values: torch.Tensor) -> None:
    """`values` are the step's losses and its gradient's norm, by name. `advice` is on the learning rate."""
    for name, value in values.items():
        if not value.isfinite():
            raise _diverged(step, f"the {name.replace('_', ' ')} is {value.item()}", advice)


@contextmanager
def finite_logits(step: int, advice: str) -> Iterator[None]:
    """A circuit refuses logits that hold NaN before there is a loss to test."""
    try:
        yield
    except InvalidRequest as error:
        if error.param not in ("logits", "mixture"):
            raise
        raise _diverged(step, "the logits are not finite", advice) from error


def _diverged(step: int, why: str, advice: str) -> InvalidRequest:
    return InvalidRequest(f"training diverged at step {step}: {why}; try {advice}", "learning_rate")
