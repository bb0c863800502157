"""The HMM that a laptop runs: each token has K states, and transitions are sparse plus low rank."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from ...constraints.tokens.automaton import TokenAutomaton
from ...constraints.tokens.horizon import Horizon
from ...constraints.tokens.vocabulary import Vocabulary
from ..base import Hmm, Lookahead
from .beliefs import advance_belief, next_token_probabilities
from .flow import Flow, make_flow
from .lookahead import SparseLookahead


@dataclass(eq=False)
class SparseHmm(Hmm):
    """G groups of K states. State g·K + k emits only the tokens of group g. All floats are float32."""

    initial: np.ndarray  # [H]
    groups: np.ndarray  # [V] int32
    emissions: np.ndarray  # [V, K]: p(token | state k of its group)
    direct: csr_array  # [H, H]; transitions are direct + backoff_from @ backoff_to
    backoff_from: np.ndarray  # [H, R]
    backoff_to: np.ndarray  # [R, H]
    _flows: dict[Vocabulary, Flow] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("emissions", "backoff_from", "backoff_to"):  # the kernels read them as flat memory
            setattr(self, name, np.ascontiguousarray(getattr(self, name), np.float32))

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
        result, direct = np.empty_like(beliefs), (self.direct.indptr, self.direct.indices, self.direct.data)
        transitions = direct, self.backoff_from, self.backoff_to
        for row, token in enumerate(tokens):
            advance_belief(
                beliefs[row], self.groups.item(token), self.emissions[token], *transitions, result[row]
            )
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

    def flow(self, vocabulary: Vocabulary) -> Flow:
        if vocabulary not in self._flows:
            self._flows[vocabulary] = make_flow(self, vocabulary)
        return self._flows[vocabulary]
