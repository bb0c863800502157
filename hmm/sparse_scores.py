"""Scores next tokens against the sparse tables: all of them, or only those that may be among the best.

W is at most its scale, so p(α | prefix, x) is at most the scale of the state that x leads to. Under Bayes'
rule, a token whose logit cannot reach the worst of the best so far, even with that, is not scored.
"""

import heapq
import math

import numpy as np

from ..cpu.simd import any_above, kernel, load, store, total
from .sparse_plan import Plan
from .sparse_slots import slot_of

_LOG_2 = math.log(2)
_RUN = 8  # tokens that are passed over together


@kernel
def score_tokens(
    plan: Plan,
    emissions: np.ndarray,
    belief: np.ndarray,
    state: int,
    values: np.ndarray,
    exponents: np.ndarray,
    joint: np.ndarray,
    joint_scales: np.ndarray,
    width: tuple[int, ...],
) -> None:
    """p(token, α | prefix) = `joint` · exp(`joint_scales`), both [V]."""
    size, count, token_block = len(width), len(plan.block_group), plan.token_block
    weights, scales = np.ones((count, size), np.float32), np.empty(count, np.float32)
    for block in range(count):
        target, group = plan.table[state, plan.block_class[block]], plan.block_group[block]
        scales[block] = exponents[target] * _LOG_2
        if exponents[target] > -np.inf:
            slot = slot_of(plan.state_slots, plan.slot_group, target, group)
            store(weights, block * size, load(belief, group * size, width) * load(values, slot * size, width))
    for token in range(len(token_block)):
        block = token_block[token]
        joint[token] = total(load(weights, block * size, width) * load(emissions, token * size, width))
        joint_scales[token] = scales[block]


@kernel
def best_tokens(
    plan: Plan,
    emissions: np.ndarray,
    beliefs: np.ndarray,
    states: np.ndarray,
    values: np.ndarray,
    exponents: np.ndarray,
    logits: np.ndarray,
    offsets: np.ndarray,
    strength: float,
    count: int,
) -> np.ndarray:
    """[≤ count, 3]: row, token and log p(α | prefix, token), by logit + offset + strength · that."""
    size, tokens = emissions.shape[1], logits.shape[1]
    token_block, block_class, block_group = plan.token_block, plan.block_class, plan.block_group
    best, worst = [(-np.inf, 0, 0, 0.0)] * count, -np.inf
    for row, state in enumerate(states):
        targets = plan.table[state]
        ceilings = offsets[row] + strength * _LOG_2 * exponents[targets] + 1e-3
        highest = ceilings.max()
        for first in range(0, tokens, _RUN):
            if first + _RUN <= tokens and not any_above(
                load(logits, row * tokens + first, _RUN), worst - highest
            ):
                continue
            for token in range(first, min(first + _RUN, tokens)):
                block = token_block[token]
                if logits[row, token] + ceilings[block_class[block]] > worst:
                    target, group, joint, alone = targets[block_class[block]], block_group[block], 0.0, 0.0
                    slot = slot_of(plan.state_slots, plan.slot_group, target, group)
                    for k in range(size):
                        chance = beliefs[row, group * size + k] * np.float64(emissions[token, k])
                        joint, alone = joint + chance * values[slot, k], alone + chance
                    log_met = float(math.log(joint / alone) + exponents[target] * _LOG_2)
                    score = logits[row, token] + offsets[row] + strength * log_met
                    if score > worst:
                        heapq.heapreplace(best, (score, row, token, log_met))
                        worst = best[0][0]
    found = sorted([entry[1:] for entry in best if entry[0] > -np.inf])
    result = np.empty((len(found), 3))
    for at, entry in enumerate(found):
        result[at, 0], result[at, 1], result[at, 2] = entry
    return result
