"""How the bounds on a completion's length meet an automaton."""

from dataclasses import dataclass

import numpy as np

from ..automata.tables import FAR
from .automaton import TokenAutomaton


@dataclass(frozen=True)
class Horizon:
    """Both count the completion's tokens; an end token is not one of them."""

    min_tokens: int
    max_tokens: int

    def stops(self, automaton: TokenAutomaton, steps: int) -> np.ndarray:
        """[Q]: the states in which a text is complete and satisfied, once `steps` tokens are drawn."""
        if steps < self.min_tokens:
            return np.zeros_like(automaton.accept)
        stops = automaton.accept if steps == self.max_tokens else automaton.closing | automaton.finished
        return stops & ~automaton.finished if steps == self.min_tokens else stops


class Reach:
    """Which states can still be satisfied in time. Integers only, so nothing underflows."""

    def __init__(self, automaton: TokenAutomaton, horizon: Horizon) -> None:
        self.automaton, self.horizon = automaton, horizon
        # Past `min_tokens` the distance decides. Up to it, a state must also be able to last that long.
        lasting = (automaton.distance <= horizon.max_tokens - horizon.min_tokens) & ~automaton.finished
        self._early: list[np.ndarray] = [lasting]
        for _ in range(horizon.min_tokens):
            earlier = self._early[-1][automaton.table].max(1)
            if np.array_equal(earlier, self._early[-1]):
                break
            self._early.append(earlier)

    def distance(self, states: np.ndarray, steps: int) -> np.ndarray:
        """The fewest tokens to acceptance from `states`, after `steps` tokens; FAR if it is too late."""
        distance = self.automaton.distance[states]
        if steps > self.horizon.min_tokens:
            return np.where(distance <= self.horizon.max_tokens - steps, distance, FAR)
        viable = self._early[min(self.horizon.min_tokens - steps, len(self._early) - 1)]
        return np.where(viable[states], distance, FAR)
