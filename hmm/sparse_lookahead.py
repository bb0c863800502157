"""The dynamic program of `base.py` for a sparse HMM. `sparse_plan.py` says how it is kept small."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from .sparse import SparseHmm


class SparseLookahead(Lookahead):
    def __init__(
        self, hmm: "SparseHmm", automata: Sequence[TokenAutomaton], vocabulary: Vocabulary, horizon: Horizon
    ) -> None:
        self.hmm, size = hmm, len(hmm.width)
        in_family = np.zeros((FAMILIES, hmm.states // size), np.bool_)
        in_family[vocabulary.families, hmm.groups] = True
        self._bags = [hmm.bags(groups) for groups in in_family]
        row_costs = [len(bag[0]) + hmm.states * (2 * len(hmm.backoff_to) + 24) for bag in self._bags]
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

    def _fill(self, automata: Sequence[TokenAutomaton], horizon: Horizon) -> None:
        # The shared rows of all automata are the columns of one matrix, family by family.
        families = np.concatenate([plan.shared_family for plan in self.plans])
        places = np.argsort(np.argsort(families, kind="stable"))
        columns = np.split(places, np.cumsum([len(plan.shared_family) for plan in self.plans])[:-1])
        counts, width = np.bincount(families, minlength=FAMILIES).tolist(), self.hmm.width
        reaches = [Reach(automaton, horizon) for automaton in automata]
        for automaton, values, scales in zip(automata, self.values, self.scales, strict=True):
            values[-1], scales[-1] = 1, np.where(horizon.stops(automaton, horizon.max_tokens), 0, -np.inf)

        work = list(zip(self.plans, self.values, self.scales, columns, reaches, strict=True))
        for steps in range(horizon.max_tokens - 1, 0, -1):
            emitted = np.zeros((self.hmm.states, len(families)), np.float32)
            row_scales = [emit_shared(p, v[steps], s[steps], emitted, at, width) for p, v, s, at, _ in work]
            shared = self._through_transitions(torch.from_numpy(emitted), counts).numpy()
            for (plan, values, scales, at, reach), row_scale in zip(work, row_scales, strict=True):
                stops = horizon.stops(reach.automaton, steps)
                viable = reach.distance(np.arange(len(stops)), steps) < FAR
                tables = values[steps], scales[steps], values[steps - 1], scales[steps - 1]
                fill_step(plan, self.hmm.blocks, shared, at, row_scale, stops, viable, *tables, width)

    def _through_transitions(self, emitted: torch.Tensor, counts: list[int]) -> torch.Tensor:
        """A @ `emitted`. `embedding_bag` is a quick public kernel for a sparse matrix times a dense one."""
        direct = [
            embedding_bag(indices, rows.contiguous(), offsets, mode="sum", per_sample_weights=weights)
            if rows.numel()
            else rows
            for (indices, offsets, weights), rows in zip(self._bags, emitted.split(counts, 1), strict=True)
        ]
        backoff = torch.from_numpy(self.hmm.backoff_to) @ emitted
        return torch.cat(direct, 1).addmm_(torch.from_numpy(self.hmm.backoff_from), backoff)
