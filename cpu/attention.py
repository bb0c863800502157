"""Attention that reads keys and values where they lie, for texts that are lists of slots."""

from typing import Any

import numpy as np

from .simd import exp, full, inner, kernel, load, prefetch, store, total
from .threads import Team, in_parallel, team

_LANES, _LINE = 8, 16  # floats in a register, and in a cache line


def attend_in_place(
    query: np.ndarray,
    key: np.ndarray,
    value: np.ndarray,
    result: np.ndarray,
    pools: np.ndarray,
    spans: np.ndarray,
    texts: np.ndarray,
    slots: np.ndarray,
    scale: float,
) -> None:
    """The first four are [tokens, heads, head size]. Each token's key and value go to its text's last slot.

    `pools` [runs] are the addresses of arrays [key heads, slots, 2, head size].
    `spans` [runs, 3]: a run's first token, one past its last, and how many slots its pool has.
    `texts` [tokens, 2]: where the text that ends in each token starts in `slots`, and its length.
    """
    # Each task's weights, with no cache line shared between two.
    room = np.zeros((len(pools) * key.shape[1], texts[:, 1].max() + 2 * _LINE), np.float32)
    _attend(
        team(), ((query, key, value, result), pools, spans, texts, slots, scale, (0,) * query.shape[2], room)
    )


@inner
def _attend_head(
    task: int, arrays: Any, pools: Any, spans: Any, texts: Any, slots: Any, scale: float, size: Any, room: Any
) -> None:
    """One key head of one run, so a slot that rows share is read from memory once."""
    query, key, value, result = arrays
    heads, sources, width, weights = query.shape[1], key.shape[1], len(size), room[task]
    run, source = task // sources, task % sources
    pool, base = pools[run], source * spans[run, 2]
    for token in range(spans[run, 0], spans[run, 1]):
        first, length = max(texts[token, 0], 0), texts[token, 1]
        written, new = (base + slots[first + length - 1]) * 2 * width, (token * sources + source) * width
        if token == spans[run, 0]:  # the weights have pushed them out of every cache since the last step
            for at in range(length):
                for line in range(0, 2 * width, _LINE):
                    prefetch(pool, (base + slots[first + at]) * 2 * width + line)
        store(pool, written, load(key, new, size))
        store(pool, written + width, load(value, new, size))
        for head in range(source * heads // sources, (source + 1) * heads // sources):
            asked, top = load(query, (token * heads + head) * width, size) * scale, np.float32(-np.inf)
            for at in range(length):
                weights[at] = total(asked * load(pool, (base + slots[first + at]) * 2 * width, size))
                top = max(top, weights[at])
            for at in range(0, length, _LANES):
                store(weights, at, exp(load(weights, at, _LANES) - top))
            mixed, mass = full(0, size), np.float32(0)
            for at in range(length):
                mixed += load(pool, (base + slots[first + at]) * 2 * width + width, size) * weights[at]
                mass += weights[at]
            store(result, (token * heads + head) * width, mixed * (1 / mass))


_all_heads = in_parallel(_attend_head)


@kernel
def _attend(team: Team, arguments: Any) -> None:
    _all_heads(team, len(arguments[-1]), arguments)
