"""The HMM that a laptop runs: beliefs and lookahead over sparse parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.sparse import csr_array

from ...constraints.tokens.automaton import TokenAutomaton
from ...constraints.tokens.horizon import Horizon
from ...constraints.tokens.vocabulary import Vocabulary
from ...utils.transfers import upload
from ..base import Hmm, Lookahead
from .beliefs import advance_belief, next_token_probabilities
from .flow import Flow, make_flow
from .lookahead import SparseLookahead
from .parameters import SparseParameters


@dataclass(eq=False)
class SparseHmm(SparseParameters, Hmm):
    _flows: dict[Vocabulary, Flow] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def of_unigram(probabilities: np.ndarray) -> "SparseHmm":
        one, groups = np.ones((1, 1), np.float32), np.zeros(len(probabilities), np.int32)
        emissions = probabilities.astype(np.float32)[:, None]
        return SparseHmm(one[0], groups, emissions, csr_array(0 * one), one, one)

    def advance(self, beliefs: np.ndarray, tokens: Sequence[int]) -> np.ndarray:
        result, direct = np.empty_like(beliefs), (self.direct.indptr, self.direct.indices, self.direct.data)
        transitions = direct, self.backoff_from, self.backoff_to
        for belief, token, after in zip(beliefs, tokens, result, strict=True):
            advance_belief(belief, self.groups.item(token), self.emissions[token], *transitions, after)
        return result

    def log_next(self, beliefs: np.ndarray) -> np.ndarray:
        return np.log(next_token_probabilities(beliefs, self.groups, self.emissions, self.width))

    def log_next_on(self, device: torch.device, beliefs: np.ndarray) -> torch.Tensor:
        groups, emissions = self.tokens_on(device)
        by_group = upload(beliefs.reshape(len(beliefs), -1, len(self.width)), device)
        return (by_group[:, groups] * emissions).sum(2).log()

    def chance_of_second(self, tokens: np.ndarray) -> np.ndarray:
        emitted = np.zeros((self.states // len(self.width), len(self.width)), np.float32)
        np.add.at(emitted, self.groups[tokens], self.emissions[tokens])
        ahead = self.direct @ emitted.ravel() + self.backoff_from @ (self.backoff_to @ emitted.ravel())
        joint = self.initial.reshape(emitted.shape)[self.groups] * self.emissions  # [V, K]
        return (joint * ahead.reshape(emitted.shape)[self.groups]).sum(1) / joint.sum(1)

    def lookahead(
        self, automata: Sequence[TokenAutomaton], vocabulary: Vocabulary, horizon: Horizon
    ) -> Lookahead:
        if vocabulary not in self._flows:
            self._flows[vocabulary] = make_flow(self, vocabulary)
        return SparseLookahead(self, self._flows[vocabulary], automata, vocabulary, horizon)

    def unigram(self) -> np.ndarray:
        beliefs = [self.initial]
        for _ in range(31):
            beliefs.append(beliefs[-1] @ self.direct + beliefs[-1] @ self.backoff_from @ self.backoff_to)
        return np.exp(self.log_next(np.stack(beliefs).mean(0, keepdims=True))[0])
