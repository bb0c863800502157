"""How the bounds on a completion's length meet an automaton."""

from dataclasses import dataclass

import numpy as np

from ...cpu.jit import jit
from ..automata.tables import FAR, leads_into
from .automaton import TokenAutomaton


@dataclass(frozen=True)
class Horizon:
    """Both count the completion's tokens; an end token is not one of them."""

    min_tokens: int
    max_tokens: int

    def holds(self, tokens: int) -> bool:
        return self.min_tokens <= tokens <= self.max_tokens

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
        early = [lasting]
        for _ in range(horizon.min_tokens):
            earlier = leads_into(automaton.table, early[-1])
            if np.array_equal(earlier, early[-1]):
                break
            early.append(earlier)
        self._early = np.array(early)  # by the tokens left to `min_tokens`; the last serves for any more

    def viable(self, steps: int) -> np.ndarray:
        """[Q]: the states that can still be satisfied, after `steps` tokens."""
        if steps > self.horizon.min_tokens:
            return self.automaton.distance <= self.horizon.max_tokens - steps
        return self._early[min(self.horizon.min_tokens - steps, len(self._early) - 1)]

    def phase(self, steps: int) -> int:
        """The fewest steps that give the same `distance`, apart from what would then come too late."""
        least = self.horizon.min_tokens
        return least + 1 if steps > least else steps if least - steps < len(self._early) - 1 else 0

    def distance(self, states: np.ndarray, steps: int) -> np.ndarray:
        """The fewest tokens to acceptance from `states`, after `steps` tokens; FAR if it is too late."""
        return np.where(self.viable(steps)[states], self.automaton.distance[states], FAR)

    def walk(self, state: int, steps: int, tokens: np.ndarray) -> tuple[int, ...] | None:
        """A way to acceptance that always takes the first of `tokens` to come nearest. None at a dead end."""
        automaton, bounds = self.automaton, (steps, self.horizon.min_tokens, self.horizon.max_tokens)
        columns = automaton.classes.take(tokens)
        arrived, path = _walk(automaton.table, automaton.distance, self._early, columns, state, *bounds)
        return tuple(tokens.take(path).tolist()) if arrived else None


@jit()
def _walk(
    table: np.ndarray,
    distance: np.ndarray,
    early: np.ndarray,
    columns: np.ndarray,
    state: int,
    steps: int,
    least: int,
    most: int,
) -> tuple[bool, np.ndarray]:
    path = np.empty(max(most - steps, 0), np.int64)
    for taken in range(len(path) + 1):
        if steps + taken >= least and distance[state] == 0:
            return True, path[:taken]
        after, nearest = steps + taken + 1, most - steps - taken
        for choice in range(len(columns)):
            target = table[state, columns[choice]]
            if distance[target] < nearest and (
                after > least or early[min(least - after, len(early) - 1), target]
            ):
                nearest, path[taken] = distance[target], choice
        if nearest == most - steps - taken:
            break
        state = table[state, columns[path[taken]]]
    return False, path
