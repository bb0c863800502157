"""The sequences that grow from one prompt, in llama.cpp."""

import itertools
from collections.abc import Sequence
from typing import Self

import numpy as np

from ..sequence_group import Rows, SharingGroup
from .context import Context, Row

_numbers = itertools.count(1)


class GgufGroup(SharingGroup):
    def __init__(self, context: Context, prompt: Sequence[int]) -> None:
        self.network, self._number, self._prompt = context, next(_numbers), np.array([prompt], np.int32)
        self._texts, self._guesses = self._prompt, 0  # [rows, length], which end with so many guesses
        self._logits = np.zeros((0, 1, 0), np.float32)  # [rows, 1 + guesses, V]
        self._waiting = self._new = True

    @property
    def logits(self) -> np.ndarray:
        self.forward([self])
        return np.ascontiguousarray(self._logits[:, 0])

    def advance(self, parents: Sequence[int], tokens: Sequence[int], ahead: Rows = ()) -> None:
        self.forward([self])
        texts, known = self._texts[list(parents)], self._texts.shape[1] - self._guesses
        if self._guesses and texts[:, known].tolist() == list(tokens):
            self._texts, self._guesses, self._logits = (
                texts,
                self._guesses - 1,
                self._logits[list(parents), 1:],
            )
            return
        # After a wrong guess, a recurrent model would have to read the whole text again.
        count = 0 if self.network.recurrent else min(map(len, ahead), default=0)
        guesses = np.array([each[:count] for each in ahead], np.int32).reshape(len(texts), count)
        self._texts = np.column_stack([texts[:, :known], tokens, guesses])
        self._guesses, self._waiting = count, True

    def rewind(self) -> None:
        self._texts, self._guesses, self._waiting = self._prompt, 0, False

    @classmethod
    def forward(cls, groups: Sequence[Self]) -> None:
        if not (waiting := [group for group in groups if group._waiting]):
            return
        rows = [Row(group._number, text, 1 + group._guesses) for group in waiting for text in group._texts]
        # Nothing says when a group has ended, so a new one frees those that are not in its pass.
        keep = [group._number for group in groups] if any(group._new for group in waiting) else None
        logits, at = groups[0].network.read(rows, keep), 0
        for group in waiting:
            its = logits[at : (at := at + len(group._texts) * (1 + group._guesses))]
            group._logits = its.reshape(len(group._texts), -1, logits.shape[1])
            group._waiting = group._new = False
