"""A next-token distribution as a few weighted tokens, whose expectation is the whole of it.

Keywords are mostly rare words, which are seldom among the likeliest anywhere. So only a quarter of the places
go to the likeliest tokens, and the others to a systematic sample of the tail.
"""

import torch
from torch import Tensor


def soft_targets(probs: Tensor, drawn: Tensor, uniform: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Tokens and weights [rows, count], from `probs` [rows, V], which it uses up, and `uniform` [rows].

    The last is the `drawn` token [rows] with no weight, which tells EM that it need not stand for the tail.
    """
    if count < 4 or count == probs.shape[1]:
        weights, tokens = probs.topk(count)
        return tokens, weights
    weights, tokens = probs.topk(count // 4)
    cumulative, draws = probs.scatter_(1, tokens, 0).cumsum_(1), count - count // 4 - 1
    share = cumulative[:, -1:] / draws  # [rows, 1]
    marks = (torch.arange(draws, device=probs.device) + uniform[:, None]) * share
    tail = torch.searchsorted(cumulative, marks.minimum(cumulative[:, -1:]))
    weights = [weights, share.expand(-1, draws), torch.zeros_like(share)]
    return torch.cat([tokens, tail, drawn[:, None]], 1), torch.cat(weights, 1)
