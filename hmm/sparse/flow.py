"""Takes shared rows through the transitions: A @ e, for up to 16 rows e at a time.

The rows of a *tile* lie side by side, so a transition is read once and multiplies them all. A tile's rows are
of one family, and hold only the F states that emit its tokens, then their R projections on the back-off.
"""

from typing import Any, NamedTuple

import numpy as np

from ...constraints.tokens.vocabulary import FAMILIES, Vocabulary
from ...cpu.simd import full, inner, load, store, store_columns
from ...cpu.threads import Team, in_parallel
from .parameters import SparseParameters, Width

TILE = 16
_WIDE, _NARROW = (0,) * TILE, (0,) * (TILE // 2)
_QUADS = 64  # in a task. Four states are worked out together, so H and R are padded to multiples of 4.


class Flow(NamedTuple):
    """The transitions, split by the family of tokens that their target emits."""

    places: np.ndarray  # [FAMILIES, G] a group's place among those of the family
    family_states: np.ndarray  # [FAMILIES + 1] spans of `backoff_to`'s columns, each F long
    spans: np.ndarray  # [FAMILIES, H + 1] of the next two, each a multiple of 4 long
    targets: np.ndarray  # among the family's F states
    weights: np.ndarray
    backoff_from: np.ndarray  # [H, R]
    backoff_to: np.ndarray  # [R, sum of the F]


class Tiles(NamedTuple):
    family: np.ndarray  # [tiles]
    lanes: np.ndarray  # [tiles] TILE, or half that
    start: np.ndarray  # [tiles] in `emitted`
    needed: np.ndarray  # [tiles, H / 4] whether any automaton state reads the result there
    used: np.ndarray  # [tiles] in this step
    emitted: np.ndarray  # each tile's [F + R, lanes], end to end
    result: np.ndarray  # [tiles · TILE, H and some]


def make_flow(hmm: SparseParameters, vocabulary: Vocabulary) -> Flow:
    size, (rank, total) = len(hmm.width), hmm.backoff_to.shape
    in_family = np.zeros((FAMILIES, total // size), np.bool_)
    in_family[vocabulary.families, hmm.groups] = True
    columns = [np.flatnonzero(np.repeat(groups, size)) for groups in in_family]
    spans, targets, weights = [], [], []
    for states in columns:
        direct: Any = hmm.direct[:, states]
        counts = np.diff(direct.indptr)
        gaps = np.repeat(direct.indptr[1:], -counts % 4)
        lengths = [sum(map(len, targets))], counts + -counts % 4, np.zeros(-total % 4, int)
        spans.append(np.concatenate(lengths).cumsum())
        targets.append(
            np.insert(direct.indices.astype(np.uint16 if total <= 1 << 16 else np.uint32), gaps, 0)
        )
        weights.append(np.insert(direct.data, gaps, 0))
    return Flow(
        in_family.cumsum(1) - 1,
        np.cumsum([0, *map(len, columns)]),
        np.array(spans, np.uint32),
        np.concatenate(targets),
        np.concatenate(weights),
        np.pad(hmm.backoff_from, ((0, -total % 4), (0, -rank % 4))),
        np.pad(hmm.backoff_to.take(np.concatenate(columns), 1), ((0, -rank % 4), (0, 0))),
    )


def make_tiles(flow: Flow, families: np.ndarray, needs: np.ndarray, size: int) -> tuple[Tiles, np.ndarray]:
    """Also each row's number in `result`. `needs` [rows, G]: the groups for which a row is read."""
    states, rank = flow.backoff_from.shape
    order = np.argsort(-np.count_nonzero(needs, axis=1), kind="stable")  # so that a tile's rows need alike
    by_family = (order[families[order] == family] for family in range(FAMILIES))
    members = [rows[at : at + TILE] for rows in by_family for at in range(0, len(rows), TILE)]
    numbers, needed = np.empty(len(families), np.int64), np.zeros((len(members), states), np.bool_)
    for tile, rows in enumerate(members):
        numbers[rows] = tile * TILE + np.arange(len(rows))
        needed[tile, : needs.shape[1] * size] = np.repeat(needs[rows].any(0), size)
    family = families[np.array([rows[0] for rows in members], int)]
    lanes = np.array([TILE if len(rows) > TILE // 2 else TILE // 2 for rows in members], np.int64)
    starts = np.cumsum([0, *((np.diff(flow.family_states)[family] + rank) * lanes)])
    room = np.zeros(starts[-1] + TILE, np.float32)
    emitted = room[-room.ctypes.data % 64 // 4 :]  # a state's lanes then fill one cache line, not two
    result = np.empty((len(members) * TILE, states + 16), np.float32)  # rows a power of two apart would clash
    used = np.zeros(len(members), np.bool_)
    return Tiles(family, lanes, starts[:-1], needed.view(np.uint32) > 0, used, emitted, result), numbers


@inner
def _four_products(
    matrix: np.ndarray, row: int, column: int, count: int, emitted: np.ndarray, at: int, lanes: Width
) -> Any:
    """`matrix[row : row + 4, column : column + count]` @ the [count, lanes] that begin at `at`."""
    a = b = c = d = full(0, lanes)
    row, column = max(row, 0), max(column, 0)  # spares the tests for a negative index
    for j in range(count):
        vector = load(emitted, at + j * len(lanes), lanes)
        a += vector * matrix[row, column + j]
        b += vector * matrix[row + 1, column + j]
        c += vector * matrix[row + 2, column + j]
        d += vector * matrix[row + 3, column + j]
    return a, b, c, d


@inner
def _project_four(flow: Flow, tiles: Tiles, tile: int, row: int, lanes: Width) -> None:
    first, start = flow.family_states[tiles.family[tile]], tiles.start[tile]
    count = flow.family_states[tiles.family[tile] + 1] - first
    sums = _four_products(flow.backoff_to, row, first, count, tiles.emitted, start, lanes)
    for i in range(4):
        store(tiles.emitted, start + (count + row + i) * len(lanes), sums[i])


@inner
def _project(task: int, flow: Flow, tiles: Tiles) -> None:
    tile, quad = divmod(task, len(flow.backoff_to) // 4)
    if tiles.used[tile] and tiles.lanes[tile] == TILE:
        _project_four(flow, tiles, tile, 4 * quad, _WIDE)
    elif tiles.used[tile]:
        _project_four(flow, tiles, tile, 4 * quad, _NARROW)


@inner
def _direct(flow: Flow, family: int, state: int, emitted: np.ndarray, start: int, lanes: Width) -> Any:
    targets, weights, width = flow.targets, flow.weights, len(lanes)
    a = b = c = d = full(0, lanes)  # four sums, so that none waits for the last
    first = np.int64(flow.spans[family, state])
    for quad in range((flow.spans[family, state + 1] - first) >> 2):
        at = first + 4 * quad
        a += load(emitted, start + targets[at] * width, lanes) * weights[at]
        b += load(emitted, start + targets[at + 1] * width, lanes) * weights[at + 1]
        c += load(emitted, start + targets[at + 2] * width, lanes) * weights[at + 2]
        d += load(emitted, start + targets[at + 3] * width, lanes) * weights[at + 3]
    return a + b + (c + d)


@inner
def _spread_quads(flow: Flow, tiles: Tiles, tile: int, first: int, lanes: Width) -> None:
    family, start = tiles.family[tile], tiles.start[tile]
    emitted, stride = tiles.emitted, tiles.result.shape[1]
    projections = start + (flow.family_states[family + 1] - flow.family_states[family]) * len(lanes)
    for quad in range(first, min(first + _QUADS, tiles.needed.shape[1])):
        if tiles.needed[tile, quad]:
            h, rank = 4 * quad, len(flow.backoff_to)
            a, b, c, d = _four_products(flow.backoff_from, h, 0, rank, emitted, projections, lanes)
            a += _direct(flow, family, h, emitted, start, lanes)
            b += _direct(flow, family, h + 1, emitted, start, lanes)
            c += _direct(flow, family, h + 2, emitted, start, lanes)
            d += _direct(flow, family, h + 3, emitted, start, lanes)
            store_columns(tiles.result, tile * TILE * stride + h, stride, (a, b, c, d))


@inner
def _spread(task: int, parts: int, flow: Flow, tiles: Tiles) -> None:
    tile, part = divmod(task, parts)
    if tiles.used[tile] and tiles.lanes[tile] == TILE:
        _spread_quads(flow, tiles, tile, part * _QUADS, _WIDE)
    elif tiles.used[tile]:
        _spread_quads(flow, tiles, tile, part * _QUADS, _NARROW)


_project_all, _spread_all = in_parallel(_project), in_parallel(_spread)


@inner
def through_transitions(team: Team, flow: Flow, tiles: Tiles) -> None:
    """Fills `tiles.result` from `tiles.emitted`, for the tiles that are `used`, and clears that mark."""
    count, parts = len(tiles.family), -(-tiles.needed.shape[1] // _QUADS)
    _project_all(team, count * len(flow.backoff_to) // 4, (flow, tiles))
    _spread_all(team, count * parts, (parts, flow, tiles))
    for tile in range(count):
        tiles.used[tile] = False
