"""The parts of preferences that read the logits. On a device they run there, and read nothing back."""

from collections.abc import Callable, Sequence

import numpy as np

from ...guidance.combining import log_total
from ...utils.transfers import Array, beside

PENALTY = 12.0  # nats. It is finite, so a preference gives way where the constraint leaves no other token.
PLAUSIBLE = 6.0  # nats below the likeliest token, within which the model itself may go on inside a word
_NEAR = 2.0  # nats below the likeliest token, within which the model wants to end
_LIKELIEST = 64  # tokens

Term = Callable[[Array, Array], None]  # given one row's logits [V], it adds to its bias [V]


def move(logits: Array, barred: np.ndarray | Sequence[int], kept: int) -> None:
    """In `logits` [V], `kept` takes over the probability of the `barred` tokens."""
    tokens = beside(logits, np.append(barred, kept).astype(np.int64))
    total = log_total(logits[tokens])
    logits[tokens] -= np.inf  # assigning a number would make CUDA wait for its copy
    logits[kept] = total


def penalty_if_ending(ends: np.ndarray | Sequence[int], mask: np.ndarray) -> Term:
    """For the tokens of `mask` [V], if the model would like to write one of `ends`."""

    def term(logits: Array, bias: Array) -> None:
        _penalise(bias, mask, logits[beside(logits, np.asarray(ends))].max() > logits.max() - _NEAR)

    return term


def penalty_if_implausible(mask: np.ndarray) -> Term:
    return lambda logits, bias: _penalise(bias, mask, logits < logits.max() - PLAUSIBLE)


def bias_if_likely(values: np.ndarray) -> Term:
    """The likeliest tokens get their `values` [V]."""

    def term(logits: Array, bias: Array) -> None:
        count = min(_LIKELIEST, len(logits))
        likeliest = (
            logits.argpartition(-count)[-count:] if isinstance(logits, np.ndarray) else logits.topk(count)[1]
        )
        bias[likeliest] += beside(bias, values)[likeliest]

    return term


def no_bias(token: int) -> Term:
    """Spares `token` all that came before."""

    def term(logits: Array, bias: Array) -> None:
        bias[token : token + 1] = 0

    return term


def _penalise(bias: Array, mask: np.ndarray, where: Array) -> None:
    if not isinstance(where, np.bool_) or where:
        bias -= (beside(bias, mask) & where) * np.float32(PENALTY)
