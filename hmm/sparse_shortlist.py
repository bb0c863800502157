"""Finds the best next tokens under Bayes' rule without scoring those that cannot be among them.

W is at most its scale, so p(α | prefix, x) is at most the scale of the state that x leads to. A token
whose logit cannot reach the worst of the best so far, even with that, costs one comparison.
"""

import heapq
import math

import numpy as np
from numba import njit

from .sparse_plan import Plan


@njit(cache=True, nogil=True, error_model="numpy")
def best_tokens(
    plan: Plan,
    groups: np.ndarray,
    emissions: np.ndarray,
    beliefs: np.ndarray,
    states: np.ndarray,
    values: np.ndarray,
    scales: np.ndarray,
    logits: np.ndarray,
    offsets: np.ndarray,
    strength: float,
    count: int,
) -> np.ndarray:
    """[≤ count, 3]: row, token and log p(α | prefix, token), by logit + offset + strength · that."""
    size, classes, slots = emissions.shape[1], plan.token_class, plan.slots
    best, worst = [(-np.inf, 0, 0, 0.0)] * count, -np.inf
    for row, state in enumerate(states):
        targets, line = plan.table[state], logits[row]
        ceilings = (offsets[row] + strength * scales[targets] + 1e-3).astype(np.float32)
        for token in range(len(line)):
            if line[token] + ceilings[classes[token]] > worst:
                target, group, joint, alone = targets[classes[token]], groups[token], 0.0, 0.0
                for k in range(size):
                    chance = beliefs[row, group * size + k] * np.float64(emissions[token, k])
                    joint, alone = joint + chance * values[slots[target, group], k], alone + chance
                log_met = float(math.log(joint / alone) + scales[target])
                score = line[token] + offsets[row] + strength * log_met
                if score > worst:
                    heapq.heapreplace(best, (score, row, token, log_met))
                    worst = best[0][0]
    found = sorted([entry[1:] for entry in best if entry[0] > -np.inf])
    result = np.empty((len(found), 3))
    for at, entry in enumerate(found):
        result[at, 0], result[at, 1], result[at, 2] = entry
    return result
