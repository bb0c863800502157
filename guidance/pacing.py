"""Spreads many keywords through a text.

Rare keywords should first appear evenly over the tokens available. A product of small lookaheads does
not see them compete for room, so they drift to the end and pile up there. Pacing raises the lookahead's
exponent for a text that is behind an even schedule, and lowers it a little for one that is ahead.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..utils.transfers import Array

MIN_KEYWORDS = 9
_DUE = 0.9  # the share of `max_tokens` by which all should be written
_GAIN = 0.12  # added to the exponent for each keyword behind
_MOST, _LEAST = 0.6, -0.2  # bounds on what is added
_GROWTH, _UTMOST = 0.03, 3.0  # of `Wait.urge`: for each token, and in all


@dataclass(frozen=True)
class Pace:
    keywords: int
    max_tokens: int
    log_met: float  # log p_hmm(α) before the first token; negative

    def __call__(self, log_met: Array, steps: int) -> Array:
        """An increasing function of `log_met` alone, so beams stay comparable."""
        unwritten, room = max(1 - steps / (_DUE * self.max_tokens), 0), 1 - steps / self.max_tokens
        on_schedule = unwritten * (self.log_met + self.keywords * math.log(room))
        behind = on_schedule - log_met
        gain = _GAIN * self.keywords / -self.log_met  # for each nat
        added = (gain * behind).clip(_LEAST, _MOST)
        return log_met - added * (behind - added / (2 * gain))  # the integral of the exponent


class Wait(NamedTuple):
    """How long a format's keywords have been passed over. Its free text cannot close without them, and would
    otherwise ramble on until `max_tokens`."""

    least: float = math.inf  # the least that they have still cost
    tokens: int = 0  # written since then, where one could have stood

    def after(self, cost: float, passed_over: bool) -> "Wait":
        return Wait(cost) if cost < self.least - 0.01 else Wait(self.least, self.tokens + passed_over)

    @property
    def urge(self) -> np.float32:
        """A factor on their lookahead's exponent."""
        return np.float32(min(1 + _GROWTH * self.tokens, _UTMOST))
