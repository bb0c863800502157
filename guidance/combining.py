"""Joins the language model's opinion of each next token with the HMM's."""

import numpy as np

from ..cpu.softmax import log_sums
from ..decoding.request import Request


def log_sum(scores: np.ndarray) -> float:
    return log_sums(scores.reshape(1, -1)).item()


def combine(log_lm: np.ndarray, log_next: np.ndarray, log_met: np.ndarray, request: Request) -> np.ndarray:
    """Unnormalised log scores. An exponent of 0 switches its factor off, even where that factor is 0."""
    if request.combine == "bayes":
        return log_lm + np.float32(request.strength) * log_met if request.strength else log_lm.copy()
    if request.weight in (0, 1):
        return log_next + log_met if request.weight else log_lm.copy()
    return np.float32(request.weight) * (log_next + log_met) + np.float32(1 - request.weight) * log_lm


def restrict(scores: np.ndarray, log_lm: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """`scores` [V] on the allowed tokens. If they are all zero the masked model decides, and then chance."""
    for choice in (scores, log_lm):
        masked = np.where(allowed & (choice > -np.inf), choice, np.float32(-np.inf))  # drops NaN too
        if masked.max() > -np.inf:
            return masked
    return np.where(allowed, np.float32(0), np.float32(-np.inf))
