"""Token sequences to fit an HMM to, with the language model's likeliest tokens at each position."""

from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class Samples:
    """S sequences, N tokens in all, laid end to end. Plain text has no likeliest tokens: K = 0."""

    tokens: np.ndarray  # [N] int32
    lengths: np.ndarray  # [S] int32
    top_tokens: np.ndarray  # [N, K] int32
    top_probs: np.ndarray  # [N, K] float16

    @staticmethod
    def of_text(sequences: list[list[int]]) -> "Samples":
        tokens = np.array([token for sequence in sequences for token in sequence], np.int32)
        lengths = np.array([len(sequence) for sequence in sequences], np.int32)
        return Samples(
            tokens, lengths, np.zeros((len(tokens), 0), np.int32), np.zeros((len(tokens), 0), "f2")
        )

    @staticmethod
    def join(parts: list["Samples"]) -> "Samples":
        return Samples(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Samples)))

    def split(self, sequences: int) -> tuple["Samples", "Samples"]:
        """The first `sequences` sequences, and the rest."""
        at = int(self.lengths[:sequences].sum())
        return (
            Samples(self.tokens[:at], self.lengths[:sequences], self.top_tokens[:at], self.top_probs[:at]),
            Samples(self.tokens[at:], self.lengths[sequences:], self.top_tokens[at:], self.top_probs[at:]),
        )
