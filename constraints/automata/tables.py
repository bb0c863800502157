"""Compiled kernels on transition tables [states, columns]. State 0 is always the dead one."""

import numpy as np

from ...cpu.jit import jit

FAR = 1 << 20  # the distance of a state that cannot accept
_ODD = np.uint64(0x9E3779B97F4A7C15)
_PAIRS = 1 << 18  # so many are quicker to keep in a table than to hash


@jit(inline="always")
def find_row(slots: np.ndarray, stored: np.ndarray, row: np.ndarray) -> int:
    """The place in the hash table `slots` that points to a copy of `row` in `stored`, or a free one."""
    code = np.uint64(0)
    for column in range(len(row)):  # no term waits for the last
        term = (np.uint64(row[column]) + (np.uint64(column + 1) << np.uint64(32))) * _ODD
        code += term ^ (term >> np.uint64(29))
    code = (code * _ODD) >> np.uint64(32)
    at = np.int64(code & np.uint64(len(slots) - 1))
    while slots[at] >= 0:
        other, column = stored[slots[at]], 0
        while column < len(row) and other[column] == row[column]:
            column += 1
        if column == len(row):
            break
        at = (at + 1) & (len(slots) - 1)
    return int(at)


@jit()
def empty_slots(entries: int) -> np.ndarray:
    size = 16
    while size < 2 * entries:
        size *= 2
    return np.full(size, -1, np.int32)


@jit()
def _distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slots = empty_slots(len(rows))
    ids, firsts, count = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32), 0
    for i in range(len(rows)):
        at = find_row(slots, rows, rows[i])
        if slots[at] < 0:
            slots[at], ids[i], firsts[count] = i, count, i
            count += 1
        else:
            ids[i] = ids[slots[at]]
    return ids, firsts[:count]


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers equal rows alike, in order of appearance: (each row's number, each number's first row)."""
    return _distinct_rows(np.ascontiguousarray(rows, np.int32))


def distinct_pairs(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`distinct_rows` of two int32 columns, and far quicker where their numbers are small."""
    height, width = int(a.max()) + 1, int(b.max()) + 1
    return _distinct_pairs(a, b, height, width) if height * width <= _PAIRS else distinct_rows(np.c_[a, b])


@jit()
def _distinct_pairs(a: np.ndarray, b: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    numbers = np.full(height * width, -1, np.int32)
    ids, firsts, count = np.empty(len(a), np.int32), np.empty(min(len(a), len(numbers)), np.int32), 0
    for i in range(len(a)):
        key = np.uint32(a[i] * width + b[i])
        if numbers[key] < 0:
            numbers[key], firsts[count] = count, i
            count += 1
        ids[i] = numbers[key]
    return ids, firsts[:count]


@jit()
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


@jit()
def depths(table: np.ndarray, start: int) -> np.ndarray:
    """[states]: the fewest steps from `start`, or FAR."""
    result, queue = np.full(len(table), FAR, np.int32), np.empty(len(table), np.int32)
    result[start], queue[0], done, queued = 0, start, 0, 1
    while done < queued:
        for target in table[queue[done]]:
            if result[np.uint32(target)] == FAR:
                result[target], queue[queued] = result[queue[done]] + 1, target
                queued += 1
        done += 1
    return result


@jit()
def leads_into(table: np.ndarray, goal: np.ndarray) -> np.ndarray:
    """[states]: whether one step can lead to a state in `goal`."""
    result = np.zeros(len(table), np.bool_)
    for state in range(len(table)):
        for column in range(table.shape[1]):
            if goal[np.uint32(table[state, column])]:
                result[state] = True
                break
    return result


@jit()
def pair_product(
    left: np.ndarray, right: np.ndarray, columns: np.ndarray, first: int, second: int, both: bool, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """Runs two tables side by side from (`first`, `second`), reaching only the pairs that occur.

    `columns` [C, 2] pairs their columns; with `both`, a pair dies when either side does. Returns the
    table [Q, C], which starts in state 1, and the pairs [Q, 2]. Both are empty if Q would pass `limit`.
    """
    limit = max(min(limit, len(left) * len(right) + 1), 2)
    table, pairs = np.empty((limit, len(columns)), np.int32), np.zeros((limit, 2), np.int32)
    direct = len(left) * len(right) <= _PAIRS  # then a pair is its own place, and needs no hashing
    slots = np.full(len(left) * len(right), -1, np.int32) if direct else empty_slots(limit)
    pair = np.zeros(2, np.int32)
    pairs[1, 0], pairs[1, 1] = first, second
    slots[first * len(right) + second if direct else find_row(slots, pairs, pairs[1])] = 1
    table[0], count, state = 0, 2, 1
    while state < count:
        from_left, from_right, target = left[pairs[state, 0]], right[pairs[state, 1]], 0
        for column in range(len(columns)):
            a, b = from_left[np.uint32(columns[column, 0])], from_right[np.uint32(columns[column, 1])]
            if (a == 0 or b == 0) if both else (a == 0 and b == 0):
                table[state, column] = 0
                continue
            if direct and slots[np.uint32(a * len(right) + b)] >= 0:
                target = slots[np.uint32(a * len(right) + b)]
            elif direct or target == 0 or a != pair[0] or b != pair[1]:  # neighbouring columns mostly agree
                pair[0], pair[1] = a, b
                at = a * len(right) + b if direct else find_row(slots, pairs, pair)
                if slots[at] < 0:
                    if count == limit:
                        return table[:0].copy(), pairs[:0].copy()
                    pairs[count, 0], pairs[count, 1], slots[at] = a, b, count
                    count += 1
                target = slots[at]
            table[state, column] = target
        state += 1
    return table[:count].copy(), pairs[:count].copy()
