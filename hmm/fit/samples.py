"""Token sequences to fit an HMM to, with what the language model thought at each position."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class Samples:
    """S sequences, N tokens in all, laid end to end. Plain text has only tokens: T = F = 0."""

    tokens: np.ndarray  # [N] int32
    lengths: np.ndarray  # [S] int32
    top_tokens: np.ndarray  # [N, T] int32: soft targets, which are tokens that might stand in this place
    top_probs: np.ndarray  # [N, T] float16: their weights. The drawn token, if absent, stands for the rest.
    hidden: np.ndarray  # [N, F] float16: features of the hidden state that predicted it

    @staticmethod
    def of_text(sequences: list[list[int]]) -> "Samples":
        tokens = np.array([token for sequence in sequences for token in sequence], np.int32)
        lengths = np.array([len(sequence) for sequence in sequences], np.int32)
        none = np.zeros((len(tokens), 0), np.float16)
        return Samples(tokens, lengths, none.astype(np.int32), none, none)

    @staticmethod
    def join(parts: Sequence["Samples"]) -> "Samples":
        return Samples(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Samples)))

    @property
    def firsts(self) -> np.ndarray:
        """[N]: whether a token begins its sequence."""
        firsts = np.zeros(len(self.tokens), bool)
        firsts[np.cumsum(self.lengths) - self.lengths] = True
        return firsts

    def frequency(self, size: int) -> np.ndarray:
        """[V]: expected counts, from the soft targets and the drawn tokens that lie outside them."""
        in_tail = (self.top_tokens != self.tokens[:, None]).all(1)
        counts = np.bincount(self.tokens[in_tail], minlength=size).astype(float)
        for tokens, probabilities in zip(self.top_tokens.T, self.top_probs.T, strict=True):
            counts += np.bincount(tokens, probabilities, size)
        return counts

    def split(self, every: int) -> tuple["Samples", "Samples"]:
        """One sequence in `every`, beginning with the first, and the rest."""
        chosen = np.arange(len(self.lengths)) % every == 0
        return self._only(chosen), self._only(~chosen)

    def between(self, first: int, last: int) -> "Samples":
        """The sequences from `first` up to `last`, as a view."""
        span = slice(self.lengths[:first].sum(), self.lengths[:last].sum())
        targets = self.top_tokens[span], self.top_probs[span]
        return Samples(self.tokens[span], self.lengths[first:last], *targets, self.hidden[span])

    def _only(self, sequences: np.ndarray) -> "Samples":
        kept = np.repeat(sequences, self.lengths)
        targets = self.top_tokens[kept], self.top_probs[kept]
        return Samples(self.tokens[kept], self.lengths[sequences], *targets, self.hidden[kept])
