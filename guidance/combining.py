"""Joins the language model's opinion of each next token with the HMM's."""

from typing import Protocol

import numpy as np

from ..cpu.softmax import log_sums
from ..utils.transfers import Array


class Rule(Protocol):
    """A request's fields that say how the two are joined."""

    @property
    def combine(self) -> str: ...
    @property
    def strength(self) -> float: ...
    @property
    def weight(self) -> float: ...


def log_sum(scores: np.ndarray) -> float:
    return log_sums(scores.reshape(1, -1)).item()


def log_total(scores: Array) -> Array:
    """`log_sum` that leaves a device's result there."""
    return log_sum(scores) if isinstance(scores, np.ndarray) else scores.flatten().logsumexp(0)


def combine(log_lm: Array, log_next: Array, log_met: Array, rule: Rule) -> Array:
    """Unnormalised log scores. An exponent of 0 switches its factor off, even where that factor is 0."""
    if rule.combine == "bayes":
        return log_lm + rule.strength * log_met if rule.strength else log_lm
    if rule.weight in (0, 1):
        return log_next + log_met if rule.weight else log_lm
    return rule.weight * (log_next + log_met) + (1 - rule.weight) * log_lm


def restrict(scores: np.ndarray, log_lm: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """`scores` [V] on the allowed tokens. If they are all zero the masked model decides, and then chance."""
    for choice in (scores, log_lm):
        masked = np.where(allowed & (choice > -np.inf), choice, np.float32(-np.inf))  # drops NaN too
        if masked.max() > -np.inf:
            return masked
    return np.where(allowed, np.float32(0), np.float32(-np.inf))
