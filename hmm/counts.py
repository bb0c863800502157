"""The E step: expected counts of a sparse HMM's transitions and emissions.

Transitions are blocks [G + 1, G, K, K]; the last row of blocks, from state 0, is the initial distribution.
Their counts come in two such arrays: from soft targets, and from drawn tokens, which are far noisier.
"""

import math

import numpy as np
from numba import njit

_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath=True)


@_kernel
def expected_counts(
    tokens: np.ndarray,
    lengths: np.ndarray,
    top_tokens: np.ndarray,
    top_probs: np.ndarray,
    groups: np.ndarray,
    blocks: np.ndarray,
    emissions: np.ndarray,
    soft_share: float,
    block_counts: np.ndarray,
    emission_counts: np.ndarray,
    width: tuple[int, ...],
) -> tuple[float, float]:
    """Adds to the counts. Returns the log-likelihood of the tokens, and its estimate from the soft targets.

    A share 1 - `soft_share` of each position's weight is forward-backward on the token drawn. The rest
    goes to every token that the language model might have drawn there, each seen as the end of the text.
    Its likeliest weigh their probability; the drawn token stands for the tail when it is not among them.
    """
    size, hard_share = len(width), np.float32(1 - soft_share)
    forward, totals = np.zeros((lengths.max() + 1, size), np.float32), np.empty(lengths.max(), np.float32)
    backward, earlier, joint = (
        np.empty(size, np.float32),
        np.empty(size, np.float32),
        np.empty(size, np.float32),
    )
    forward[0, 0] = 1
    likelihood, soft_likelihood, start, top = 0.0, 0.0, 0, top_tokens.shape[1] if soft_share else 0
    for length in lengths:
        for t in range(length):
            source, drawn = groups[tokens[start + t - 1]] if t else len(blocks) - 1, tokens[start + t]
            in_tail = True
            for rank in range(top + 1):  # the drawn token comes last
                token = top_tokens[start + t, rank] if rank < top else drawn
                weight = top_probs[start + t, rank] if rank < top else np.float32(in_tail)
                in_tail = in_tail and token != drawn
                group, total = groups[token], np.float32(0)
                for j in range(size):
                    reached = np.float32(0)
                    for k in range(size):
                        reached += forward[t, k] * blocks[source, group, k, j]
                    joint[j] = reached * emissions[token, j]
                    total += joint[j]
                soft_likelihood += weight * math.log(total)
                share = np.float32(soft_share) * weight / total
                for j in range(size):
                    emission_counts[token, j] += share * joint[j]
                for k in range(size):
                    for j in range(size):
                        step = blocks[source, group, k, j] * emissions[token, j]
                        block_counts[int(rank == top), source, group, k, j] += share * forward[t, k] * step
                totals[t] = total
            for j in range(size):
                forward[t + 1, j] = joint[j] / totals[t]
            likelihood += math.log(totals[t])

        backward[:] = 1
        for t in range(length - 1, -1, -1):
            source, token = groups[tokens[start + t - 1]] if t else len(blocks) - 1, tokens[start + t]
            for k in range(size):
                emission_counts[token, k] += hard_share * forward[t + 1, k] * backward[k]
                earlier[k] = 0
                for j in range(size):
                    step = blocks[source, groups[token], k, j] * emissions[token, j] * backward[j] / totals[t]
                    block_counts[1, source, groups[token], k, j] += hard_share * forward[t, k] * step
                    earlier[k] += step
            backward, earlier = earlier, backward
        start += length
    return likelihood, float(soft_likelihood)
