"""One step of the sparse dynamic program, on either side of `sparse_flow.py`.

A step's W is `values` [slots, K] times 2 ** `exponents` [Q]. An exponent is a whole number, or -inf where W
is zero, and then the state's values are never read.
"""

from typing import Any

import numpy as np

from ..constraints.tokens.vocabulary import FAMILIES
from ..cpu.simd import full, inner, kernel, lane, largest, load, maximum, store, store_columns
from ..cpu.threads import Team, in_parallel
from .sparse_flow import TILE, Flow, Tiles
from .sparse_plan import Plan

SKIP, FILL, STOP = range(3)  # what a step does with a state
_FLOOR = 1e-12  # of a state's scale: keeps a correction's rounding from giving zero or less
_GROUPS, _STATES = 64, 32  # in a task
_LONG = (0,) * 16


@inner
def _power_of_two(exponent: float) -> Any:
    """0 for what is too small to matter, which keeps clear of denormals."""
    return np.int32((int(exponent) + 127) << 23 if exponent > -100 else 0).view(np.float32)


@inner
def _emit_groups(
    task: int, plan: Plan, flow: Flow, tiles: Tiles, numbers: Any, factors: Any, later: Any, width: Any
) -> None:
    size, groups = len(width), flow.places.shape[1]
    for family in range(FAMILIES):
        first_row = plan.family_rows[family]
        for group in range(task * _GROUPS, min((task + 1) * _GROUPS, groups)):
            first, last = (
                plan.cell_blocks[family * groups + group],
                plan.cell_blocks[family * groups + group + 1],
            )
            for row in range(plan.family_rows[family + 1] - first_row if first < last else 0):
                emitted = full(0, width)
                for block in range(first, last):
                    factor = factors[plan.block_class[block], row]
                    if factor:
                        weights = load(plan.block_emission, block * size, width) * factor
                        emitted += weights * load(later, plan.row_slots[block, row] * size, width)
                tile, column = divmod(np.uint32(numbers[first_row + row]), np.uint32(TILE))
                at = tiles.start[tile] + flow.places[family, group] * size * tiles.lanes[tile] + column
                store_columns(tiles.emitted, at, tiles.lanes[tile], (emitted,))


_emit_all = in_parallel(_emit_groups)


