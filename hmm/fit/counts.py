"""The E step: expected counts of a sparse HMM's transitions and emissions.

Every token that the language model might have written at a position is counted there, as if it ended the
text. The likeliest weigh their probability, and the drawn token stands for the tail when it is not among
them. What followed the drawn token then corrects which states it is shared between:

    c_t(k, j) = A[k, j] · B[j, x_t] · (β_t(j) − 1) / p(x_t | x_<t)
    count(k → j) += α_{t-1}(k) · c_t(k, j)
    β_{t-1}(k) = Σ_x weight(x) · p(x | k) / p(x | x_<t) + Σ_j c_t(k, j)

On plain text this is forward-backward. On soft targets it has the same expectation, with far less noise.
"""

import math
from typing import NamedTuple

import numpy as np

from ...cpu.jit import jit
from ..sparse.hmm import SparseHmm
from .samples import Samples

_kernel = jit(fastmath=True)
with np.errstate(invalid="ignore"):
    _HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)  # numba has no float16


class Counts(NamedTuple):
    """Row H of the transitions is the start of a text."""

    moves: np.ndarray  # [2, H + K, H]: into the likeliest tokens, and into the others, which are far noisier
    emitted: np.ndarray  # [V, K]

    @staticmethod
    def zeros(states: int, tokens: int, size: int) -> "Counts":
        return Counts(np.zeros((2, states + size, states), np.float32), np.zeros((tokens, size)))


def expected_counts(hmm: SparseHmm, parts: list[Samples]) -> Counts:
    moves, counts = _moves(hmm), Counts.zeros(hmm.states, *hmm.emissions.shape)
    for part in parts:
        text, model = _text(hmm, part), (hmm.groups, moves, hmm.emissions, hmm.width)
        alphas, totals = _forward(part.tokens, text[1], *model)
        # Positions that follow the same group go together, so that its rows of the matrices stay in cache.
        betas, in_tail = _count_each_token(*text, np.argsort(text[1], kind="stable"), alphas, *model, *counts)
        _correct(*text[:2], alphas, totals, betas, in_tail, *model, *counts)
    for array, parameters in zip(counts, (moves, hmm.emissions), strict=True):
        array *= parameters  # the kernels leave this factor out
    return counts


def log_likelihood(hmm: SparseHmm, parts: list[Samples]) -> float:
    """Summed over positions, and estimated from the soft targets where there are any."""
    model, total = (hmm.groups, _moves(hmm), hmm.emissions, hmm.width), 0.0
    for part in parts:
        text = _text(hmm, part)
        total += _score(*text, _forward(part.tokens, text[1], *model)[0], *model)
    return total


def _moves(hmm: SparseHmm) -> np.ndarray:
    return np.vstack([hmm.transitions(), np.tile(hmm.initial, (len(hmm.width), 1))])


def _text(hmm: SparseHmm, part: Samples) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Tokens, the first state of the group that each follows, and the soft targets."""
    sources = np.where(part.firsts, hmm.states, np.roll(hmm.groups[part.tokens], 1) * len(hmm.width))
    return part.tokens, sources.astype(np.int32), part.top_tokens, part.top_probs.view(np.uint16), _HALVES


@_kernel
def _forward(
    tokens: np.ndarray,
    sources: np.ndarray,
    groups: np.ndarray,
    moves: np.ndarray,
    emissions: np.ndarray,
    width: tuple[int, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """α before each token [N + 1, K], and the token's probability [N]."""
    size = len(width)
    alphas, totals = np.zeros((len(tokens) + 1, size), np.float32), np.zeros(len(tokens), np.float32)
    for n, token in enumerate(tokens):
        if sources[n] == moves.shape[1]:
            alphas[n] = 0
            alphas[n, 0] = 1
        for j in range(size):
            for k in range(size):
                alphas[n + 1, j] += alphas[n, k] * moves[sources[n] + k, groups[token] * size + j]
            alphas[n + 1, j] *= emissions[token, j]
            totals[n] += alphas[n + 1, j]
        for j in range(size):
            alphas[n + 1, j] /= totals[n]
    return alphas, totals


