"""Samples on a device, in the order in which forward-backward reads them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from .samples import Samples


class Batch(NamedTuple):
    """All first tokens, then all second ones, and so on.

    The longest texts come first, so those that go on are a prefix of each position's: nothing is padded.
    """

    sizes: list[int]  # the texts that reach each position
    tokens: torch.Tensor  # [N]
    before: torch.Tensor  # [N - sizes[0]]: the token before each one that is not a first
    top_tokens: torch.Tensor  # [N, T] int32
    top_probs: torch.Tensor  # [N, T] float16


def batches(parts: list[Samples], size: int, device: torch.device) -> Iterator[Batch]:
    """Of whole texts, with about `size` tokens. Only one is on the device at a time."""
    for part in parts:
        cuts = np.flatnonzero(np.diff((np.cumsum(part.lengths) - 1) // max(size, 1), prepend=-1, append=-1))
        for first, last in pairwise(cuts.tolist()):
            yield _batch(part.between(first, last), device)


def _batch(samples: Samples, device: torch.device) -> Batch:
    order = np.argsort(-samples.lengths, kind="stable")
    starts = (np.cumsum(samples.lengths) - samples.lengths)[order]
    sizes = (len(order) - np.bincount(samples.lengths).cumsum()[:-1]).tolist()
    places = torch.as_tensor(np.concatenate([starts[:n] + at for at, n in enumerate(sizes)]), device=device)
    arrays = samples.tokens.astype(np.int64), samples.top_tokens, samples.top_probs
    tokens, top_tokens, top_probs = (torch.as_tensor(array, device=device) for array in arrays)
    return Batch(sizes, tokens[places], tokens[places[sizes[0] :] - 1], top_tokens[places], top_probs[places])
