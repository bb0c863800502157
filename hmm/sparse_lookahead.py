"""The dynamic program of `base.py` for a sparse HMM. `sparse_plan.py` says how it is kept small."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch.nn.functional import embedding_bag

from ..constraints.automata.tables import FAR
from ..constraints.tokens.automaton import TokenAutomaton
from ..constraints.tokens.horizon import Horizon, Reach
from ..constraints.tokens.vocabulary import FAMILIES, Vocabulary
from .base import Lookahead
from .sparse_kernels import emit_shared, fill_step, score_tokens
from .sparse_plan import make_plan
from .sparse_shortlist import best_tokens

if TYPE_CHECKING:
    from .sparse import SparseHmm


class Inflow(NamedTuple):
    """The transitions from all H states into F of them."""

    indices: torch.Tensor  # these three are the direct ones [H, F] in compressed rows
    offsets: torch.Tensor
    weights: torch.Tensor
    backoff_to: torch.Tensor  # [R, F]


class SparseLookahead(Lookahead):
    def __init__(
        self, hmm: "SparseHmm", automata: Sequence[TokenAutomaton], vocabulary: Vocabulary, horizon: Horizon
    ) -> None:
        self.hmm, size = hmm, len(hmm.width)
        in_family = np.zeros((FAMILIES, hmm.states // size), np.bool_)
        in_family[vocabulary.families, hmm.groups] = True
        self._inflows = [hmm.into(groups) for groups in in_family]
        self._places = in_family.cumsum(1) - 1
        row_costs = [
            len(inflow.indices) + hmm.states * (len(hmm.backoff_to) + 24) for inflow in self._inflows
        ]
        self.plans = [make_plan(hmm, automaton, vocabulary, row_costs) for automaton in automata]
        # Index t holds W_{t+1}: no token is scored against W_0.
        self.values = [
            np.empty((horizon.max_tokens, len(p.slot_group), size), np.float32) for p in self.plans
        ]
        self.scales = [np.empty((horizon.max_tokens, len(p.table))) for p in self.plans]
        self._fill(automata, horizon)

    def log_joint(self, index: int, beliefs: np.ndarray, states: Sequence[int], steps: int) -> np.ndarray:
        plan, tables = self.plans[index], (self.values[index][steps], self.scales[index][steps])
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
    ) -> np.ndarray:
        hmm, tables = (self.hmm.groups, self.hmm.emissions), (self.values[0][steps], self.scales[0][steps])
        rows = np.ascontiguousarray(logits), offsets, float(strength)
        return best_tokens(self.plans[0], *hmm, beliefs, np.array(states, np.int64), *tables, *rows, count)

    def _fill(self, automata: Sequence[TokenAutomaton], horizon: Horizon) -> None:
        # The shared rows of all automata are numbered together, family by family.
        families = np.concatenate([plan.shared_family for plan in self.plans])
        numbers = np.argsort(np.argsort(families, kind="stable"))
        counts = np.bincount(families, minlength=FAMILIES)
        sizes = counts * [inflow.backoff_to.shape[1] for inflow in self._inflows]
        starts = numbers + (np.cumsum(sizes - counts) - (sizes - counts))[families]
        cuts = np.cumsum([len(plan.shared_family) for plan in self.plans])[:-1]
        numbers, starts = np.split(numbers, cuts), np.split(starts, cuts)
        emitted, shared = (
            np.empty(sizes.sum(), np.float32),
            np.empty((len(families), self.hmm.states), np.float32),
        )
        matrices = (
            torch.from_numpy(emitted).split(sizes.tolist()),
            torch.from_numpy(shared).split(counts.tolist()),
        )

        reaches, width = [Reach(automaton, horizon) for automaton in automata], self.hmm.width
        for automaton, values, scales in zip(automata, self.values, self.scales, strict=True):
            values[-1], scales[-1] = 1, np.where(horizon.stops(automaton, horizon.max_tokens), 0, -np.inf)
        for steps in range(horizon.max_tokens - 1, 0, -1):
            later = [
                (values[steps], scales[steps])
                for values, scales in zip(self.values, self.scales, strict=True)
            ]
            emitted[:] = 0
            row_scales = [
                emit_shared(plan, *later[i], emitted, starts[i], counts, self._places, width)
                for i, plan in enumerate(self.plans)
            ]
            for inflow, source, result in zip(self._inflows, *matrices, strict=True):
                self._through_transitions(inflow, source, result)
            for i, (plan, reach) in enumerate(zip(self.plans, reaches, strict=True)):
                stops = horizon.stops(reach.automaton, steps)
                viable = reach.distance(np.arange(len(stops)), steps) < FAR
                tables = *later[i], self.values[i][steps - 1], self.scales[i][steps - 1]
                fill_step(
                    plan, self.hmm.blocks, shared, numbers[i], row_scales[i], stops, viable, *tables, width
                )

    def _through_transitions(self, inflow: Inflow, emitted: torch.Tensor, result: torch.Tensor) -> None:
        """`result` [rows, H] = (A @ `emitted` [F, rows])ᵀ. `embedding_bag` is a quick sparse product."""
        if len(result):
            emitted = emitted.view(-1, len(result))
            result.copy_(
                embedding_bag(
                    inflow.indices, emitted, inflow.offsets, mode="sum", per_sample_weights=inflow.weights
                ).T
            )
            result.addmm_((inflow.backoff_to @ emitted).T, torch.from_numpy(self.hmm.backoff_from).T)
