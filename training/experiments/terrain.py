"""The cheapest path across a map, from its picture: from the top left cell to the bottom right."""

import logging
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn

from ...errors import InvalidFile
from ...logic import OutputConstraint, monotone_path
from .path_methods import METHODS, path_method
from .problem import Method, Problem, Recipe, Splits

log = logging.getLogger("foreword")
_WIDTH, _DILATIONS = 32, (1, 2, 3, 1)  # so that each cell's logit depends on the whole of a 12 × 12 map


class Terrain(Problem):
    NAME, METHODS = "terrain", METHODS
    RECIPE = Recipe(epochs=6, batch_size=32, learning_rate=1e-2, weight=0.5)

    def __init__(self, splits: Splits) -> None:
        train = splits.train
        rows, columns = train.targets.shape[1:]
        self._tile = train.inputs.shape[1] // rows, train.inputs.shape[2] // columns
        self._constraint = OutputConstraint(monotone_path(rows, columns), (rows, columns))
        if not (kept := self._constraint.holds(train.targets)).any():
            raise InvalidFile(
                "no training path goes from the top left to the bottom right by steps right and down"
            )
        if not kept.all():
            log.warning("%d of %d training paths step up or left, and are left out", (~kept).sum(), len(kept))
        self.splits = splits if kept.all() else replace(splits, train=train[kept])

    def method(self, name: str) -> Method:
        return path_method(name, lambda components: _ResNet(self._tile, components), self._constraint)

    def valid(self, outputs: Tensor, given: Tensor) -> bool:
        """A path that turns up or left counts too, though SPL predicts none: Warcraft has such paths."""
        cells = [(row, column) for row, column in outputs.nonzero().tolist()]
        if not (outputs[0, 0] and outputs[-1, -1]):
            return False
        if all((b[0] - a[0], b[1] - a[1]) in ((0, 1), (1, 0), (1, 1)) for a, b in pairwise(cells)):
            return True
        (row, column), left = cells[0], set(cells[1:])
        while len(near := [it for it in left if abs(it[0] - row) <= 1 and abs(it[1] - column) <= 1]) == 1:
            left.remove(near[0])
            row, column = near[0]
        return not left and (row, column) == cells[-1]


class _ResNet(nn.Module):
    def __init__(self, tile: tuple[int, int], components: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, _WIDTH, tile, tile), nn.BatchNorm2d(_WIDTH), nn.ReLU())
        self.blocks = nn.ModuleList(
            nn.Sequential(*_convolution(dilation), nn.ReLU(), *_convolution(dilation))
            for dilation in _DILATIONS
        )
        self.logits, self.mixture = nn.Conv2d(_WIDTH, components, 1), nn.Linear(_WIDTH, components)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """[B, height, width, 3] of bytes → [B, M, rows, columns] and [B, M]."""
        features = self.stem(images.permute(0, 3, 1, 2) / 128 - 1)
        for block in self.blocks:
            features = torch.relu(features + block(features))
        return self.logits(features), self.mixture(features.mean((2, 3)))


def _convolution(dilation: int) -> list[nn.Module]:
    convolution = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=dilation, dilation=dilation, bias=False)
    return [convolution, nn.BatchNorm2d(_WIDTH)]
