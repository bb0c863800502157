"""The HMM that a laptop runs: each token has K states, and transitions are sparse plus low rank."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array

from ..constraints.tokens.automaton import TokenAutomaton
from ..constraints.tokens.horizon import Horizon
from ..constraints.tokens.vocabulary import Vocabulary
from .base import Hmm, Lookahead
from .sparse_kernels import next_token_probabilities
from .sparse_lookahead import Inflow, SparseLookahead


@dataclass(eq=False)
class SparseHmm(Hmm):
    """G groups of K states. State g·K + k emits only the tokens of group g. All floats are float32."""

    initial: np.ndarray  # [H]
    groups: np.ndarray  # [V] int32
    emissions: np.ndarray  # [V, K]: p(token | state k of its group)
    direct: csr_array  # [H, H]; transitions are direct + backoff_from @ backoff_to
    backoff_from: np.ndarray  # [H, R]
    backoff_to: np.ndarray  # [R, H]
    _inflows: dict[bytes, Inflow] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def of_unigram(probabilities: np.ndarray) -> "SparseHmm":
        one, groups = np.ones((1, 1), np.float32), np.zeros(len(probabilities), np.int32)
        return SparseHmm(
            one[0], groups, probabilities.astype(np.float32)[:, None], csr_array(0 * one), one, one
        )

    @property
    def width(self) -> tuple[int, ...]:
        """A tuple of length K. Its length is part of its type, so kernels compile with K a constant."""
        return (0,) * self.emissions.shape[1]

    def transitions(self) -> np.ndarray:
        """[H, H]"""
        matrix = self.backoff_from @ self.backoff_to
        entries = self.direct.tocoo()
        matrix[entries.row, entries.col] += entries.data
        return matrix

    @cached_property
    def blocks(self) -> np.ndarray:
        """[to group, from group, to k, from k]: the transitions, in the order that the kernels read them."""
        size = len(self.width)
        count = self.states // size
        return np.ascontiguousarray(
            self.transitions().reshape(count, size, count, size).transpose(2, 0, 3, 1)
        )

    def advance(self, beliefs: np.ndarray, tokens: Sequence[int]) -> np.ndarray:
        result = np.empty_like(beliefs)
        for row, token in enumerate(tokens):
            group = self.groups[token]
            posterior = beliefs[row].reshape(-1, len(self.width))[group] * self.emissions[token]
            result[row] = self.blocks[:, group].reshape(self.states, -1) @ (posterior / posterior.sum())
        return result

    def log_next(self, beliefs: np.ndarray) -> np.ndarray:
        return np.log(next_token_probabilities(beliefs, self.groups, self.emissions, self.width))

    def lookahead(
        self, automata: Sequence[TokenAutomaton], vocabulary: Vocabulary, horizon: Horizon
    ) -> Lookahead:
        return SparseLookahead(self, automata, vocabulary, horizon)

    def unigram(self) -> np.ndarray:
        beliefs = [self.initial]
        for _ in range(31):
            beliefs.append(beliefs[-1] @ self.direct + beliefs[-1] @ self.backoff_from @ self.backoff_to)
        return np.exp(self.log_next(np.stack(beliefs).mean(0, keepdims=True))[0])

    def into(self, groups: np.ndarray) -> Inflow:
        """The transitions into the groups marked in [G]."""
        if (key := groups.tobytes()) not in self._inflows:
            states = np.flatnonzero(np.repeat(groups, len(self.width)))
            direct: Any = self.direct[:, states]
            arrays = direct.indices, direct.indptr[:-1], direct.data, self.backoff_to.take(states, 1)
            self._inflows[key] = Inflow(*map(torch.from_numpy, arrays))
        return self._inflows[key]
