"""The inner loops of the sparse back end. `values` [slots, K] and `scales` [Q] hold one step's W."""

import math

import numpy as np
from numba import njit

from .sparse_plan import Plan

_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz", "nnan"})
_FLOOR = 1e-12  # of a state's scale: keeps a correction's rounding from giving zero or less


@_kernel
def next_token_probabilities(
    beliefs: np.ndarray, groups: np.ndarray, emissions: np.ndarray, width: tuple[int, ...]
) -> np.ndarray:
    size = len(width)
    result = np.empty((len(beliefs), len(groups)), np.float32)
    for row in range(len(beliefs)):
        for token in range(len(groups)):
            total = np.float32(0)
            for k in range(size):
                total += beliefs[row, groups[token] * size + k] * emissions[token, k]
            result[row, token] = total
    return result


@_kernel
def emit_shared(
    plan: Plan,
    values: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
    starts: np.ndarray,
    strides: np.ndarray,
    places: np.ndarray,
    width: tuple[int, ...],
) -> np.ndarray:
    """Adds Σ_x B[h', x] W[target of x, h'] to `out` for each shared row, and returns the rows' scales.

    `out` holds a matrix for each family, end to end. A row's column begins at `starts[row]` and steps by
    `strides[family]`; `places[family, group]` is the group's place among those that the family has.
    """
    size = len(width)
    shared, class_blocks, block_group, emission = (
        plan.shared,
        plan.class_blocks,
        plan.block_group,
        plan.block_emission,
    )
    slots, row_scales = plan.slots, np.full(len(shared), -np.inf)
    for row, family in enumerate(plan.shared_family):
        classes = range(plan.family_classes[family], plan.family_classes[family + 1])
        for c in classes:
            row_scales[row] = max(row_scales[row], scales[shared[row, c]])
        start, stride, last, factor = starts[row], strides[family], -1, np.float32(0)
        for c in classes:
            target = shared[row, c]
            if scales[target] == -np.inf:
                continue
            if target != last:
                last, factor = target, np.float32(math.exp(scales[target] - row_scales[row]))
            for block in range(class_blocks[c], class_blocks[c + 1]):
                group = block_group[block]
                slot, at = slots[target, group], start + places[family, group] * size * stride
                for k in range(size):
                    out[at + k * stride] += factor * emission[block, k] * values[slot, k]
    return row_scales


@_kernel
def fill_step(
    plan: Plan,
    blocks: np.ndarray,
    shared: np.ndarray,
    numbers: np.ndarray,
    row_scales: np.ndarray,
    stops: np.ndarray,
    viable: np.ndarray,
    later: np.ndarray,
    later_scales: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    width: tuple[int, ...],
) -> None:
    """W_t from W_{t+1} (`later`) and the shared rows [·, H], which have been through the transitions."""
    size = len(width)
    slots, slot_group, fixes, state_shared = plan.slots, plan.slot_group, plan.fixes, plan.state_shared
    state_slots, state_fixes, emission = plan.state_slots, plan.state_fixes, plan.fix_emission
    change, flat = np.zeros(size, np.float32), values.reshape(-1)
    for state in range(len(slots)):
        first, last = state_slots[state], state_slots[state + 1]
        scales[state] = 0.0 if stops[state] else -np.inf
        if not stops[state] and not viable[state]:
            continue
        own = flat[first * size : last * size]
        own[:] = stops[state]
        if stops[state]:
            continue

        scale = -np.inf
        for family in range(state_shared.shape[1]):
            if state_shared[state, family] >= 0:
                scale = max(scale, row_scales[state_shared[state, family]])
        for fix in range(state_fixes[state], state_fixes[state + 1]):
            scale = max(scale, later_scales[fixes[fix, 1]])
        if scale == -np.inf:
            continue

        for family in range(state_shared.shape[1]):
            row = state_shared[state, family]
            if row >= 0:
                factor, source = np.float32(math.exp(row_scales[row] - scale)), shared[numbers[row]]
                if len(own) == len(source):
                    for h in range(len(own)):
                        own[h] += factor * source[h]
                else:
                    for slot in range(first, last):
                        for k in range(size):
                            values[slot, k] += factor * source[slot_group[slot] * size + k]
        for fix in range(state_fixes[state], state_fixes[state + 1]):
            group = fixes[fix, 0]
            for side, sign in ((1, 1.0), (2, -1.0)):
                target = fixes[fix, side]
                if later_scales[target] > -np.inf:
                    factor, slot = (
                        np.float32(sign * math.exp(later_scales[target] - scale)),
                        slots[target, group],
                    )
                    for j in range(size):
                        change[j] += factor * emission[fix, j] * later[slot, j]
            if fix + 1 == state_fixes[state + 1] or fixes[fix + 1, 0] != group:
                for slot in range(first, last):
                    for k in range(size):
                        total = np.float32(0)
                        for j in range(size):
                            total += blocks[group, slot_group[slot], j, k] * change[j]
                        values[slot, k] += total
                for j in range(size):
                    change[j] = 0

        peak = np.float32(1e-30)
        for value in own:
            peak = max(peak, value)
        for h in range(len(own)):
            own[h] = max(own[h] * (np.float32(1) / peak), np.float32(_FLOOR))
        scales[state] = scale + math.log(peak)


@_kernel
def score_tokens(
    plan: Plan,
    emissions: np.ndarray,
    belief: np.ndarray,
    state: int,
    values: np.ndarray,
    scales: np.ndarray,
    joint: np.ndarray,
    joint_scales: np.ndarray,
    width: tuple[int, ...],
) -> None:
    """p(token, α | prefix) = `joint` · exp(`joint_scales`), both [V]."""
    size = len(width)
    class_blocks, block_group, slots, token_block = (
        plan.class_blocks,
        plan.block_group,
        plan.slots,
        plan.token_block,
    )
    weights, block_scales = (
        np.ones((len(block_group), size), np.float32),
        np.empty(len(block_group), np.float32),
    )
    for c, target in enumerate(plan.table[state]):
        for block in range(class_blocks[c], class_blocks[c + 1]):
            block_scales[block], group = scales[target], block_group[block]
            if scales[target] > -np.inf:
                for k in range(size):
                    weights[block, k] = belief[group * size + k] * values[slots[target, group], k]
    for token in range(len(token_block)):
        block, total = token_block[token], np.float32(0)
        for k in range(size):
            total += weights[block, k] * emissions[token, k]
        joint[token], joint_scales[token] = total, block_scales[block]
