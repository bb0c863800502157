"""What an experiment is made of, and how its predictions are scored."""

from dataclasses import dataclass
from typing import ClassVar, Self

import torch
from torch import Tensor, nn

from ...errors import InvalidFile
from ...logic import PAD

_TIE = 1e-3  # of the costs where two paths differ. Warcraft's costs are rounded to half precision.


@dataclass(frozen=True)
class Examples:
    inputs: Tensor  # [E, …]
    targets: Tensor  # [E, *outputs]
    given: Tensor  # as `targets`: the outputs that the input fixes, and PAD elsewhere
    costs: Tensor  # as `targets`. A valid output that costs no more than the target is right. NaN if unknown.

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: Tensor | slice | int | list[int]) -> Self:
        return type(self)(*(tensor[rows] for tensor in vars(self).values()))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(tensor.to(device) for tensor in vars(self).values()))


@dataclass(frozen=True)
class Splits:
    train: Examples
    held_out: Examples
    test: Examples

    @staticmethod
    def of(examples: Examples, groups: list[int], name: str) -> "Splits":
        """60%, 20% and 20% of the groups, the same for every seed. `groups` numbers them from 0."""
        if (count := max(groups, default=-1) + 1) < 5:
            raise InvalidFile(f"{name} holds {count} different problems; splitting them takes at least 5")
        fifth = (torch.randperm(count, generator=torch.Generator().manual_seed(0)) % 5)[groups]
        return Splits(examples[fifth < 3], examples[fifth == 3], examples[fifth == 4])


@dataclass(frozen=True)
class Recipe:
    epochs: float
    batch_size: int
    learning_rate: float
    weight: float  # of the semantic loss
    labelled: int | None = None  # only so many training examples keep their answers


class Method(nn.Module):
    def loss(self, batch: Examples) -> Tensor:
        """Against the targets, [B]."""
        raise NotImplementedError

    def violation(self, inputs: Tensor, given: Tensor) -> Tensor | None:
        """The semantic loss [B], of a method that has one. It needs no targets."""
        return None

    def predict(self, batch: Examples) -> Tensor:
        raise NotImplementedError


class Problem:
    NAME: ClassVar[str]
    METHODS: ClassVar[tuple[str, ...]]
    RECIPE: ClassVar[Recipe]
    splits: Splits

    def method(self, name: str) -> Method:
        """Untrained."""
        raise NotImplementedError

    def valid(self, outputs: Tensor, given: Tensor) -> bool:
        """Of one example. It uses no circuit, so that it checks them."""
        raise NotImplementedError

    def marks(self, outputs: Tensor, examples: Examples) -> dict[str, Tensor]:
        """Each [E]. The Hamming score is over the outputs that are not given."""
        valid = torch.tensor([self.valid(*pair) for pair in zip(outputs, examples.given, strict=True)])
        same, free = (outputs == examples.targets).flatten(1), (examples.given == PAD).flatten(1)
        extra = ((outputs - examples.targets) * examples.costs).flatten(1)
        return {
            "exact": valid & (same.all(1) | (extra.sum(1) <= _TIE * extra.abs().sum(1))),
            "hamming": (same & free).sum(1) / free.sum(1),
            "consistency": valid,
        }
