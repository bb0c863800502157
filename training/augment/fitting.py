"""One training run: Adam, a running mean of the weights, and the best epoch on held-out examples."""

import copy
import math
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ..divergence import require_finite
from .base import Row
from .model import TaskModel, batches

State = dict[str, Any]  # step, seconds, held_out and best; while it runs, weights, mean and optimiser too
AfterStep = Callable[[int, dict[str, float], Callable[[], State]], None]
_RECENT = 8  # the mean is over about the last eighth of the steps so far


@dataclass(frozen=True)
class Plan:
    steps: int
    seconds: float | None  # stop sooner, after so long
    batch_size: int
    learning_rate: float
    seed: int


def fit(
    model: TaskModel, train: list[Row], held_out: list[Row], plan: Plan, state: State, after_step: AfterStep
) -> State:
    """Goes on from `state`. `after_step` gets the step, its metrics, and a way to get the state."""
    network, epoch = model.network, math.ceil(len(train) / plan.batch_size)
    optimiser = torch.optim.Adam(network.parameters(), plan.learning_rate, fused=True)
    if state:
        network.load_state_dict(state["weights"])
        optimiser.load_state_dict(state["optimiser"])
    state = {"step": 0, "seconds": 0.0, "held_out": -1.0, "best": None} | state
    weights = network.state_dict()
    mean = state.setdefault("mean", copy.deepcopy(weights))
    started, order, done = time.monotonic() - state["seconds"], [], state.get("done", False)

    def whole() -> State:
        return state | {"weights": weights, "optimiser": optimiser.state_dict(), "done": done}

    while not done:
        passes, place = divmod(state["step"], epoch)
        if not place or not order:
            order = batches(train, plan.batch_size, random.Random(f"{plan.seed} {passes}"))
        torch.manual_seed(plan.seed * 10**8 + state["step"])  # so a resumed run has the same dropout
        network.train()
        loss = network.loss(model.scores(order[place]), order[place])
        optimiser.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        require_finite(state["step"] + 1, "a lower one, or a lower ρ", loss=loss, gradient=norm)
        optimiser.step()
        for name, weight in weights.items():
            mean[name] = mean[name].to(weight.device).lerp_(weight, _RECENT / (state["step"] + _RECENT))
        state |= {"step": state["step"] + 1, "seconds": time.monotonic() - started}
        done = state["step"] >= plan.steps or state["seconds"] >= (plan.seconds or math.inf)
        metrics = {"loss": loss.item()}
        if done or place == epoch - 1:
            latest = copy.deepcopy(weights)
            network.load_state_dict(mean)
            metrics["held_out"] = model.score(held_out)
            network.load_state_dict(latest)
            if metrics["held_out"] >= state["held_out"]:  # a few examples are all right too soon
                state |= {"held_out": metrics["held_out"], "best": copy.deepcopy(mean)}
        after_step(state["step"], metrics, whole)
    network.load_state_dict(state["best"])
    return {name: state[name] for name in ("step", "held_out", "best")}
