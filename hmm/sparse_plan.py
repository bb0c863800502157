"""Lays out the sparse dynamic program for one automaton, so that each step does little.

Three things keep it small.
- W[q, h] is needed only where a token of h's group can enter q. Inside a keyword that is a group or two.
- Most states treat a family of tokens exactly as many others do (a token that starts with a space
  forgets any half-spelled keyword). Each such shared row is multiplied by the transitions once.
- A state that differs from a uniform row in a few classes ("dr" differs in "ive" and "ove") takes that
  row's result and corrects it, for the few hidden states that it needs.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import njit

from ..constraints.automata.tables import distinct_rows
from ..constraints.tokens.automaton import TokenAutomaton
from ..constraints.tokens.vocabulary import FAMILIES, Vocabulary

if TYPE_CHECKING:
    from .sparse import SparseHmm

_SIMD_GAIN = 16  # how much faster a shared row's arithmetic runs than a correction's, as measured


class Plan(NamedTuple):
    """Classes are the automaton's, split by family. A block is the tokens of one class and group."""

    table: np.ndarray  # [Q, C]
    family_classes: np.ndarray  # [FAMILIES + 1] each family's span of classes
    class_blocks: np.ndarray  # [C + 1] each class's span of blocks
    block_group: np.ndarray  # [B]
    block_emission: np.ndarray  # [B, K] summed over its tokens
    token_block: np.ndarray  # [V]
    token_class: np.ndarray  # [V] unsigned, which spares a test in the loop over all of them
    slots: np.ndarray  # [Q, G] where W[q, group] is kept, or -1
    state_slots: np.ndarray  # [Q + 1] each state's span of slots
    slot_group: np.ndarray  # [slots]
    shared: np.ndarray  # [rows, C] targets; only the columns of the row's family count
    shared_family: np.ndarray  # [rows], ascending
    state_shared: np.ndarray  # [Q, FAMILIES] the row that each state starts from, or -1
    state_fixes: np.ndarray  # [Q + 1] each state's span of corrections
    fixes: np.ndarray  # [corrections, 3]: group, true target, the shared row's target; a state's go by group
    fix_emission: np.ndarray  # [corrections, K] summed over the tokens that it is for


