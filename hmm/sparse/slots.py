"""Kernels that lay out a `Plan`, whose fields they name. Indices are unsigned, to spare a test on each."""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from ...constraints.tokens.vocabulary import FAMILIES
from ...cpu.simd import inner, kernel, load, store
from .parameters import Width

_trailing_zeros: Any = numbers.trailing_zeros


@inner
def slot_of(state_slots: np.ndarray, slot_group: np.ndarray, state: int, group: int) -> np.int64 | int:
    """Where W[state, group] is kept. A group can be no later among the state's than its own number."""
    low = np.int64(state_slots[state])
    high = min(np.int64(state_slots[state + 1]) - 1, low + group)
    if high < low or slot_group[high] == group:
        return max(high, 0)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if slot_group[middle] < group else (low, middle)
    return low


@kernel
def find_blocks(
    families: np.ndarray,
    classes: np.ndarray,
    groups: np.ndarray,
    emissions: np.ndarray,
    sizes: tuple[int, int],
) -> tuple[np.ndarray, ...]:
    """(the column of each family · classes + class, or -1; cell_blocks, block_class, block_group,
    block_emission in float64, token_block). `sizes`: how many classes and groups there are."""
    (class_count, count), columns = sizes, 0
    split = np.full(FAMILIES * class_count, -1, np.int32)
    for token in range(len(classes)):
        split[np.uint32(families[token] * class_count + classes[token])] = 0
    for key in range(len(split)):
        if split[key] == 0:
            split[key], columns = columns, columns + 1
    # A cell's blocks are few, so they are kept as a list, linked through `earlier`.
    latest, cell_blocks = np.full(FAMILIES * count, -1, np.int32), np.zeros(FAMILIES * count + 1, np.uint32)
    earlier, found = np.empty(len(classes), np.int32), np.empty((len(classes), 3), np.uint32)
    token_block, blocks = np.empty(len(classes), np.uint32), 0
    for token in range(len(classes)):
        cell = np.uint32(families[token] * count + groups[token])
        column, block = split[np.uint32(families[token] * class_count + classes[token])], latest[cell]
        while block >= 0 and found[block, 0] != column:
            block = earlier[block]
        if block < 0:
            found[blocks, 0], found[blocks, 1], found[blocks, 2] = column, cell, cell_blocks[cell + 1]
            block, earlier[blocks], latest[cell] = blocks, latest[cell], blocks
            blocks, cell_blocks[cell + 1] = blocks + 1, cell_blocks[cell + 1] + 1
        token_block[token] = block
    for each in range(len(latest)):
        cell_blocks[each + 1] += cell_blocks[each]
    places = np.empty(blocks, np.uint32)
    block_class, block_group = np.empty(blocks, np.uint32), np.empty(blocks, np.uint32)
    for block in range(blocks):
        place = places[block] = cell_blocks[found[block, 1]] + found[block, 2]
        block_class[place], block_group[place] = found[block, 0], found[block, 1] % count
    sums = np.zeros((blocks, emissions.shape[1]))
    for token in range(len(classes)):
        block = token_block[token] = places[token_block[token]]
        for k in range(emissions.shape[1]):
            sums[block, k] += emissions[token, k]
    return split, cell_blocks, block_class, block_group, sums, token_block


