"""EM for a dense HMM: forward-backward on batches of texts, in torch, on any device."""

from collections.abc import Iterator
from typing import NamedTuple

import torch

from ..dense import DenseHmm
from .batches import batches
from .recipe import Recipe
from .samples import Samples

_BATCH_FLOATS = 1 << 26  # tokens × states


class DenseCounts(NamedTuple):
    initial: torch.Tensor  # [H]
    moves: torch.Tensor  # [H, H]
    emitted: torch.Tensor  # [V, H]

    @staticmethod
    def zeros(states: int, tokens: int, device: torch.device) -> "DenseCounts":
        shapes = (states,), (states, states), (tokens, states)
        return DenseCounts(*(torch.zeros(shape, device=device) for shape in shapes))


def expected_counts(hmm: DenseHmm, parts: list[Samples]) -> DenseCounts:
    counts = DenseCounts.zeros(hmm.states, len(hmm.emissions), hmm.emissions.device)
    for columns in _batches(hmm, parts):
        alphas, totals = _forward(hmm, columns)
        later = alphas[0][:0]  # β of the texts that go on; it is 1 at a text's end
        for t in reversed(range(len(columns))):
            beta = torch.cat([later, torch.ones_like(alphas[t][len(later) :])])
            posterior = alphas[t] * beta
            counts.emitted.index_add_(0, columns[t], posterior)
            if t:
                arriving = hmm.emissions[columns[t]].mul_(beta).div_(totals[t])
                counts.moves.addmm_(alphas[t - 1][: len(arriving)].T, arriving)
                later = arriving @ hmm.transitions.T
            else:
                counts.initial.add_(posterior.sum(0))
    counts.moves.mul_(hmm.transitions)
    return counts


def log_likelihood(hmm: DenseHmm, parts: list[Samples]) -> torch.Tensor:
    totals = (torch.cat(_forward(hmm, columns)[1]).log().sum() for columns in _batches(hmm, parts))
    return sum(totals, hmm.emissions.new_zeros(()))


def maximise(counts: DenseCounts, recipe: Recipe) -> DenseHmm:
    """Each state leans to the frequencies of all states and all tokens. It uses `counts` up."""
    visits, seen = counts.emitted.sum(0) + recipe.prior, counts.emitted.sum(1) + recipe.floor
    usual = visits / visits.sum()
    initial, moves = counts.initial + min(recipe.prior, 1) * usual, counts.moves.add_(recipe.prior * usual)
    emissions = counts.emitted.add_(recipe.shrinkage * (seen / seen.sum())[:, None])
    moves /= moves.sum(1, keepdim=True)
    emissions /= emissions.sum(0)
    return DenseHmm((initial / initial.sum()).cpu().numpy(), moves, emissions)


def _forward(hmm: DenseHmm, columns: list[torch.Tensor]) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    """By position: p(state | tokens up to it) [texts, H], and p(its token | those before) [texts, 1]."""
    alphas, totals = list[torch.Tensor](), list[torch.Tensor]()
    for tokens in columns:
        belief = alphas[-1][: len(tokens)] @ hmm.transitions if alphas else hmm.tensor(hmm.initial)
        joint = hmm.emissions[tokens].mul_(belief)
        totals.append(joint.sum(1, keepdim=True))
        alphas.append(joint.div_(totals[-1]))
    return alphas, totals


def _batches(hmm: DenseHmm, parts: list[Samples]) -> Iterator[list[torch.Tensor]]:
    """Each position's tokens."""
    for batch in batches(parts, _BATCH_FLOATS // hmm.states, hmm.emissions.device):
        yield [*batch.tokens.split(batch.sizes)]
