"""Lays out the sparse dynamic program for one automaton, so that each step does little.

Four things keep it small.
- W_t[q, ·] is needed only if t tokens can lead to q, and the tokens left can lead on to acceptance.
- W[q, h] is needed only where a token of h's group can enter q. Inside a keyword that is a group or two.
- Most states treat a family of tokens exactly as many others do (a token that starts with a space
  forgets any half-spelled keyword). Each such shared row is multiplied by the transitions once.
- A state that differs from a uniform row in a few classes ("dr" differs in "ive" and "ove") takes that
  row's result and corrects it, for the few hidden states that it needs.
"""

from typing import NamedTuple

import numpy as np

from ...constraints.automata.tables import distinct_rows
from ...constraints.tokens.automaton import TokenAutomaton
from ...constraints.tokens.vocabulary import FAMILIES, Vocabulary
from .parameters import SparseParameters
from .slots import find_blocks, link_rows, list_fixes, list_groups, list_rare, mark_entered

_SIMD_GAIN = 16  # how much faster a shared row's arithmetic runs than a correction's, as measured
_RARE = 24  # a class is rare with at most one token in so many


class Plan(NamedTuple):
    """Classes are the automaton's, split by family. A block is the tokens of one class and group."""

    table: np.ndarray  # [Q, C]
    family_classes: np.ndarray  # [FAMILIES + 1] each family's span of classes
    cell_blocks: np.ndarray  # [FAMILIES · G + 1] the span of blocks of each family and group
    block_class: np.ndarray  # [B]
    block_group: np.ndarray  # [B]
    block_emission: np.ndarray  # [B, K] summed over its tokens
    token_block: np.ndarray  # [V]
    rare_spans: np.ndarray  # [C + 1] each class's span of the next; empty for a class of many tokens
    rare_tokens: np.ndarray
    state_slots: np.ndarray  # [Q + 1] each state's span of slots; a slot holds W[q, group]
    slot_group: np.ndarray  # [slots] a state's ascend
    shared: np.ndarray  # [rows, C] targets; only the columns of the row's family count
    family_rows: np.ndarray  # [FAMILIES + 1] each family's span of shared rows
    state_rows: np.ndarray  # [Q, FAMILIES] the row that each state starts from; `rows` for none
    row_slots: np.ndarray  # [·, B] the slot that each row of a family reaches by each of its blocks
    row_needs: np.ndarray  # [rows, G] whether a state that starts from the row has a slot for the group
    state_fixes: np.ndarray  # [Q + 1] each state's span of corrections; those of a group lie together
    fixes: np.ndarray  # [corrections, 5]: group; true target, its slot; the shared row's target, its slot
    fix_emission: np.ndarray  # [corrections, K] summed over the tokens that it is for


def make_plan(
    hmm: SparseParameters, automaton: TokenAutomaton, vocabulary: Vocabulary, row_costs: np.ndarray
) -> Plan:
    """`row_costs`: multiplications to take one row of each family through the transitions."""
    size, width = len(hmm.width), int(automaton.classes.max()) + 1
    groups = len(hmm.initial) // size
    columns, cell_blocks, block_class, block_group, emission, token_block = find_blocks(
        vocabulary.families, automaton.classes, hmm.groups, hmm.emissions, (width, groups)
    )
    keys, emission = np.flatnonzero(columns >= 0), emission.astype(np.float32)
    family_classes = np.searchsorted(keys // width, np.arange(FAMILIES + 1)).astype(np.uint32)
    table = automaton.table.take(keys % width, axis=1)
    members = np.zeros((len(keys), groups), np.bool_)
    members[block_class, block_group] = True
    class_groups, class_blocks = _as_bits(members), np.bincount(block_class)
    class_tokens, *rare = list_rare(token_block, block_class, len(keys), len(token_block) // _RARE)

    live = np.zeros((len(table), class_groups.shape[1]), np.uint64)
    mark_entered(live, table, class_groups)
    state_costs = (np.bitwise_count(live).sum(1) + 1) * size * (size + 1)  # of a correction
    shared, family_rows = [np.zeros((0, len(keys)), np.int32)], [0]
    state_rows = np.full((len(table), FAMILIES), -1)
    for family in range(FAMILIES):
        span, rows = slice(*family_classes[family : family + 2].tolist()), shared[0]
        if span.start < span.stop:
            row_cost = row_costs[family] // _SIMD_GAIN + class_blocks[span].sum() * size
            sizes = class_tokens[span], class_blocks[span], int(members[span].any(0).sum())
            rows, chosen = _choose_rows(table[:, span], *sizes, state_costs, row_cost)
            state_rows[:, family] = np.where(chosen < 0, -1, chosen + family_rows[-1])
            mark_entered(live, rows, class_groups[span])
            shared.append(np.zeros((len(rows), len(keys)), np.int32))
            shared[-1][:, span] = rows
        family_rows.append(family_rows[-1] + len(rows))
    state_rows = np.where(state_rows < 0, family_rows[-1], state_rows).astype(np.uint32)

    # A whole row is quicker to fill than most of one.
    live[2 * np.bitwise_count(live).sum(1) > groups] = _as_bits(np.ones((1, groups), np.bool_))
    live[0] = 0
    state_slots = _spans(np.bitwise_count(live).sum(1))
    slots = state_slots, list_groups(live, int(state_slots[-1]))
    rows = np.vstack(shared), np.array(family_rows), state_rows
    blocks = cell_blocks, block_class, block_group
    by_class = _spans(class_blocks), np.argsort(block_class, kind="stable").astype(np.uint32)
    fixes = list_fixes(
        table, rows[0], state_rows, family_classes, by_class, block_group, emission, slots, groups, hmm.width
    )
    links = link_rows(*rows, max(map(len, shared)), blocks, slots)
    return Plan._make(
        (table, family_classes, *blocks, emission, token_block, *rare, *slots, *rows, *links, *fixes)
    )


def _choose_rows(
    table: np.ndarray, tokens: np.ndarray, blocks: np.ndarray, groups: int, costs: np.ndarray, row_cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """For one family's columns: the shared rows, and the one that each state starts from, or -1.

    `tokens` and `blocks` are counts for each column, and `costs` those of a correction in each state.
    """
    row_of, firsts = distinct_rows(table)
    rows, block_cost = table[firsts], np.bincount(row_of, costs)
    usual = rows[:, [tokens.argmax()]]
    usual[block_cost * groups * 4 < row_cost] = 0  # so few groups that all can be corrections
    corrected = np.minimum(np.einsum("rc,c->r", rows != usual, blocks), groups)
    rows = np.where((corrected * block_cost > row_cost)[:, None], rows, usual)
    ids, firsts = distinct_rows(rows)  # the first is the dead state's
    return rows[firsts[1:]], ids[row_of] - 1


def _as_bits(members: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(members), -(-members.shape[1] // 64) * 64), np.bool_)
    padded[:, : members.shape[1]] = members
    return np.packbits(padded, axis=1, bitorder="little").view("<u8")


def _spans(counts: np.ndarray) -> np.ndarray:
    return np.append(0, counts.cumsum()).astype(np.uint32)
