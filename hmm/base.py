"""What decoding asks of an HMM, whichever way it is stored.

A belief [H] is p(next hidden state | tokens so far). With α the event that the text ends satisfied, and
q_t an automaton's state after t tokens, the lookahead holds W_t[q, h] = p(α | q_t = q, h_t = h):

    W_t[q, h] = 1                                                  if the text stops in q at t
    W_t[q, h] = Σ_h' A[h, h'] Σ_x B[h', x] W_{t+1}[δ(q, x), h']     otherwise, and 0 at the horizon

That is O(states · tokens), and m clauses make O(2^m) states. Each W_t[q, ·] is kept scaled to a maximum
of 1, beside the logarithm of its scale, so a long phrase does not underflow.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch

from ..constraints.tokens.automaton import TokenAutomaton
from ..constraints.tokens.horizon import Horizon
from ..constraints.tokens.vocabulary import Vocabulary
from ..utils.transfers import Array


class Lookahead(ABC):
    nbytes: int  # that its tables hold

    @abstractmethod
    def log_joint(self, index: int, beliefs: np.ndarray, states: Sequence[int], steps: int) -> np.ndarray:
        """[B, V]: log p(next token, α | prefix) for automaton `index`, after prefixes of `steps` tokens."""

    @abstractmethod
    def log_joint_on(
        self, device: torch.device, index: int, beliefs: Array, states: Sequence[int], steps: int
    ) -> torch.Tensor:
        """The same, computed on `device` with nothing read back."""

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
        """Each [≤ count], sorted: rows, tokens and log p(α | prefix, token) for the first automaton.

        They are the best by `logits` [B, V] + `offsets` [B] + `strength` · that. A back end that can find
        them no quicker than by scoring every token gives none.
        """
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32)


class Hmm(ABC):
    initial: np.ndarray  # [H] the belief before any token

    @property
    def states(self) -> int:
        return len(self.initial)

    @abstractmethod
    def advance(self, beliefs: np.ndarray, tokens: Sequence[int]) -> np.ndarray:
        """[B, H]: each belief after its token."""

    @abstractmethod
    def log_next(self, beliefs: np.ndarray) -> np.ndarray:
        """[B, V]: log p(next token | prefix)."""

    @abstractmethod
    def log_next_on(self, device: torch.device, beliefs: Array) -> torch.Tensor:
        """The same, computed on `device` with nothing read back."""

    @abstractmethod
    def chance_of_second(self, tokens: np.ndarray) -> np.ndarray:
        """[V]: for each first token of a text, the probability that one of `tokens` follows it."""

    @abstractmethod
    def lookahead(
        self, automata: Sequence[TokenAutomaton], vocabulary: Vocabulary, horizon: Horizon
    ) -> Lookahead:
        """Tables for each automaton by itself. They are filled together, which is quicker."""

    @abstractmethod
    def unigram(self) -> np.ndarray:
        """[V]: how often each token occurs in the long run."""

    def after(self, belief: Array, token: int) -> Array:
        """`advance` for one belief [H], which is left where the HMM lies."""
        return self.advance(belief[None], [token])[0]

    def stack(self, beliefs: Sequence[Array]) -> Array:
        """[B, H], from what `after` gave."""
        return np.array(beliefs)

    def belief_after(self, tokens: Sequence[int]) -> np.ndarray:
        beliefs = self.initial[None]
        for token in tokens:
            beliefs = self.advance(beliefs, [token])
        return beliefs[0]
