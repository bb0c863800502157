"""Gradient descent that any number of processes share, and that resumes from its checkpoint."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from ..utils.progress import Progress
from .checkpoint import Checkpoint
from .cluster import Cluster
from .divergence import require_finite

# Given the first step's number, yields after each step's `backward`: this process's share of each loss.
Gradients = Callable[[int], Iterator[dict[str, torch.Tensor]]]
LAST_STAGE = "training"
_RECENT = 50  # steps


@dataclass(frozen=True)
class Schedule:
    """A run ends at `steps` or at `minutes`, whichever comes first. It has one of them at least."""

    learning_rate: float
    steps: int | None
    minutes: float | None = None

    def share(self, step: int, seconds: float) -> float:
        return max(step / (self.steps or math.inf), seconds / 60 / (self.minutes or math.inf))

    def rate(self, share: float) -> float:
        """Up for the first twentieth, then down to 0."""
        warm = self.steps // 20 / self.steps if self.steps else 0.05
        return self.learning_rate * (share / warm if share < warm else (1 - share) / (1 - warm))


def descend(
    network: torch.nn.Module,
    gradients: Gradients,
    schedule: Schedule,
    checkpoint: Checkpoint,
    cluster: Cluster,
    progress: Progress,
    stage: str = LAST_STAGE,
) -> dict[str, float]:
    """Returns the steps taken, and each loss's mean over the last of them.

    A `stage` before the last saves its result, which a resumed run then only loads.
    """
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, fused=True)
    history: list[dict[str, float]] = []
    if saved := cluster.agree(checkpoint.load() if cluster.leads else {}):
        for weight, values in zip(weights, saved["weights"], strict=True):
            weight.data.copy_(values)
        optimizer.load_state_dict(saved["optimizer"])
        history = saved["history"]
    began, steps = time.monotonic() - saved.get("seconds", 0), gradients(len(history))
    share = schedule.share(len(history), saved.get("seconds", 0))
    del saved
    while share < 1:
        losses = {name: loss.detach() for name, loss in next(steps).items()}
        for weight in weights:
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
        cluster.add_up(*losses.values(), *(weight.grad for weight in weights if weight.grad is not None))
        norm = torch.nn.utils.clip_grad_norm_(weights, 1.0)
        require_finite(len(history) + 1, **losses, gradient=norm)
        optimizer.param_groups[0]["lr"] = schedule.rate(share)
        optimizer.step()
        optimizer.zero_grad()
        history.append({name: loss.item() for name, loss in losses.items()})
        seconds = time.monotonic() - began
        share = cluster.agree(schedule.share(len(history), seconds))
        note = ", ".join(f"{name.replace('_', ' ')} {mean:.3f}" for name, mean in _recent(history).items())
        expected = max(round(len(history) / share), len(history) + (share < 1))
        progress(stage, len(history), expected, note, **history[-1])
        if cluster.leads and (checkpoint.due or (share >= 1 and stage != LAST_STAGE)):
            state = {"optimizer": optimizer.state_dict(), "history": history, "seconds": seconds}
            checkpoint.save(state | {"weights": [weight.data for weight in weights]})
    return {f"final_{name}": mean for name, mean in _recent(history).items()} | {"steps": len(history)}


def _recent(history: list[dict[str, float]]) -> dict[str, float]:
    last = history[-_RECENT:]
    return {name: sum(losses[name] for losses in last) / len(last) for name in last[0]}
