"""A picture of each method's predictions beside the right answers."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from torch import Tensor

from ...utils.files import replacing
from .problem import Problem

_SHOWN = 4


def draw(problem: Problem, predictions: Mapping[str, Tensor], path: Path) -> None:
    """Of test examples at even distances, whatever was predicted for them."""
    test = problem.splits.test
    rows = list(range(0, len(test), max(len(test) // _SHOWN, 1)))[:_SHOWN]
    columns = {"target": test.targets, **predictions}
    figure = Figure(figsize=(2 * len(columns), 2.15 * len(rows)), layout="constrained")
    grid = figure.subplots(len(rows), len(columns), squeeze=False)
    for column, (name, outputs) in enumerate(columns.items()):
        marks = problem.marks(outputs[rows], test[rows])
        grid[0, column].set_title(name, size=10)
        for at, row in enumerate(rows):
            problem.draw(grid[at, column], test[row], outputs[row])
            verdict = "right" if marks["exact"][at] else "valid" if marks["consistency"][at] else "invalid"
            grid[at, column].set(xticks=[], yticks=[], xlabel=verdict if column else "")
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower(), dpi=90)