@kernel
def list_rare(
    token_block: np.ndarray, block_class: np.ndarray, classes: int, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(how many tokens each class has, rare_spans, rare_tokens), for classes of up to `most` tokens."""
    block_sizes, sizes = np.zeros(len(block_class), np.uint32), np.zeros(classes, np.uint32)
    for token in range(len(token_block)):
        block_sizes[token_block[token]] += 1
    for block in range(len(block_class)):
        sizes[block_class[block]] += block_sizes[block]
    spans, listed = np.zeros(classes + 1, np.uint32), np.zeros(classes, np.uint32)
    for c in range(classes):
        spans[c + 1] = spans[c] + (sizes[c] if sizes[c] <= most else 0)
    tokens = np.empty(spans[classes], np.uint32)
    for token in range(len(token_block)):
        c = block_class[token_block[token]]
        if sizes[c] <= most:
            tokens[spans[c] + listed[c]], listed[c] = token, listed[c] + 1
    return sizes, spans, tokens


@kernel
def mark_entered(live: np.ndarray, rows: np.ndarray, class_groups: np.ndarray) -> None:
    """`live` [Q, ·] and `class_groups` [columns of `rows`, ·] are sets of groups, as bits."""
    seen = np.zeros((len(live), rows.shape[1]), np.bool_)
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            target = np.uint32(rows[row, column])
            if not seen[target, column]:
                seen[target, column] = True
                for word in range(live.shape[1]):
                    live[target, word] |= class_groups[column, word]


@kernel
def list_groups(live: np.ndarray, count: int) -> np.ndarray:
    """slot_group: the `count` members of the sets in `live`, in turn."""
    groups, slot = np.empty(count, np.uint32), 0
    for state in range(len(live)):
        for word in range(live.shape[1]):
            bits = live[state, word]
            while bits:
                groups[slot] = 64 * word + np.int64(_trailing_zeros(bits))
                bits, slot = bits & (bits - np.uint64(1)), slot + 1
    return groups


@kernel
def link_rows(
    shared: np.ndarray,
    family_rows: np.ndarray,
    state_rows: np.ndarray,
    most_rows: int,
    blocks: tuple[np.ndarray, np.ndarray, np.ndarray],
    slots: tuple[np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """(row_slots, row_needs), from (cell_blocks, block_class, block_group) and (state_slots, slot_group)."""
    (cell_blocks, block_class, block_group), (state_slots, slot_group) = blocks, slots
    groups = len(cell_blocks) // FAMILIES
    row_slots = np.empty((most_rows, len(block_class)), np.uint32)
    needs = np.zeros((len(shared) + 1, groups), np.bool_)
    for family in range(FAMILIES):
        for row in range(family_rows[family + 1] - family_rows[family]):
            for block in range(cell_blocks[family * groups], cell_blocks[(family + 1) * groups]):
                target = shared[family_rows[family] + row, block_class[block]]
                row_slots[row, block] = slot_of(state_slots, slot_group, target, block_group[block])
        for state in range(len(state_rows)):
            for slot in range(state_slots[state], state_slots[state + 1]):
                needs[state_rows[state, family], slot_group[slot]] = True
    return row_slots, needs[:-1]


@kernel
def list_fixes(
    table: np.ndarray,
    shared: np.ndarray,
    state_rows: np.ndarray,
    family_classes: np.ndarray,
    class_blocks: tuple[np.ndarray, np.ndarray],
    block_group: np.ndarray,
    emission: np.ndarray,
    slots: tuple[np.ndarray, np.ndarray],
    group_count: int,
    width: Width,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(state_fixes, fixes, fix_emission). `class_blocks`: each class's span, and the blocks by class.

    Blocks of one group that differ from the shared row in the same way make one correction.
    """
    (class_spans, by_class), (state_slots, slot_group), size = class_blocks, slots, len(width)
    usuals, most = np.zeros(table.shape, np.int32), 0
    for state in range(len(table)):
        for family in range(FAMILIES):
            row = state_rows[state, family]
            for column in range(family_classes[family], family_classes[family + 1]):
                usuals[state, column] = shared[row, column] if row < len(shared) else 0
        for column in range(table.shape[1]):
            most += (table[state, column] != usuals[state, column]) * (
                class_spans[column + 1] - class_spans[column]
            )
    spans, count = np.zeros(len(table) + 1, np.uint32), 0
    fixes, sums = np.empty((most, 5), np.uint32), np.empty((most, size), np.float32)
    # One state's blocks, as a list for each group.
    latest, earlier = np.full(group_count, -1, np.int32), np.empty(len(block_group), np.int32)
    touched, columns = np.empty(len(latest), np.uint32), np.empty(len(block_group), np.uint32)
    for state in range(len(table)):
        groups = 0
        for column in range(table.shape[1]):
            if table[state, column] != usuals[state, column]:
                for at in range(class_spans[column], class_spans[column + 1]):
                    block, group = by_class[at], block_group[by_class[at]]
                    if latest[group] < 0:
                        touched[groups], groups = group, groups + 1
                    earlier[block], latest[group], columns[block] = latest[group], block, column
        for index in range(groups):
            group, first = touched[index], count
            while latest[group] >= 0:
                entry, fix = latest[group], first
                target, usual = table[state, columns[entry]], usuals[state, columns[entry]]
                while fix < count and (fixes[fix, 1] != target or fixes[fix, 3] != usual):
                    fix += 1
                added, latest[group] = load(emission, entry * size, width), earlier[entry]
                if fix < count:
                    store(sums, fix * size, load(sums, fix * size, width) + added)
                else:
                    store(sums, fix * size, added)
                    fixes[fix, 0], fixes[fix, 1], fixes[fix, 3], count = group, target, usual, count + 1
                    fixes[fix, 2] = slot_of(state_slots, slot_group, target, group)
                    fixes[fix, 4] = slot_of(state_slots, slot_group, usual, group)
        spans[state + 1] = count
    return spans, fixes[:count].copy(), sums[:count].copy()
