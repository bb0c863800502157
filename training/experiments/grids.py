"""Shortest paths in a 4 × 4 grid that lacks some edges: the data set of Xu et al. (2018)."""

import re
from pathlib import Path

import torch
from torch import Tensor, nn

from ...errors import InvalidFile
from ...logic import PAD, OutputConstraint, grid_path
from ...utils.files import read_lines
from .path_methods import METHODS, path_method
from .problem import Examples, Method, Problem, Recipe, Splits

SIDE, _NODES, _WIDTH = 4, 16, 128
_ACROSS = [(node, node + 1) for node in range(_NODES) if (node + 1) % SIDE]
_DOWN = [(node, node + SIDE) for node in range(_NODES - SIDE)]
EDGES = _ACROSS + _DOWN  # in `grid_path`'s order. Each node's output follows them.
_IN_FILE = [EDGES.index(edge) for edge in _ACROSS + sorted(_DOWN, key=lambda edge: edge[0] % SIDE)]
_OUTPUTS = len(EDGES) + _NODES
_NUMBERS = r"[0-9]{1,2}(?:-[0-9]{1,2})*"
_LINE = re.compile(rf"((?:{_NUMBERS})?),([0-9]{{1,2}})-([0-9]{{1,2}}),({_NUMBERS})(?:,{_NUMBERS})*,*")


class Grids(Problem):
    NAME, METHODS = "grids", METHODS
    RECIPE = Recipe(epochs=150, batch_size=32, learning_rate=5e-3, weight=0.5)

    def __init__(self, path: Path) -> None:
        self.splits = _read(path)
        self._constraint = OutputConstraint(grid_path(SIDE, SIDE), _OUTPUTS)

    def method(self, name: str) -> Method:
        return path_method(name, _Perceptron, self._constraint)

    def valid(self, outputs: Tensor, given: Tensor) -> bool:
        return _is_path(outputs.tolist(), given.tolist())


class _Perceptron(nn.Module):
    def __init__(self, components: int) -> None:
        super().__init__()
        layers = [nn.Linear(inputs, _WIDTH) for inputs in (_OUTPUTS, _WIDTH, _WIDTH)]
        self.body = nn.Sequential(*(part for it in layers for part in (it, nn.ReLU(), nn.Dropout(0.1))))
        self.logits, self.mixture = nn.Linear(_WIDTH, components * _OUTPUTS), nn.Linear(_WIDTH, components)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        features = self.body(inputs)
        return self.logits(features).unflatten(1, (-1, _OUTPUTS)), self.mixture(features)


def _is_path(outputs: list[int], given: list[int]) -> bool:
    if any(fixed not in (PAD, value) for fixed, value in zip(given, outputs, strict=True)):
        return False
    left = [edge for edge, used in zip(EDGES, outputs, strict=False) if used]
    node, end = (node for node in range(_NODES) if given[len(EDGES) + node])
    while node != end and len(onward := [edge for edge in left if node in edge]) == 1:
        left.remove(onward[0])
        node = sum(onward[0]) - node
    return node == end and not left


def _read(path: Path) -> Splits:
    """The first of a line's paths is the target. The lines on one graph stay in one split."""
    targets, givens, graphs, groups = [], [], dict[frozenset[int], int](), []
    for number, line in read_lines(path):
        if not line.strip(",;"):
            continue
        if not (cells := _LINE.fullmatch(re.sub(r'[\s"]', "", re.sub(r"[;\t]", ",", line)))):
            raise InvalidFile(
                f"{path}, line {number}: must be `removed edges,source-target,path`, as in 4-7,0-2,0-1"
            )
        removed, used = ([int(edge) for edge in cells[at].split("-") if edge] for at in (1, 4))
        ends = {int(cells[2]), int(cells[3])}
        if max(removed + used) >= len(EDGES) or max(ends) >= _NODES or len(ends) < 2:
            raise InvalidFile(f"{path}, line {number}: edges are 0 to 23, and the two different ends 0 to 15")
        targets.append([0] * len(EDGES) + [int(node in ends) for node in range(_NODES)])
        givens.append([PAD] * len(EDGES) + targets[-1][len(EDGES) :])
        for edge in removed:
            givens[-1][_IN_FILE[edge]] = 0
        for edge in used:
            targets[-1][_IN_FILE[edge]] = 1
        if not _is_path(targets[-1], givens[-1]):
            raise InvalidFile(
                f"{path}, line {number}: the path does not join its ends by the edges that are left"
            )
        groups.append(graphs.setdefault(frozenset(removed), len(graphs)))
    given = torch.tensor(givens)
    examples = Examples(given.abs().float(), torch.tensor(targets), given, torch.ones(given.shape))
    return Splits.of(examples, groups, str(path))
