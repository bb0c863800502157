"""The E step: expected counts of a sparse HMM's transitions and emissions, in torch, on any device.

Every token that the language model might have written at a position is counted there, as if it ended the
text. The soft targets have their weights, and the drawn token stands for the tail when it is not among
them. What followed the drawn token then corrects which states it is shared between:

    c_t(k, j) = A[k, j] · B[j, x_t] · (β_t(j) − 1) / p(x_t | x_<t)
    count(k → j) += α_{t-1}(k) · c_t(k, j)
    β_{t-1}(k) = Σ_x weight(x) · p(x | k) / p(x | x_<t) + Σ_j c_t(k, j)

On plain text this is forward-backward. On soft targets it has the same expectation, with far less noise.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..sparse.hmm import SparseHmm
from .batches import Batch, batches
from .samples import Samples

_BATCH_FLOATS = 1 << 24  # tokens × (K² + soft targets)
# Positions × soft targets × K². A CPU wants them in its cache, and a GPU wants few launches.
_CPU_CHUNK, _DEVICE_CHUNK = 1 << 19, 1 << 26


class Counts(NamedTuple):
    """Row H of the transitions is the start of a text."""

    moves: Tensor  # [2, H + K, H]: into the soft targets, and into the others, which are far noisier
    emitted: Tensor  # [V, K]

    @staticmethod
    def zeros(states: int, tokens: int, size: int, device: torch.device) -> "Counts":
        shapes = (2, states + size, states), (tokens, size)
        return Counts(*(torch.zeros(shape, device=device) for shape in shapes))


def expected_counts(hmm: SparseHmm, parts: list[Samples], device: torch.device) -> Counts:
    model, counts = _Model(hmm, device), Counts.zeros(hmm.states, len(hmm.groups), len(hmm.width), device)
    # Each batch is summed apart: float32 would lose one position's share of a count of millions.
    moved, emitted = model.blocks.new_empty(2, *model.blocks.shape), torch.empty_like(counts.emitted)
    for batch in model.batches(parts):
        _count(model, batch, moved.zero_(), emitted.zero_())
        model.by_pair(counts.moves).add_(moved.mul_(model.blocks).unflatten(1, (-1, model.count)))
        counts.emitted.add_(emitted)
    return counts


def log_likelihood(hmm: SparseHmm, parts: list[Samples], device: torch.device) -> Tensor:
    """Summed over positions, and estimated from the soft targets where there are any."""
    model, total = _Model(hmm, device), torch.zeros((), device=device)
    for batch in model.batches(parts):
        forward = _forward(model, batch)
        for _, weights, steps in _soft_targets(model, batch, forward):
            total += (weights * steps.chances.log()).sum()
        total += (forward.in_tail * forward.steps.chances.log()).sum()
    return total


class _Steps(NamedTuple):
    """T tokens at each of N positions."""

    tokens: Tensor  # [N, T]
    pairs: Tensor  # [N, T]: of the last token's group and this one's, as an index of `_Model.blocks`
    blocks: Tensor  # [N, T · K, K]: A[k, j], with j first
    emissions: Tensor  # [N, T, K]: B[j, x]
    alphas: Tensor  # [N, K]: before the token
    reached: Tensor  # [N, T, K]: Σ_k α(k) · A[k, j]
    chances: Tensor  # [N, T]: p(x | x_<t)

    def add_counts(self, factors: Tensor, moved: Tensor, emitted: Tensor) -> None:
        """`factors` [N, T, K] is c(k, j) / A[k, j]. That factor is left out of `moved` too."""
        gains = (factors.flatten(1)[:, :, None] * self.alphas[:, None]).view(self.pairs.numel(), -1)
        moved.view(-1, gains.shape[1]).index_add_(0, self.pairs.flatten(), gains)
        emitted.index_add_(0, self.tokens.flatten(), (factors * self.reached).flatten(0, 1))


class _Model:
    """A sparse HMM on a device. The start of a text is one more group to come from."""

    def __init__(self, hmm: SparseHmm, device: torch.device) -> None:
        self.size, self.count, self.device = len(hmm.width), hmm.states // len(hmm.width), device
        arrays = hmm.groups, hmm.emissions, hmm.transitions(), hmm.initial
        groups, self.emissions, moves, initial = (torch.as_tensor(array, device=device) for array in arrays)
        self.groups, moves = groups.long(), torch.cat([moves, initial.float().expand(self.size, -1)])
        self.blocks = self.by_pair(moves).flatten(0, 1).contiguous()  # [(G + 1) · G, K, K]

    def by_pair(self, moves: Tensor) -> Tensor:
        """[…, H + K, H] seen as […, from group, to group, to j, from k]."""
        return moves.unflatten(-1, (-1, self.size)).unflatten(-3, (-1, self.size)).movedim(-3, -1)

    def batches(self, parts: list[Samples]) -> Iterator[Batch]:
        top = max((part.top_tokens.shape[1] for part in parts), default=0)
        return batches(parts, _BATCH_FLOATS // (self.size**2 + top), self.device)

    def steps(self, sources: Tensor, tokens: Tensor, alphas: Tensor) -> _Steps:
        """For `tokens` [N, T] after the groups `sources` [N], in which the states have `alphas` [N, K]."""
        pairs = sources[:, None] * self.count + _rows(self.groups, tokens)
        blocks, emissions = _rows(self.blocks, pairs).flatten(1, 2), _rows(self.emissions, tokens)
        # On a CPU, these products are several times quicker than their transposes, or sums over K.
        reached = (alphas[:, None] @ blocks.mT).view_as(emissions)
        chances = (reached * emissions) @ alphas.new_ones(self.size)
        return _Steps(tokens, pairs, blocks, emissions, alphas, reached, chances)


def _rows(table: Tensor, indices: Tensor) -> Tensor:
    return table.index_select(0, indices.flatten()).unflatten(0, indices.shape)


class _Forward(NamedTuple):
    sources: Tensor  # [N]: the group that each token follows
    steps: _Steps  # of the drawn tokens: T = 1
    in_tail: Tensor  # [N, 1]: 1 if the drawn token is not among the soft targets, else 0


def _forward(model: _Model, batch: Batch) -> _Forward:
    sources = torch.cat([batch.tokens.new_full((batch.sizes[0],), model.count), model.groups[batch.before]])
    alphas, columns = torch.eye(1, model.size, device=model.device).expand(batch.sizes[0], -1), []
    for groups, tokens in zip(sources.split(batch.sizes), batch.tokens.split(batch.sizes), strict=True):
        columns.append(steps := model.steps(groups, tokens[:, None], alphas[: len(tokens)]))
        alphas = (steps.reached * steps.emissions)[:, 0] / steps.chances
    in_tail = (batch.top_tokens != batch.tokens[:, None].int()).all(1, keepdim=True).float()
    return _Forward(sources, _Steps(*map(torch.cat, zip(*columns, strict=True))), in_tail)


def _soft_targets(model: _Model, batch: Batch, forward: _Forward) -> Iterator[tuple[Tensor, Tensor, _Steps]]:
    """Positions [n], weights [n, T] and steps. Those after one group go together, to stay in the cache."""
    if top := batch.top_tokens.shape[1]:
        floats = _CPU_CHUNK if model.device.type == "cpu" else _DEVICE_CHUNK
        for at in forward.sources.argsort(stable=True).split(max(floats // top // model.size**2, 1)):
            tokens, weights = _rows(batch.top_tokens, at).long(), _rows(batch.top_probs, at).float()
            yield at, weights, model.steps(forward.sources[at], tokens, forward.steps.alphas[at])


def _count(model: _Model, batch: Batch, moved: Tensor, emitted: Tensor) -> None:
    """Adds to `moved` [2, (G + 1) · G, K, K] and `emitted` [V, K]."""
    _, drawn, in_tail = forward = _forward(model, batch)
    surprises = (-in_tail).repeat(1, model.size)  # [N, K]: β − 1 before each token
    for at, weights, steps in _soft_targets(model, batch, forward):
        factors = steps.emissions * (weights / steps.chances)[:, :, None]
        steps.add_counts(factors, moved, emitted)
        surprises[at] += (factors.flatten(1)[:, None] @ steps.blocks)[:, 0] - weights.sum(1, keepdim=True)

    factors, later = drawn.emissions[:, 0] / drawn.chances, surprises[:0]
    columns = (tensor.split(batch.sizes) for tensor in (factors, drawn.blocks, surprises, in_tail))
    for factor, blocks, surprise, tail in reversed([*zip(*columns, strict=True)]):
        factor *= tail + torch.nn.functional.pad(later, (0, 0, 0, len(factor) - len(later)))
        later = surprise + (factor[:, None] @ blocks)[:, 0]
    pairs = drawn.pairs + len(model.blocks) * in_tail.long()
    drawn._replace(pairs=pairs).add_counts(factors[:, None], moved, emitted)