@kernel
def emit_shared(
    team: Team,
    plan: Plan,
    flow: Flow,
    tiles: Tiles,
    numbers: np.ndarray,
    actions: np.ndarray,
    later: np.ndarray,
    exponents: np.ndarray,
    width: tuple[int, ...],
) -> np.ndarray:
    """Puts Σ_x B[h', x] W[target of x, h'] in the tiles for each shared row, and returns their exponents."""
    shared, state_rows = plan.shared, plan.state_rows
    wanted, row_exponents = np.zeros(len(shared) + 1, np.bool_), np.full(len(shared) + 1, -np.inf, np.float32)
    for state in range(len(actions)):
        if actions[state] == FILL:
            for family in range(FAMILIES):
                wanted[state_rows[state, family]] = True
    factors = np.zeros((shared.shape[1], plan.row_slots.shape[1]), np.float32)
    for family in range(FAMILIES):
        classes = range(plan.family_classes[family], plan.family_classes[family + 1])
        for row in range(plan.family_rows[family], plan.family_rows[family + 1]):
            top = np.float32(-np.inf)
            for c in classes:
                top = max(top, exponents[shared[row, c]])
            if wanted[row] and top > -np.inf:
                row_exponents[row], tiles.used[numbers[row] // TILE] = top, True
                for c in classes:
                    factors[c, row - plan.family_rows[family]] = _power_of_two(
                        exponents[shared[row, c]] - top
                    )
    _emit_all(team, -(-flow.places.shape[1] // _GROUPS), (plan, flow, tiles, numbers, factors, later, width))
    return row_exponents


@inner
def _add_row(plan: Plan, state: int, rows: Any, number: int, factor: float, values: Any, width: Any) -> None:
    size, first, last = len(width), plan.state_slots[state], plan.state_slots[state + 1]
    source, count = number * rows.shape[1], (last - first) * size
    if last - first == plan.row_needs.shape[1] and count % len(_LONG) == 0:
        for h in range(0, count, len(_LONG)):
            added = load(rows, source + h, _LONG) * factor
            store(values, first * size + h, load(values, first * size + h, _LONG) + added)
    else:
        for slot in range(first, last):
            added = load(rows, source + plan.slot_group[slot] * size, width) * factor
            store(values, slot * size, load(values, slot * size, width) + added)


@inner
def _correct(plan: Plan, state: int, blocks: Any, top: float, later: Any, values: Any, width: Any) -> None:
    size, fixes, (later_values, exponents) = len(width), plan.fixes, later
    change, end = full(0, width), plan.state_fixes[state + 1]
    for fix in range(plan.state_fixes[state], end):
        group, emission = fixes[fix, 0], load(plan.fix_emission, fix * size, width)
        factor = _power_of_two(exponents[fixes[fix, 1]] - top)
        if factor:
            change += emission * factor * load(later_values, fixes[fix, 2] * size, width)
        factor = _power_of_two(exponents[fixes[fix, 3]] - top)
        if factor:
            change += emission * -factor * load(later_values, fixes[fix, 4] * size, width)
        if fix + 1 < end and fixes[fix + 1, 0] == group:
            continue
        for slot in range(plan.state_slots[state], plan.state_slots[state + 1]):
            block, added = (group * len(blocks) + plan.slot_group[slot]) * size * size, full(0, width)
            for j in range(size):
                added += load(blocks, block + j * size, width) * lane(change, j)
            store(values, slot * size, load(values, slot * size, width) + added)
        change = full(0, width)


@inner
def _normalise(values: Any, first: int, last: int, lanes: Any) -> int:
    """Brings the largest between a half and 1, and returns the exponent that it took out."""
    peak = full(1e-30, lanes)
    for at in range(first, last, len(lanes)):
        peak = maximum(load(values, at, lanes), peak)
    exponent = (np.float32(largest(peak)).view(np.int32) >> 23) - 126
    for at in range(first, last, len(lanes)):
        store(values, at, maximum(load(values, at, lanes) * _power_of_two(-exponent), _FLOOR))
    return exponent


@inner
def _fill_states(
    task: int, plan: Plan, blocks: Any, shared: Any, actions: Any, later: Any, now: Any, width: Any
) -> None:
    (rows, numbers, row_exponents), (values, exponents), size = shared, now, len(width)
    for state in range(task * _STATES, min((task + 1) * _STATES, len(actions))):
        top = np.float32(0 if actions[state] == STOP else -np.inf)
        if actions[state] == FILL:
            for family in range(FAMILIES):
                top = max(top, row_exponents[plan.state_rows[state, family]])
            for fix in range(plan.state_fixes[state], plan.state_fixes[state + 1]):
                top = max(top, later[1][plan.fixes[fix, 1]])
        exponents[state] = top
        if top == -np.inf:
            continue
        first, last = plan.state_slots[state] * size, plan.state_slots[state + 1] * size
        for at in range(first, last, size):
            store(values, at, full(actions[state] == STOP, width))
        if actions[state] == STOP:
            continue
        for family in range(FAMILIES):
            row = plan.state_rows[state, family]
            factor = _power_of_two(row_exponents[row] - top)
            if factor:
                _add_row(plan, state, rows, numbers[row], factor, values, width)
        _correct(plan, state, blocks, top, later, values, width)
        if (last - first) % len(_LONG):
            exponents[state] += _normalise(values, first, last, width)
        else:
            exponents[state] += _normalise(values, first, last, _LONG)


_fill_all = in_parallel(_fill_states)


@kernel
def fill_step(
    team: Team,
    plan: Plan,
    blocks: np.ndarray,
    shared: tuple[np.ndarray, np.ndarray, np.ndarray],
    actions: np.ndarray,
    later: tuple[np.ndarray, np.ndarray],
    now: tuple[np.ndarray, np.ndarray],
    width: tuple[int, ...],
) -> None:
    """W_t (`now`) from W_{t+1}. `shared`: the tiles' result, and each row's number in it and exponent."""
    _fill_all(team, -(-len(actions) // _STATES), (plan, blocks, shared, actions, later, now, width))