def make_plan(
    hmm: "SparseHmm", automaton: TokenAutomaton, vocabulary: Vocabulary, row_costs: list[int]
) -> Plan:
    """`row_costs`: multiplications to take one row of each family through the transitions."""
    size, width = len(hmm.width), automaton.table.shape[1]
    group_count = hmm.states // size
    keys = (vocabulary.families.astype(np.int64) * width + automaton.classes) * group_count + hmm.groups
    block_keys, token_block = np.unique(keys, return_inverse=True)
    class_keys, class_blocks = np.unique(block_keys // group_count, return_index=True)
    class_blocks, block_group = (
        np.append(class_blocks, len(block_keys)),
        (block_keys % group_count).astype(np.int32),
    )
    family_classes = np.searchsorted(class_keys // width, np.arange(FAMILIES + 1))
    emission = np.stack([np.bincount(token_block, column) for column in hmm.emissions.T], axis=1).astype(
        np.float32
    )
    class_tokens = np.add.reduceat(np.bincount(token_block), class_blocks[:-1])
    table = automaton.table.take(class_keys % width, axis=1)

    live = np.zeros((len(table), group_count), np.bool_)
    _mark_entered(live, table, 0, class_blocks, block_group)
    entries = live.sum(1)
    shared, shared_family, state_shared = [], [], np.full((len(table), FAMILIES), -1, np.int32)
    for family in range(FAMILIES):
        low, high = family_classes[family : family + 2]
        if low == high:
            continue
        row_of, firsts = distinct_rows(table[:, low:high])
        rows = table[firsts, low:high]
        usual = rows[:, [class_tokens[low:high].argmax()]]
        blocks = np.diff(class_blocks[low : high + 1])
        block_cost = (
            np.bincount(row_of, entries + 1) * size * (size + 1)
        )  # of a correction, in all who use it
        row_cost = row_costs[family] // _SIMD_GAIN + blocks.sum() * size
        family_groups = len(np.unique(block_group[class_blocks[low] : class_blocks[high]]))
        usual[block_cost * family_groups * 4 < row_cost] = 0  # so few groups that all can be corrections
        corrected = np.minimum(np.einsum("rc,c->r", rows != usual, blocks), family_groups)
        rows = np.where((corrected * block_cost > row_cost)[:, None], rows, usual)
        ids, firsts = distinct_rows(rows)  # the first is the dead state's
        state_shared[:, family] = np.where(ids == 0, -1, ids - 1 + len(shared_family))[row_of]
        _mark_entered(live, rows[firsts], low, class_blocks, block_group)
        shared.append(np.pad(rows[firsts[1:]], ((0, 0), (low, table.shape[1] - high))))
        shared_family += [family] * (len(firsts) - 1)

    live[2 * live.sum(1) > group_count] = True  # a whole row is quicker to fill than most of one
    live[0] = False
    slots, state_slots, slot_group = _number_slots(live)
    rows = np.vstack(shared)
    return Plan(
        table,
        family_classes,
        class_blocks,
        block_group,
        emission,
        token_block.astype(np.int32),
        np.repeat(np.arange(len(class_keys), dtype=np.uint32), np.diff(class_blocks))[token_block],
        slots,
        state_slots,
        slot_group,
        rows,
        np.array(shared_family, np.int32),
        state_shared,
        *_list_fixes(table, rows, state_shared, family_classes, class_blocks, block_group, emission),
    )


@njit(cache=True, nogil=True)
def _mark_entered(
    live: np.ndarray, rows: np.ndarray, low: int, class_blocks: np.ndarray, groups: np.ndarray
) -> None:
    seen = np.zeros((len(live), rows.shape[1]), np.bool_)
    for row in rows:
        for column, target in enumerate(row):
            if target and not seen[target, column]:
                seen[target, column] = True
                for block in range(class_blocks[low + column], class_blocks[low + column + 1]):
                    live[target, groups[block]] = True


@njit(cache=True, nogil=True)
def _number_slots(live: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    slots, spans = np.full(live.shape, -1, np.int32), np.zeros(len(live) + 1, np.int32)
    groups, count = np.empty(live.size, np.int32), 0
    for state in range(len(live)):
        for group in range(live.shape[1]):
            if live[state, group]:
                slots[state, group], groups[count] = count, group
                count += 1
        spans[state + 1] = count
    return slots, spans, groups[:count].copy()


@njit(cache=True, nogil=True)
def _list_fixes(
    table: np.ndarray,
    shared: np.ndarray,
    state_shared: np.ndarray,
    family_classes: np.ndarray,
    class_blocks: np.ndarray,
    block_group: np.ndarray,
    emission: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Blocks of one group that differ from the shared row in the same way make one correction."""
    spans, count, size = np.zeros(len(table) + 1, np.int32), 0, emission.shape[1]
    fixes, sums = np.empty((0, 3), np.int32), np.empty((0, size), np.float32)
    found = np.empty((len(block_group), 4), np.int64)  # of one state: group, target, usual target, block
    for state in range(len(table)):
        blocks = 0
        for family, row in enumerate(state_shared[state]):
            for column in range(family_classes[family], family_classes[family + 1]):
                usual = shared[row, column] if row >= 0 else 0
                if table[state, column] != usual:
                    for block in range(class_blocks[column], class_blocks[column + 1]):
                        found[blocks, 0], found[blocks, 1] = block_group[block], table[state, column]
                        found[blocks, 2], found[blocks, 3] = usual, block
                        blocks += 1
        if count + blocks > len(fixes):
            fixes = np.concatenate((fixes, np.empty((count + blocks, 3), np.int32)))
            sums = np.concatenate((sums, np.empty((count + blocks, size), np.float32)))
        keys, last = (found[:blocks, 0] * len(table) + found[:blocks, 1]) * len(table) + found[:blocks, 2], -1
        for i in np.argsort(keys):
            if keys[i] != last:
                last, sums[count], count = keys[i], 0, count + 1
                for j in range(3):
                    fixes[count - 1, j] = found[i, j]
            for k in range(size):
                sums[count - 1, k] += emission[found[i, 3], k]
        spans[state + 1] = count
    return spans, fixes[:count].copy(), sums[:count].copy()
