"""The logarithm of a softmax's denominator."""

import math
from typing import Any

import numpy as np

from .simd import exp, full, inner, kernel, largest, load, maximum, total
from .threads import Team, in_parallel, team

_LANES = 32


def log_sums(scores: np.ndarray) -> np.ndarray:
    """[rows]: log Σ exp over each row of `scores`. NaN counts as -inf."""
    result = np.empty(len(scores))
    _log_sums(team(), np.ascontiguousarray(scores, np.float32), result)
    return result


@inner
def _log_sum(row: int, scores: Any, result: Any) -> None:
    start, end = row * scores.shape[1], (row + 1) * scores.shape[1]
    tail, tops, sums = end - scores.shape[1] % _LANES, full(-np.inf, _LANES), full(0, _LANES)
    for at in range(start, tail, _LANES):
        tops = maximum(load(scores, at, _LANES), tops)
    top = largest(tops)
    for at in range(tail, end):
        top = largest(maximum(load(scores, at, 1), top))
    for at in range(start, tail, _LANES):
        sums += exp(load(scores, at, _LANES) - top)
    mass = np.float64(total(sums))
    for at in range(tail, end):
        mass += total(exp(load(scores, at, 1) - top))
    result[row] = top + math.log(mass)


_all_rows = in_parallel(_log_sum)


@kernel
def _log_sums(team: Team, scores: np.ndarray, result: np.ndarray) -> None:
    _all_rows(team, len(scores), (scores, result))
