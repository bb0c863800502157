"""The dynamic program of `base.py` for a sparse HMM. `sparse_plan.py` says how it is kept small."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..constraints.automata.tables import depths
from ..constraints.tokens.automaton import TokenAutomaton
from ..constraints.tokens.horizon import Horizon, Reach
from ..constraints.tokens.vocabulary import FAMILIES, Vocabulary
from ..cpu.threads import team
from .base import Lookahead
from .sparse_flow import Flow, make_tiles, through_transitions
from .sparse_kernels import FILL, SKIP, STOP, emit_shared, fill_step
from .sparse_plan import make_plan
from .sparse_scores import best_tokens, score_tokens

if TYPE_CHECKING:
    from .sparse import SparseHmm


class SparseLookahead(Lookahead):
    def __init__(
        self, hmm: "SparseHmm", automata: Sequence[TokenAutomaton], vocabulary: Vocabulary, horizon: Horizon
    ) -> None:
        self.hmm, flow, steps = hmm, hmm.flow(vocabulary), horizon.max_tokens
        row_costs = (flow.spans[:, -1] - flow.spans[:, 0]) + hmm.states * (len(hmm.backoff_to) + 24)
        self.plans = [make_plan(hmm, automaton, vocabulary, row_costs) for automaton in automata]
        # Index t holds W_{t+1}: no token is scored against W_0.
        self.values = [np.empty((steps, len(p.slot_group), len(hmm.width)), np.float32) for p in self.plans]
        self.exponents = [np.empty((steps, len(p.table)), np.float32) for p in self.plans]
        self.nbytes = sum(array.nbytes for array in self.values + self.exponents)
        self._fill(flow, automata, horizon)

    def log_joint(self, index: int, beliefs: np.ndarray, states: Sequence[int], steps: int) -> np.ndarray:
        plan, tables = self.plans[index], self._tables(index, steps)
        result = np.empty((len(beliefs), len(self.hmm.groups)), np.float32)
        scales = np.empty_like(result[0])
        for joint, belief, state in zip(result, beliefs, states, strict=True):
            score_tokens(plan, self.hmm.emissions, belief, int(state), *tables, joint, scales, self.hmm.width)
            with np.errstate(divide="ignore"):
                np.add(np.log(joint, out=joint), scales, out=joint)
        return result

    def best_tokens(
        self,
        beliefs: np.ndarray,
        states: Sequence[int],
        steps: int,
        logits: np.ndarray,
        offsets: np.ndarray,
        strength: float,
        count: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        texts, rows = (beliefs, np.array(states, np.int64)), (np.ascontiguousarray(logits), offsets)
        plan, tables = self.plans[0], self._tables(0, steps)
        keys, log_met = best_tokens(plan, self.hmm.emissions, *texts, *tables, *rows, float(strength), count)
        order = keys.argsort()[np.count_nonzero(keys < 0) :]
        return *np.divmod(keys[order], logits.shape[1]), log_met[order]

    def _tables(self, index: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
        return self.values[index][steps], self.exponents[index][steps]

    def _fill(self, flow: Flow, automata: Sequence[TokenAutomaton], horizon: Horizon) -> None:
        plans, width, threads = self.plans, self.hmm.width, team()
        # The shared rows of all automata go through the transitions together.
        families = np.concatenate([np.repeat(np.arange(FAMILIES), np.diff(p.family_rows)) for p in plans])
        tiles, numbers = make_tiles(flow, families, np.vstack([p.row_needs for p in plans]), len(width))
        numbers = np.split(numbers, np.cumsum([len(plan.shared) for plan in plans])[:-1])
        actions = [_actions(automaton, horizon) for automaton in automata]
        for its_actions, values, exponents in zip(actions, self.values, self.exponents, strict=True):
            values[-1], exponents[-1] = 1, np.where(its_actions[-1] == STOP, 0, -np.inf)
        for steps in range(horizon.max_tokens - 1, 0, -1):
            later = [self._tables(i, steps) for i in range(len(plans))]
            row_exponents = [
                emit_shared(threads, plan, flow, tiles, numbers[i], actions[i][steps], *later[i], width)
                for i, plan in enumerate(plans)
            ]
            through_transitions(threads, flow, tiles)
            for i, plan in enumerate(plans):
                shared, now = (tiles.result, numbers[i], row_exponents[i]), self._tables(i, steps - 1)
                fill_step(threads, plan, self.hmm.blocks, shared, actions[i][steps], later[i], now, width)


def _actions(automaton: TokenAutomaton, horizon: Horizon) -> np.ndarray:
    """[max_tokens + 1, Q]: what becomes of each state after each number of tokens."""
    reach, earliest = Reach(automaton, horizon), depths(automaton.table, automaton.start)
    actions = np.full((horizon.max_tokens + 1, len(earliest)), SKIP, np.int8)
    for steps, row in enumerate(actions):
        row[reach.viable(steps) & (earliest <= steps)] = FILL
        row[horizon.stops(automaton, steps)] = STOP
    return actions
