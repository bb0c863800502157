"""`repetition_penalty`, as `transformers` has it: on the raw logits of the tokens seen so far."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...cpu.simd import kernel
from ...cpu.softmax import log_sums


@contextmanager
def penalised(
    logits: np.ndarray, seen: np.ndarray, penalty: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Changes `logits` [B, V] at `seen` [B, ·] for the while, and gives their log-sums before and after.

    A copy and a second sum would cost more than the rest of a step's guidance.
    """
    plain = _take_out(logits, seen)
    try:
        others, changed = log_sums(logits), np.where(plain < 0, plain * penalty, plain / penalty)
        _put(logits, seen, changed)
        yield np.logaddexp(others, log_sums(plain)), np.logaddexp(others, log_sums(changed))
    finally:
        _put(logits, seen, plain)


@kernel
def _take_out(logits: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Leaves -inf behind, which is then what a token's second mention takes."""
    taken = np.empty(seen.shape, np.float32)
    for row in range(len(seen)):
        for at in range(seen.shape[1]):
            taken[row, at], logits[row, seen[row, at]] = logits[row, seen[row, at]], -np.inf
    return taken


@kernel
def _put(logits: np.ndarray, seen: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(seen)):
        for at in range(seen.shape[1] - 1, -1, -1):  # the first mention has the value
            logits[row, seen[row, at]] = values[row, at]