@_kernel
def _count_each_token(
    tokens: np.ndarray,
    sources: np.ndarray,
    top_tokens: np.ndarray,
    top_probs: np.ndarray,
    halves: np.ndarray,
    order: np.ndarray,
    alphas: np.ndarray,
    groups: np.ndarray,
    moves: np.ndarray,
    emissions: np.ndarray,
    width: tuple[int, ...],
    counts: np.ndarray,
    emitted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns β's first term [N, K], shifted so that α · β = 1, and whether each token is in the tail."""
    size, top, source = len(width), top_tokens.shape[1], -1
    betas, in_tail = np.zeros((len(tokens), size), np.float32), np.ones(len(tokens), np.bool_)
    reached, chances, totals = np.empty((3, size), np.float32)
    alpha, emission = np.empty((2, size), np.float32)
    # The rows of one group, turned so that each pair of groups has its K × K entries together.
    blocks, gains = (
        np.empty((moves.shape[1], size), np.float32),
        np.zeros((2, moves.shape[1], size), np.float32),
    )
    flat_blocks, flat_gains = blocks.reshape(-1), gains.reshape(-1)
    for at, n in enumerate(order):
        if sources[n] != source:
            source, gains[:] = sources[n], 0
            blocks[:] = moves[source : source + size].T
        alpha[:], totals[:], mass = alphas[n], 0, np.float32(0)
        for rank in range(top + 1):  # the drawn token comes last
            token = np.uint32(top_tokens[n, rank] if rank < top else tokens[n])
            if rank == top and not in_tail[n]:
                break
            weight = halves[top_probs[n, rank]] if rank < top else np.float32(1)
            in_tail[n] &= rank == top or token != tokens[n]
            # Unsigned indices spare the test for negative ones, and the flat ones a multiplication.
            corner, total = np.uint32(groups[token] * size * size), np.float32(0)
            for k in range(size):
                chances[k] = 0
            for j in range(size):
                emission[j], arriving = emissions[token, j], np.float32(0)
                for k in range(size):
                    step = flat_blocks[corner + np.uint32(j * size + k)]
                    chances[k] += step * emission[j]
                    arriving += step * alpha[k]
                reached[j] = arriving
                total += arriving * emission[j]
            share, mass = weight / total, mass + weight
            corner = np.uint32(corner + (rank == top) * blocks.size)
            for j in range(size):
                totals[j] += share * chances[j]
                emitted[token, j] += share * reached[j]
                factor = share * emission[j]
                for k in range(size):
                    flat_gains[corner + np.uint32(j * size + k)] += factor * alpha[k]
        for k in range(size):
            betas[n, k] = totals[k] + 1 - mass
        if at + 1 == len(order) or sources[order[at + 1]] != source:
            for kind in range(2):
                for k in range(size):
                    for state in range(len(blocks)):
                        counts[kind, source + k, state] += gains[kind, state, k]
    return betas, in_tail


@_kernel
def _correct(
    tokens: np.ndarray,
    sources: np.ndarray,
    alphas: np.ndarray,
    totals: np.ndarray,
    betas: np.ndarray,
    in_tail: np.ndarray,
    groups: np.ndarray,
    moves: np.ndarray,
    emissions: np.ndarray,
    width: tuple[int, ...],
    counts: np.ndarray,
    emitted: np.ndarray,
) -> None:
    size = len(width)
    for n in range(len(tokens) - 2, -1, -1):
        if sources[n + 1] == moves.shape[1]:  # nothing follows
            continue
        token, kind = tokens[n], int(in_tail[n])
        for k in range(size):
            for j in range(size):
                row, column = sources[n] + k, groups[token] * size + j
                surprise = (betas[n + 1, j] - 1) / totals[n]
                counts[kind, row, column] += alphas[n, k] * emissions[token, j] * surprise
                emitted[token, j] += alphas[n, k] * moves[row, column] * surprise
                betas[n, k] += moves[row, column] * emissions[token, j] * surprise


@_kernel
def _score(
    tokens: np.ndarray,
    sources: np.ndarray,
    top_tokens: np.ndarray,
    top_probs: np.ndarray,
    halves: np.ndarray,
    alphas: np.ndarray,
    groups: np.ndarray,
    moves: np.ndarray,
    emissions: np.ndarray,
    width: tuple[int, ...],
) -> float:
    size, top, result = len(width), top_tokens.shape[1], 0.0
    for n, drawn in enumerate(tokens):
        for rank in range(top + (drawn not in top_tokens[n])):
            token, total = top_tokens[n, rank] if rank < top else drawn, np.float32(0)
            for k in range(size):
                for j in range(size):
                    total += (
                        alphas[n, k] * moves[sources[n] + k, groups[token] * size + j] * emissions[token, j]
                    )
            result += (halves[top_probs[n, rank]] if rank < top else 1) * math.log(total)
    return float(result)
