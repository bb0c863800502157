"""Paths in a grid, as state machines that sweep it row by row."""

from itertools import compress, product

from ...errors import InvalidRequest
from ..formulas import Formula, Scan
from .helpers import Y, whole

# The edges that cross the sweep's front: one below each column, and then one into the next node. 0 is unused.
# The two ends of a loose piece share a number, and a piece that starts at one of the path's ends is _TIED.
Front = tuple[int, ...]
_TIED = -1
_FINISHED: Front = ()


def grid_path(rows: int, columns: int, ends: tuple[int, int] | None = None) -> Formula:
    """The edges that are 1 form one simple path between two `ends`. Nodes are numbered row by row.

    The outputs are the horizontal edges row by row, and then the vertical ones row by row. Without `ends`,
    one more output for each node follows, and says whether the path ends there.
    """
    nodes = whole(rows, "rows", 1) * whole(columns, "columns", 1)
    if ends is not None and not (len(ends) == len(set(ends)) == 2 and set(ends) <= set(range(nodes))):
        raise InvalidRequest(f"must be two different nodes from 0 to {nodes - 1}, not {ends}", "ends")
    across, edges, groups = rows * (columns - 1), 2 * nodes - rows - columns, []
    for node, (row, column) in enumerate(product(range(rows), range(columns))):
        outputs = edges + node, node - row, across + node  # its end, its edge right and its edge down
        exist = ends is None, column < columns - 1, row < rows - 1
        groups.append(tuple(Y[output] for output in compress(outputs, exist)))

    def step(front: Front, node: int, values: tuple[int, ...]) -> Front | None:
        (row, column), read = divmod(node, columns), iter(values)
        end = next(read) if ends is None else node in ends
        right, down = column < columns - 1 and next(read), row < rows - 1 and next(read)
        return _joined(front, column, bool(end), bool(right), bool(down))

    return Scan(tuple(groups), (0,) * (columns + 1), step, lambda front: front == _FINISHED)


def _joined(front: Front, column: int, end: bool, right: bool, down: bool) -> Front | None:
    """The front after one more node, which has two edges or none. Being an end counts as an edge."""
    if front == _FINISHED:
        return None if end or right or down else front
    coming = [piece for piece in (front[column], front[-1], _TIED * end) if piece]
    if len(coming) + right + down not in (0, 2):
        return None
    piece, pieces = min(coming, default=len(front)), list(front)
    pieces[column], pieces[-1] = piece * down, piece * right
    if len(coming) == 2:
        if coming[0] == coming[1]:  # the whole path, or else a loop
            return _FINISHED if piece == _TIED and not any(pieces) else None
        pieces = [piece if it == max(coming) else it for it in pieces]
    names = {0: 0, _TIED: _TIED}
    return None if pieces.count(_TIED) > 2 else tuple(names.setdefault(it, len(names) - 1) for it in pieces)


def monotone_path(rows: int, columns: int) -> Formula:
    """The cells `Y[row, column]` that are 1 lead from the top left to the bottom right.

    Each step goes right, down, or diagonally down and right.
    """
    cells = list(product(range(whole(rows, "rows", 1)), range(whole(columns, "columns", 1))))

    def step(last: tuple[int, int], at: int, values: tuple[int, ...]) -> tuple[int, int] | None:
        row, column = cells[at]
        if not values[0]:
            return last if row <= last[0] + 1 else None
        return cells[at] if (row - last[0], column - last[1]) in ((0, 1), (1, 0), (1, 1)) else None

    return Scan(tuple((Y[cell],) for cell in cells), (-1, -1), step, lambda last: last == cells[-1])
