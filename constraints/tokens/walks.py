"""Compiled kernels that walk the vocabulary's trie from one state of a DFA, skipping what is dead.

Inside a split character the DFA waits in its state q, and the UTF-8 decoder is at a node d > 0. Such a
pair is numbered q + S · d, for S states.
"""

from typing import NamedTuple

import numpy as np

from ...cpu.jit import jit
from ..automata.tables import empty_slots, find_row

DEAD, FIRST_RAW = -1, -2  # in `Reader.columns`; the byte 0x80 + i is FIRST_RAW - i


class Trie(NamedTuple):
    children: np.ndarray  # [N + 1] each node's span of nodes, by ascending letter
    letters: np.ndarray  # [N] indices into the vocabulary's units
    ascii_units: int  # these come first
    spans: np.ndarray  # [N + 1] each node's span of `tokens`
    tokens: np.ndarray


class Reader(NamedTuple):
    """How one DFA's alphabet reads the vocabulary's units."""

    columns: np.ndarray  # [U]
    decoder: np.ndarray  # [D, 128] by byte from 0x80: the next node, 0 if invalid, or -1 - a column
    bytes_left: np.ndarray  # [D]
    spans: np.ndarray  # [D + 1] each decoder node's span of `below`
    below: np.ndarray  # the columns that it can still become


@jit(inline="always")
def _can_complete(table: np.ndarray, reader: Reader, state: int, node: int) -> bool:
    for at in range(reader.spans[node], reader.spans[node + 1]):  # noqa: SIM110 (numba has no generators here)
        if table[state, reader.below[at]]:
            return True
    return False


@jit()
def _walk(
    trie: Trie, reader: Reader, table: np.ndarray, past_ascii: np.ndarray, at: int, found: np.ndarray
) -> tuple[int, int]:
    """Fills `found` [N, 3] with the live (trie node, state, decoder node). Returns (rows, nodes tried).

    Only from the states in `past_ascii` [S] are other characters tried.
    """
    children, letters, columns = trie.children, trie.letters, reader.columns
    found[0, 0], found[0, 1], found[0, 2] = 0, at % len(table), at // len(table)
    done, count, tried = 0, 1, 0
    while done < count:
        node, state, inside = np.uint32(found[done, 0]), np.uint32(found[done, 1]), found[done, 2]
        done += 1
        for child in range(children[node], children[node + np.uint32(1)]):
            if letters[child] >= trie.ascii_units and not past_ascii[state]:
                break
            tried += 1
            column, target, within = columns[letters[child]], np.int32(state), 0
            if column <= FIRST_RAW:
                within = reader.decoder[inside, FIRST_RAW - column]
                column, within = -1 - within, max(within, 0)
            elif inside:
                continue
            if column >= 0:
                target = table[state, np.uint32(column)]
            elif within == 0 or not _can_complete(table, reader, state, within):
                continue
            found[count, 0], found[count, 1], found[count, 2] = child, target, within
            count += target != 0
    return count, tried


@jit()
def live_tokens(
    trie: Trie, reader: Reader, table: np.ndarray, past_ascii: np.ndarray, at: int
) -> tuple[np.ndarray, np.ndarray]:
    """The tokens that keep a state alive, shortest first, and where each leads."""
    found = np.empty((len(trie.letters) + 1, 3), np.int32)
    tokens, targets, count = np.empty(len(trie.tokens), np.int32), np.empty(len(trie.tokens), np.int64), 0
    for row in range(1, _walk(trie, reader, table, past_ascii, at, found)[0]):
        node = np.uint32(found[row, 0])
        for each in range(trie.spans[node], trie.spans[node + 1]):
            tokens[count], targets[count] = trie.tokens[each], found[row, 1] + len(table) * found[row, 2]
            count += 1
    return tokens[:count], targets[:count]


@jit()
def token_edges(
    tries: tuple[Trie, Trie],
    reader: Reader,
    table: np.ndarray,
    past_ascii: np.ndarray,
    sample: np.ndarray,
    costs: np.ndarray,
    work: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's cheapest token to each target, [E, 3]: (source, target, token). Also the vertices.

    Those are pairs (q, d), [S + P, 2], with the DFA's own states first. They are empty if more than `work`
    nodes would be tried. The states in `sample` [S] try only the tokens of the second trie.
    """
    states, room = len(table), work // 512
    pairs, slots = np.empty((states + room + 1, 2), np.int32), empty_slots(room)
    edges, found = np.empty((work // 16, 3), np.int32), np.empty((len(tries[0].letters) + 1, 3), np.int32)
    latest = np.empty(len(pairs), np.int32)  # the last edge into each vertex
    for state in range(states):
        pairs[state, 0], pairs[state, 1], latest[state] = state, 0, -1
    source, vertices, count = 1, states, 0
    while source < vertices:
        first, trie = count, tries[int(source < states and sample[source])]
        rows, tried = _walk(
            trie, reader, table, past_ascii, pairs[source, 0] + states * pairs[source, 1], found
        )
        work -= tried + 4 * rows
        for row in range(1, rows):
            node, target = np.uint32(found[row, 0]), found[row, 1]
            if trie.spans[node] == trie.spans[node + 1]:
                continue
            if work < 0 or count == len(edges) or vertices == states + room:
                return edges[:0], pairs[:0]
            if found[row, 2]:
                pairs[vertices, 0], pairs[vertices, 1] = target, found[row, 2]
                at = find_row(slots, pairs, pairs[vertices])
                if slots[at] < 0:
                    slots[at], latest[vertices] = vertices, -1
                    vertices += 1
                target = slots[at]
            token = trie.tokens[trie.spans[node]]
            if latest[target] < first:
                edges[count, 0], edges[count, 1], edges[count, 2] = source, target, token
                latest[target], count = count, count + 1
            elif costs[token] < costs[edges[latest[target], 2]]:
                edges[latest[target], 2] = token
        source += 1
    return edges[:count], pairs[:vertices]


@jit()
def costs_from(
    reader: Reader, table: np.ndarray, names: np.ndarray, costs: np.ndarray, byte_cost: float, at: np.ndarray
) -> np.ndarray:
    """The cost to acceptance from each of `at`, given the `costs` of the vertices, whose `names` ascend.

    A pair may also finish its character byte by byte, and must if it is no vertex.
    """
    result = np.empty(len(at), np.float32)
    for i in range(len(at)):
        if at[i] < len(table):
            result[i] = costs[np.uint64(at[i])]
            continue
        vertex, (inside, state) = np.searchsorted(names, at[i]), divmod(at[i], len(table))
        result[i] = costs[vertex] if vertex < len(names) and names[vertex] == at[i] else np.inf
        for column in reader.below[reader.spans[inside] : reader.spans[inside + 1]]:
            result[i] = min(result[i], costs[table[state, column]] + byte_cost * reader.bytes_left[inside])
    return result
