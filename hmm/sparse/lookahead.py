"""The dynamic program of `hmm/base.py` for a sparse HMM. `plan.py` says how it is kept small."""

from collections.abc import Sequence

import numpy as np
import torch

from ...constraints.automata.tables import depths
from ...constraints.tokens.automaton import TokenAutomaton
from ...constraints.tokens.horizon import Horizon, Reach
from ...constraints.tokens.vocabulary import FAMILIES, Vocabulary
from ...cpu.threads import team
from ...utils.transfers import upload
from ..base import Lookahead
from .flow import Flow, make_tiles
from .kernels import FILL, SKIP, STOP, Table, fill
from .parameters import SparseParameters
from .plan import Plan, make_plan
from .scores import best_tokens, score_tokens, weigh_blocks


class SparseLookahead(Lookahead):
    def __init__(
        self,
        hmm: SparseParameters,
        flow: Flow,
        automata: Sequence[TokenAutomaton],
        vocabulary: Vocabulary,
        horizon: Horizon,
    ) -> None:
        self.hmm, size = hmm, len(hmm.width)
        row_costs = (flow.spans[:, -1] - flow.spans[:, 0]) + len(hmm.initial) * (len(hmm.backoff_to) + 24)
        plans = [make_plan(hmm, automaton, vocabulary, row_costs) for automaton in automata]
        # The shared rows of all automata go through the transitions together.
        families = np.concatenate([np.repeat(np.arange(FAMILIES), np.diff(p.family_rows)) for p in plans])
        tiles, numbers = make_tiles(flow, families, np.vstack([plan.row_needs for plan in plans]), size)
        numbers = np.split(numbers, np.cumsum([len(plan.shared) for plan in plans])[:-1])
        self.tables = [
            _last_step(plan, its_numbers, _actions(automaton, horizon), size)
            for plan, its_numbers, automaton in zip(plans, numbers, automata, strict=True)
        ]
        self.nbytes = sum(array.nbytes for table in self.tables for array in (*table.plan, *table[1:]))
        fill(team(), self.tables, flow, tiles, hmm.blocks, hmm.width)

    def log_joint(self, index: int, beliefs: np.ndarray, states: Sequence[int], steps: int) -> np.ndarray:
        plan, tables = self._step(index, steps)
        result = np.empty((len(beliefs), len(self.hmm.groups)), np.float32)
        scales = np.empty_like(result[0])
        for joint, belief, state in zip(result, beliefs, states, strict=True):
            blocks = weigh_blocks(plan, belief, int(state), *tables, self.hmm.width)
            score_tokens(plan.token_block, self.hmm.emissions, *blocks, joint, scales, self.hmm.width)
            with np.errstate(divide="ignore"):
                np.add(np.log(joint, out=joint), scales, out=joint)
        return result

    def log_joint_on(
        self, device: torch.device, index: int, beliefs: np.ndarray, states: Sequence[int], steps: int
    ) -> torch.Tensor:
        """The tables stay on the host, which sends a few numbers for each block of tokens."""
        (plan, tables), texts = self._step(index, steps), zip(beliefs, states, strict=True)
        rows = [weigh_blocks(plan, belief, int(state), *tables, self.hmm.width) for belief, state in texts]
        weights, scales = (upload(np.stack(its), device) for its in zip(*rows, strict=True))
        blocks, (_, emissions) = upload(plan.token_block.astype(np.int32), device), self.hmm.tokens_on(device)
        return (weights[:, blocks] * emissions).sum(2).log() + scales[:, blocks]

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
        plan, tables = self._step(0, steps)
        keys, log_met = best_tokens(plan, self.hmm.emissions, *texts, *tables, *rows, float(strength), count)
        order = keys.argsort()[np.count_nonzero(keys < 0) :]
        return *np.divmod(keys[order], logits.shape[1]), log_met[order]

    def _step(self, index: int, steps: int) -> tuple[Plan, tuple[np.ndarray, np.ndarray]]:
        table = self.tables[index]
        return table.plan, (table.values[steps], table.exponents[steps])


def _last_step(plan: Plan, numbers: np.ndarray, actions: np.ndarray, size: int) -> Table:
    """A table with all steps but the last still to fill."""
    steps, (states, classes) = len(actions) - 1, plan.table.shape
    scratch = len(plan.shared) + 1, (classes, len(plan.row_slots))
    shapes = *scratch, (steps, len(plan.slot_group), size), (steps, states)
    table = Table(plan, numbers, actions, *(np.empty(shape, np.float32) for shape in shapes))
    table.values[-1], table.exponents[-1] = 1, np.where(actions[-1] == STOP, 0, -np.inf)
    return table


def _actions(automaton: TokenAutomaton, horizon: Horizon) -> np.ndarray:
    """[max_tokens + 1, Q]: what becomes of each state after each number of tokens."""
    reach, earliest = Reach(automaton, horizon), depths(automaton.table, automaton.start)
    actions = np.full((horizon.max_tokens + 1, len(earliest)), SKIP, np.int8)
    for steps, row in enumerate(actions):
        row[reach.viable(steps) & (earliest <= steps)] = FILL
        row[horizon.stops(automaton, steps)] = STOP
    return actions
