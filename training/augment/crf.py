"""A linear-chain CRF: a tagging's score is the sum of its tags' scores and of its transitions'."""

import torch
from torch import Tensor, nn


class Crf(nn.Module):
    """`scores` are [B, T, L], and `real` [B, T] is true on a prefix of each row."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(labels, labels))  # [from, to]
        self.first, self.last = nn.Parameter(torch.zeros(labels)), nn.Parameter(torch.zeros(labels))

    def log_likelihood(self, scores: Tensor, tags: Tensor, real: Tensor) -> Tensor:
        """[B]."""
        final = tags.gather(1, real.sum(1, keepdim=True) - 1)[:, 0]
        emitted = (scores.gather(2, tags[..., None])[..., 0] * real).sum(1)
        own = emitted + self.first[tags[:, 0]] + self.last[final]
        own = own + (self.transitions[tags[:, :-1], tags[:, 1:]] * real[:, 1:]).sum(1)
        first, *rest = scores.unbind(1)
        total = self.first + first
        for here, goes_on in zip(rest, real[:, 1:, None].unbind(1), strict=True):
            total = torch.where(goes_on, (total[..., None] + self.transitions).logsumexp(1) + here, total)
        return own - (total + self.last).logsumexp(1)

    def best(self, scores: Tensor, real: Tensor) -> Tensor:
        """[B, T], by Viterbi's algorithm."""
        total, steps = self.first + scores[:, 0], []
        stay = torch.arange(scores.shape[2], device=scores.device)
        for at in range(1, scores.shape[1]):
            top, sources = (total[..., None] + self.transitions).max(1)
            total = torch.where(real[:, at, None], top + scores[:, at], total)
            steps.append(torch.where(real[:, at, None], sources, stay))
        tags = [(total + self.last).argmax(1, keepdim=True)]
        for sources in reversed(steps):
            tags.append(sources.gather(1, tags[-1]))
        return torch.cat(tags[::-1], 1)
