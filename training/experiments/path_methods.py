"""The four ways to predict a path, on any network that gives a logit for each output."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...logic import PAD, OutputConstraint, ValidOutputs, semantic_loss
from .problem import Examples, Method

METHODS = ("independent", "semantic_loss", "spl", "overparameterised_spl")
COMPONENTS = 4


def path_method(name: str, network: Callable[[int], nn.Module], constraint: OutputConstraint) -> Method:
    """`network(M)` maps inputs to logits [B, M, *shape], and to those of the M components' weights."""
    if name in ("independent", "semantic_loss"):
        return _Independent(network(1), constraint if name == "semantic_loss" else None)
    return _Layered(network(1 if name == "spl" else COMPONENTS), constraint)


class _Independent(Method):
    def __init__(self, network: nn.Module, constraint: OutputConstraint | None) -> None:
        super().__init__()
        self.network, self._constraint = network, constraint

    def forward(self, inputs: Tensor) -> Tensor:
        return self.network(inputs)[0][:, 0]

    def loss(self, batch: Examples) -> Tensor:
        losses = nn.BCEWithLogitsLoss(reduction="none")(self(batch.inputs), batch.targets.float())
        return (losses * (batch.given == PAD)).flatten(1).sum(1)

    def violation(self, inputs: Tensor, given: Tensor) -> Tensor | None:
        return self._constraint and semantic_loss(self(inputs), self._constraint, given)

    def predict(self, batch: Examples) -> Tensor:
        return torch.where(batch.given == PAD, self(batch.inputs) > 0, batch.given)


class _Layered(Method):
    def __init__(self, network: nn.Module, constraint: OutputConstraint) -> None:
        super().__init__()
        self.network, self._constraint = network, constraint

    def forward(self, batch: Examples) -> ValidOutputs:
        logits, mixture = self.network(batch.inputs)
        return ValidOutputs(logits, self._constraint, batch.given, mixture=mixture)

    def loss(self, batch: Examples) -> Tensor:
        return -self(batch).log_prob(batch.targets)

    def predict(self, batch: Examples) -> Tensor:
        return self(batch).mode
