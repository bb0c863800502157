"""A picture of each method's predictions beside the right answers."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from ...logic import PAD
from ...utils.files import replacing
from .grids import EDGES, SIDE
from .problem import Examples, Problem

_SHOWN = 4


def draw(problem: Problem, predictions: Mapping[str, Tensor], path: Path) -> None:
    """Of test examples at even distances, whatever was predicted for them."""
    test = problem.splits.test
    draw_one = {"grids": _grid, "terrain": _terrain, "sudoku": _sudoku}[problem.NAME]
    rows = list(range(0, len(test), max(len(test) // _SHOWN, 1)))[:_SHOWN]
    columns = {"target": test.targets, **predictions}
    figure = Figure(figsize=(2 * len(columns), 2.15 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(columns), squeeze=False)
    for column, (name, outputs) in enumerate(columns.items()):
        marks = problem.marks(outputs[rows], test[rows])
        grid[0, column].set_title(name, size=10)
        for at, row in enumerate(rows):
            draw_one(grid[at, column], test[row], outputs[row])
            verdict = "right" if marks["exact"][at] else "valid" if marks["consistency"][at] else "invalid"
            grid[at, column].set(xticks=[], yticks=[], xlabel=verdict if column else "")
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=90)


def _grid(axes: Axes, example: Examples, outputs: Tensor) -> None:
    for at, edge in enumerate(EDGES):
        if example.given[at] == PAD:
            color, width = ("tab:blue", 4) if outputs[at] else ("lightgrey", None)
            axes.plot(*_points(edge), color=color, linewidth=width)
    axes.plot(*_points(example.given[len(EDGES) :].nonzero()[:, 0].tolist()), "o", color="black")
    axes.set(xlim=(-0.3, SIDE - 0.7), ylim=(SIDE - 0.7, -0.3), aspect=1)


def _terrain(axes: Axes, example: Examples, outputs: Tensor) -> None:
    axes.imshow(example.inputs.numpy(), extent=(-0.5, outputs.shape[1] - 0.5, len(outputs) - 0.5, -0.5))
    axes.plot(*outputs.nonzero().T.flip(0).tolist(), "o", color="white", markeredgecolor="black")


def _sudoku(axes: Axes, example: Examples, outputs: Tensor) -> None:
    for line in range(1, 9):
        for draw in (axes.axhline, axes.axvline):
            draw(line, color="black", linewidth=0.2 if line % 3 else 1)
    for cell, digit in enumerate(outputs.tolist()):
        guess = "tab:blue" if digit == example.targets[cell] else "tab:red"
        text = axes.text(cell % 9 + 0.5, cell // 9 + 0.55, str(digit + 1), ha="center", va="center")
        blank = example.given[cell] == PAD
        text.set(size=8, **{"color": guess, "weight": "bold"} if blank else {"color": "grey"})
    axes.set(xlim=(0, 9), ylim=(9, 0), aspect=1)


def _points(nodes: Sequence[int]) -> tuple[list[int], list[int]]:
    return [node % SIDE for node in nodes], [node // SIDE for node in nodes]
