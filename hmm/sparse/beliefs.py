"""The sparse HMM's forward step, and its chances for the next token."""

import numpy as np

from ...cpu.simd import kernel, load, total


@kernel
def advance_belief(
    belief: np.ndarray,
    group: int,
    emission: np.ndarray,
    direct: tuple[np.ndarray, np.ndarray, np.ndarray],
    backoff_from: np.ndarray,
    backoff_to: np.ndarray,
    result: np.ndarray,
) -> None:
    """`result` [H] after a token of `group`. `direct` is compressed rows: spans, targets and weights."""
    (spans, targets, weights), first = direct, group * len(emission)
    posterior = belief[first : first + len(emission)] * emission
    posterior /= posterior.sum()
    result[:] = 0
    for rank in range(len(backoff_to)):
        share = np.float32(0)
        for k in range(len(emission)):
            share += posterior[k] * backoff_from[first + k, rank]
        for state in range(len(result)):
            result[state] += share * backoff_to[rank, state]
    for k in range(len(emission)):
        for at in range(spans[first + k], spans[first + k + 1]):
            result[targets[at]] += posterior[k] * weights[at]


@kernel
def next_token_probabilities(
    beliefs: np.ndarray, groups: np.ndarray, emissions: np.ndarray, width: tuple[int, ...]
) -> np.ndarray:
    size, result = len(width), np.empty((len(beliefs), len(groups)), np.float32)
    for row in range(len(beliefs)):
        for token in range(len(groups)):
            belief = load(beliefs, row * beliefs.shape[1] + groups[token] * size, width)
            result[row, token] = total(belief * load(emissions, token * size, width))
    return result
