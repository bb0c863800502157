"""Compiled kernels on transition tables [states, columns]. State 0 is always the dead one."""

import numpy as np
from numba import njit

FAR = 1 << 20  # the distance of a state that cannot accept


@njit(cache=True, nogil=True, inline="always")
def _find_row(slots: np.ndarray, stored: np.ndarray, row: np.ndarray) -> int:
    """The place in the hash table `slots` that points to a copy of `row` in `stored`, or a free one."""
    code = np.uint64(0)
    for value in row:
        code = (code + np.uint64(value + 2)) * np.uint64(0x9E3779B97F4A7C15)
        code ^= code >> np.uint64(29)
    at = np.int64(code & np.uint64(len(slots) - 1))
    while slots[at] >= 0:
        other, column = stored[slots[at]], 0
        while column < len(row) and other[column] == row[column]:
            column += 1
        if column == len(row):
            break
        at = (at + 1) & (len(slots) - 1)
    return int(at)


@njit(cache=True, nogil=True)
def _empty_slots(entries: int) -> np.ndarray:
    size = 16
    while size < 2 * entries:
        size *= 2
    return np.full(size, -1, np.int32)


@njit(cache=True, nogil=True)
def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slots = _empty_slots(len(rows))
    ids, firsts, count = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32), 0
    for i in range(len(rows)):
        at = _find_row(slots, rows, rows[i])
        if slots[at] < 0:
            slots[at], ids[i], firsts[count] = i, count, i
            count += 1
        else:
            ids[i] = ids[slots[at]]
    return ids, firsts[:count]


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers equal rows alike, in order of appearance: (each row's number, each number's first row)."""
    return _distinct_rows(np.ascontiguousarray(rows, np.int32))


@njit(cache=True, nogil=True)
def distances(table: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """[states]: the fewest steps to a state in `goal`, or FAR."""
    states = len(table)
    last = np.full(states, -1, np.int32)  # lists of incoming edges, linked through `earlier`
    sources, earlier, edges = np.empty(table.size, np.int32), np.empty(table.size, np.int32), 0
    for state in range(states):
        for target in table[state]:
            if last[target] < 0 or sources[last[target]] != state:
                sources[edges], earlier[edges], last[target] = state, last[target], edges
                edges += 1
    result, queue, queued = np.full(states, FAR, np.int32), np.empty(states, np.int32), 0
    for state in range(states):
        if goal[state]:
            result[state], queue[queued] = 0, state
            queued += 1
    done = 0
    while done < queued:
        edge = last[queue[done]]
        while edge >= 0:
            if result[sources[edge]] == FAR:
                result[sources[edge]], queue[queued] = result[queue[done]] + 1, sources[edge]
                queued += 1
            edge = earlier[edge]
        done += 1
    return result


@njit(cache=True, nogil=True)
def pair_product(
    left: np.ndarray, right: np.ndarray, columns: np.ndarray, first: int, second: int, both: bool, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Runs two tables side by side from (`first`, `second`), reaching only the pairs that occur.

    `columns` [C, 2] pairs their columns; with `both`, a pair dies when either side does. Returns the
    table [Q, C], which starts in state 1, and the pairs [Q, 2]. Both are empty if Q would pass `limit`.
    """
    limit = max(min(limit, len(left) * len(right) + 1), 2)
    table, pairs = np.empty((limit, len(columns)), np.int32), np.zeros((limit, 2), np.int32)
    slots, pair = _empty_slots(limit), np.zeros(2, np.int32)
    pairs[1, 0], pairs[1, 1] = first, second
    slots[_find_row(slots, pairs, pairs[1])] = 1
    table[0], count, state = 0, 2, 1
    while state < count:
        from_left, from_right, target = left[pairs[state, 0]], right[pairs[state, 1]], 0
        for column in range(len(columns)):
            a, b = from_left[columns[column, 0]], from_right[columns[column, 1]]
            if (a == 0 or b == 0) if both else (a == 0 and b == 0):
                table[state, column] = 0
                continue
            if target == 0 or a != pair[0] or b != pair[1]:  # neighbouring columns mostly agree
                pair[0], pair[1] = a, b
                at = _find_row(slots, pairs, pair)
                if slots[at] < 0:
                    if count == limit:
                        return table[:0].copy(), pairs[:0].copy()
                    pairs[count, 0], pairs[count, 1], slots[at] = a, b, count
                    count += 1
                target = slots[at]
            table[state, column] = target
        state += 1
    return table[:count].copy(), pairs[:count].copy()


@njit(cache=True, nogil=True)
def word_effects(
    table: np.ndarray, letters: np.ndarray, ends: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """What each word does to every state. Word i is the columns `letters[ends[i - 1]:ends[i]]`.

    Returns the distinct effects [F, states] and each word's effect; both empty if F would pass `limit`.
    """
    states, width = table.shape
    limit = min(limit, len(letters) + 1)
    effects, then = np.empty((limit + 1, states), np.int32), np.empty((limit + 1, width), np.int32)
    effects[0], then[0] = np.arange(states), -1
    slots, of_word, count, start = _empty_slots(limit), np.empty(len(ends), np.int32), 1, 0
    slots[_find_row(slots, effects, effects[0])] = 0
    for word in range(len(ends)):
        effect = 0
        for letter in letters[start : ends[word]]:
            if then[effect, letter] < 0:
                for state in range(states):
                    effects[count, state] = table[effects[effect, state], letter]
                at = _find_row(slots, effects, effects[count])
                if slots[at] < 0:
                    if count >= limit:
                        return effects[:0].copy(), of_word[:0].copy()
                    slots[at], then[count] = count, -1
                    count += 1
                then[effect, letter] = slots[at]
            effect = then[effect, letter]
        of_word[word], start = effect, ends[word]
    return effects[:count].copy(), of_word


@njit(cache=True, nogil=True)
def word_targets(table: np.ndarray, letters: np.ndarray, ends: np.ndarray, state: int) -> np.ndarray:
    """Where each word leads from one state."""
    targets, start = np.empty(len(ends), np.int32), 0
    for word in range(len(ends)):
        target = state
        for letter in letters[start : ends[word]]:
            target = table[target, letter]
        targets[word], start = target, ends[word]
    return targets
