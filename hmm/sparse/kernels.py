"""The steps of the sparse dynamic program, on either side of `flow.py`.

A step's W is `values` [slots, K] times 2 ** `exponents` [Q]. An exponent is a whole number, or -inf where W
is zero, and then the state's values are never read.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.typed.typedlist import List

from ...constraints.tokens.vocabulary import FAMILIES
from ...cpu.simd import full, inner, kernel, lane, largest, load, maximum, store, store_columns
from ...cpu.threads import Team, in_parallel
from .flow import TILE, Flow, Tiles, through_transitions
from .parameters import Width
from .plan import Plan

SKIP, FILL, STOP = range(3)  # what a step does with a state
_FLOOR = 1e-12  # of a state's scale: keeps a correction's rounding from giving zero or less
_GROUPS, _STATES = 64, 32  # in a task
_LONG = (0,) * 16


class Table(NamedTuple):
    """One automaton's. Index t of the last two holds W_{t+1}: no token is scored against W_0."""

    plan: Plan
    numbers: np.ndarray  # [rows] where each shared row is in the tiles
    actions: np.ndarray  # [max_tokens + 1, Q]
    row_exponents: np.ndarray  # [rows + 1] in the step at hand; the last is -inf, for no row
    factors: np.ndarray  # [C, ·] in that step: what scales a class's target to each row of its family
    values: np.ndarray  # [max_tokens, slots, K]
    exponents: np.ndarray  # [max_tokens, Q]


def fill(team: Team, tables: list[Table], flow: Flow, tiles: Tiles, blocks: np.ndarray, width: Width) -> None:
    """All steps, from the last backwards. It is one call, so other threads may have the interpreter."""
    listed = _list_of(tables[0])
    for table in tables[1:]:
        _append(listed, table)
    _fill(team, listed, flow, tiles, blocks, width)


@kernel
def _list_of(table: Table) -> list[Table]:
    """Called from Python, a typed list's own methods would be compiled again in every process."""
    listed: Any = List()
    listed.append(table)
    return listed


@kernel
def _append(listed: list[Table], table: Table) -> None:
    listed.append(table)


@inner
def _power_of_two(exponent: float) -> np.float32:
    """0 for what is too small to matter, which keeps clear of denormals."""
    return np.int32((int(exponent) + 127) << 23 if exponent > -100 else 0).view(np.float32)


@inner
def _scale_rows(table: Table, steps: int, tiles: Tiles) -> None:
    """Sets `row_exponents` and `factors`, and marks the tiles that this step uses."""
    plan, exponents, tops = table.plan, table.exponents, table.row_exponents
    for row in range(len(tops)):
        tops[row] = -np.inf
    for state in range(len(plan.table)):
        if table.actions[steps, state] == FILL:
            for family in range(FAMILIES):
                tops[plan.state_rows[state, family]] = 0  # it is wanted
    tops[len(plan.shared)] = -np.inf
    for family in range(FAMILIES):
        low, high = plan.family_classes[family], plan.family_classes[family + 1]
        first = plan.family_rows[family]
        for row in range(first, plan.family_rows[family + 1]):
            top = np.float32(-np.inf)
            for c in range(low, high):
                top = max(top, exponents[steps, np.uint32(plan.shared[row, c])])
            tops[row] += top
            if tops[row] > -np.inf:
                tiles.used[table.numbers[row] // TILE] = True
                for c in range(low, high):
                    table.factors[c, row - first] = _power_of_two(
                        exponents[steps, np.uint32(plan.shared[row, c])] - top
                    )


@inner
def _emit_groups(task: int, table: Table, steps: int, flow: Flow, tiles: Tiles, width: Width) -> None:
    """Puts Σ_x B[h', x] W[target of x, h'] in the tiles, for each shared row."""
    plan, size, groups = table.plan, len(width), flow.places.shape[1]
    later, spans = steps * table.values.shape[1], plan.cell_blocks
    for family in range(FAMILIES):
        first = max(plan.family_rows[family], 0)
        for row in range(plan.family_rows[family + 1] - first):
            if table.row_exponents[first + row] == -np.inf:
                continue
            tile, column = divmod(table.numbers[first + row], TILE)
            start, lanes = tiles.start[tile] + column, tiles.lanes[tile]
            cell, end = family * groups + task * _GROUPS, family * groups + min((task + 1) * _GROUPS, groups)
            emitted, last = full(0, width), spans[end]
            for block in range(spans[cell], last):
                group, factor = plan.block_group[block], table.factors[plan.block_class[block], row]
                if factor:
                    weights = load(plan.block_emission, block * size, width) * factor
                    emitted += weights * load(
                        table.values, (later + plan.row_slots[row, block]) * size, width
                    )
                if block + 1 == last or plan.block_group[block + 1] != group:
                    store_columns(
                        tiles.emitted, start + flow.places[family, group] * size * lanes, lanes, (emitted,)
                    )
                    emitted = full(0, width)


@inner
def _add_row(
    plan: Plan, state: int, rows: np.ndarray, number: int, factor: float, values: np.ndarray, width: Width
) -> None:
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
def _correct(
    plan: Plan, state: int, blocks: np.ndarray, top: float, later: tuple, values: np.ndarray, width: Width
) -> None:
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
def _normalise(values: np.ndarray, first: int, last: int, lanes: Width) -> np.int32:
    """Brings the largest between a half and 1, and returns the exponent that it took out."""
    peak = full(1e-30, lanes)
    for at in range(first, last, len(lanes)):
        peak = maximum(load(values, at, lanes), peak)
    exponent = (np.float32(largest(peak)).view(np.int32) >> 23) - 126
    for at in range(first, last, len(lanes)):
        store(values, at, maximum(load(values, at, lanes) * _power_of_two(-exponent), _FLOOR))
    return exponent


@inner
def _fill_states(task: int, table: Table, steps: int, tiles: Tiles, blocks: np.ndarray, width: Width) -> None:
    """W_t from W_{t+1} and the shared rows, which have been through the transitions."""
    plan, actions, row_exponents, size = table.plan, table.actions[steps], table.row_exponents, len(width)
    values, exponents = table.values[steps - 1], table.exponents[steps - 1]
    later = table.values[steps], table.exponents[steps]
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
                _add_row(plan, state, tiles.result, table.numbers[row], factor, values, width)
        _correct(plan, state, blocks, top, later, values, width)
        if (last - first) % len(_LONG):
            exponents[state] += _normalise(values, first, last, width)
        else:
            exponents[state] += _normalise(values, first, last, _LONG)


_emit_all, _fill_all = in_parallel(_emit_groups), in_parallel(_fill_states)


@kernel
def _fill(
    team: Team, tables: list[Table], flow: Flow, tiles: Tiles, blocks: np.ndarray, width: Width
) -> None:
    for steps in range(len(tables[0].values) - 1, 0, -1):
        for table in tables:
            _scale_rows(table, steps, tiles)
            _emit_all(team, -(-flow.places.shape[1] // _GROUPS), (table, steps, flow, tiles, width))
        through_transitions(team, flow, tiles)
        for table in tables:
            _fill_all(team, -(-len(table.plan.table) // _STATES), (table, steps, tiles, blocks, width))
