"""Compiled kernels that run a whole vocabulary through a table over characters."""

import numpy as np

from ...cpu.jit import jit
from ..automata.tables import empty_slots, find_row
from .vocabulary import Vocabulary

_FEW = 2_048  # effects; making room for more takes longer than finding those of a keyword


def token_effects(
    table: np.ndarray, columns: np.ndarray, vocabulary: Vocabulary, limit: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """What tokens do to every state: the distinct effects [F, states], and each token's. None past `limit`.

    `columns` [U] has the table's column for each of the vocabulary's units.
    """
    parents, letters, token_nodes = vocabulary.trie
    for room in dict.fromkeys([min(limit, _FEW), min(limit, len(parents))]):
        effects, of_node = _prefix_effects(table, columns.astype(np.uint32), parents, letters, room)
        if len(effects):
            return effects, of_node.take(token_nodes)
    return None


@jit()
def _prefix_effects(
    table: np.ndarray, columns: np.ndarray, parents: np.ndarray, letters: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    states, width = table.shape
    effects, then = np.empty((limit + 1, states), np.int32), np.empty((limit + 1, width), np.int32)
    for state in range(states):  # assigning an array takes numba seconds to compile
        effects[0, state] = state
    then[0] = -1
    slots, of_node, count = empty_slots(limit), np.zeros(len(parents), np.int32), 1
    slots[find_row(slots, effects, effects[0])] = 0
    for node in range(1, len(parents)):
        effect, column = np.uint32(of_node[parents[node]]), columns[letters[node]]
        if then[effect, column] < 0:
            for state in range(states):
                effects[count, state] = table[effects[effect, state], column]
            at = find_row(slots, effects, effects[count])
            if slots[at] < 0:
                if count >= limit:
                    return effects[:0].copy(), of_node
                slots[at], then[count] = count, -1
                count += 1
            then[effect, column] = slots[at]
        of_node[node] = then[effect, column]
    return effects[:count].copy(), of_node


@jit()
def word_targets(table: np.ndarray, letters: np.ndarray, ends: np.ndarray, state: int) -> np.ndarray:
    """Where each word leads from one state. Word i is the columns `letters[ends[i - 1]:ends[i]]`."""
    targets, start = np.empty(len(ends), np.int32), 0
    for word in range(len(ends)):
        target = state
        for letter in letters[start : ends[word]]:
            target = table[target, letter]
        targets[word], start = target, ends[word]
    return targets
