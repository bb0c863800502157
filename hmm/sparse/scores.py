"""Scores next tokens against the sparse tables: all of them, or only those that may be among the best.

W is at most its scale, so p(α | prefix, x) is at most the scale of the state that x leads to. Under Bayes'
rule, a token whose logit cannot reach the worst of the best so far, even with that, is not scored.
"""

import math

import numpy as np

from ...cpu.simd import any_above, inner, kernel, load, store, total
from .parameters import Width
from .plan import Plan
from .slots import slot_of

_LOG_2 = math.log(2)
_RUN = 16  # tokens that are passed over together
_Arrays = tuple[np.ndarray, ...]
_Row = tuple[int, int, float, float]  # its number, automaton state, offset and strength


@kernel
def weigh_blocks(
    plan: Plan, belief: np.ndarray, state: int, values: np.ndarray, exponents: np.ndarray, width: Width
) -> tuple[np.ndarray, np.ndarray]:
    """For a token of each block, p(token, α | prefix) = emissions · weights [K] × exp(scale)."""
    size, count = len(width), len(plan.block_group)
    weights, scales = np.ones((count, size), np.float32), np.empty(count, np.float32)
    for block in range(count):
        target, group = plan.table[state, plan.block_class[block]], plan.block_group[block]
        scales[block] = exponents[target] * _LOG_2
        if exponents[target] > -np.inf:
            slot = slot_of(plan.state_slots, plan.slot_group, target, group)
            store(weights, block * size, load(belief, group * size, width) * load(values, slot * size, width))
    return weights, scales


@kernel
def score_tokens(
    token_block: np.ndarray,
    emissions: np.ndarray,
    weights: np.ndarray,
    scales: np.ndarray,
    joint: np.ndarray,
    joint_scales: np.ndarray,
    width: Width,
) -> None:
    """p(token, α | prefix) = `joint` · exp(`joint_scales`), both [V]."""
    size = len(width)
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
) -> tuple[np.ndarray, np.ndarray]:
    """`Lookahead.best_tokens` in no order: row · V + token, or -1 if too few, and log p(α | ·)."""
    best = np.full(count, -np.inf), np.full(count, -1), np.empty(count, np.float32)
    ceilings, tables = np.empty(plan.table.shape[1]), (emissions, beliefs, values, exponents)
    for row in range(len(states)):
        _search_row(plan, tables, logits, (row, states[row], offsets[row], strength), ceilings, best)
    return best[1], best[2]


@inner
def _search_row(
    plan: Plan, tables: _Arrays, logits: np.ndarray, text: _Row, ceilings: np.ndarray, best: _Arrays
) -> None:
    """A keyword's tokens have far higher ceilings than the rest, so they are taken apart, by class."""
    (row, state, offset, strength), spans, scores, usual = text, plan.rare_spans, best[0], -np.inf
    for c in range(len(ceilings)):
        ceilings[c] = offset + strength * _LOG_2 * tables[3][plan.table[state, c]] + 1e-3
        if spans[c] == spans[c + 1]:
            usual = max(usual, ceilings[c])
    for c in range(len(ceilings)):
        for at in range(spans[c], spans[c + 1] if ceilings[c] > usual else spans[c]):
            if logits[row, plan.rare_tokens[at]] + ceilings[c] > scores[0]:
                _offer(plan, tables, logits, text, np.int64(plan.rare_tokens[at]), best)
    first = _next_run(logits, row, 0, scores[0] - usual)
    while first < logits.shape[1]:
        for token in range(first, min(first + _RUN, logits.shape[1])):
            if logits[row, token] + usual > scores[0]:
                ceiling = ceilings[plan.block_class[plan.token_block[token]]]
                if ceiling <= usual and logits[row, token] + ceiling > scores[0]:
                    _offer(plan, tables, logits, text, token, best)
        first = _next_run(logits, row, first + _RUN, scores[0] - usual)


@inner
def _offer(plan: Plan, tables: _Arrays, logits: np.ndarray, text: _Row, token: int, best: _Arrays) -> None:
    """Scores a token. `best` is a heap with the worst on top: scores, row · V + token, and log p(α | ·)."""
    (emissions, beliefs, values, exponents), (row, state, offset, strength) = tables, text
    (scores, keys, log_mets), block, size = best, plan.token_block[token], emissions.shape[1]
    target, group = plan.table[state, plan.block_class[block]], plan.block_group[block]
    slot, joint, alone = slot_of(plan.state_slots, plan.slot_group, target, group), 0.0, 0.0
    for k in range(size):
        chance = beliefs[row, group * size + k] * np.float64(emissions[token, k])
        joint, alone = joint + chance * values[slot, k], alone + chance
    log_met = math.log(joint / alone) + exponents[target] * _LOG_2
    score, at = logits[row, token] + offset + strength * log_met, 0
    if score > scores[0]:
        for _ in range(len(scores)):
            child = 2 * at + 1
            child += child + 1 < len(scores) and scores[child + 1] < scores[child]
            if child >= len(scores) or scores[child] >= score:
                break
            scores[at], keys[at], log_mets[at], at = scores[child], keys[child], log_mets[child], child
        scores[at], keys[at], log_mets[at] = score, row * logits.shape[1] + token, log_met


@inner
def _next_run(logits: np.ndarray, row: int, first: int, bound: float) -> int:
    """The first run from `first` with a logit above `bound`, or else the tokens that make no whole run."""
    for at in range(first, logits.shape[1] - _RUN + 1, _RUN):
        if any_above(load(logits, row * logits.shape[1] + at, _RUN), bound):
            return at
    return max(first, logits.shape[1] // _RUN * _RUN)
