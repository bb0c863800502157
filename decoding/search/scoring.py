"""Reads given texts after the prompt, for their probabilities under the language model."""

from collections.abc import Sequence

import numpy as np

from ...cpu.softmax import log_sums
from .base import AHEAD, Step


class Scoring:
    """A search whose tokens are given. It reads `width` sequences at a time, and a shared prefix once."""

    def __init__(self, sequences: Sequence[Sequence[int]], width: int, top: int = 0) -> None:
        """For each token it also finds the `top` likeliest in its place."""
        self.sequences, self._width, self._top = sequences, width, top
        self.logs = [list[float]() for _ in sequences]
        self.tops = [list[list[tuple[int, float]]]() for _ in sequences]
        self._rows = {index: 0 for index, tokens in enumerate(sequences) if tokens}
        self._waiting = sorted(self._rows, key=lambda index: tuple(sequences[index]))
        self._begun = False

    def score(self, logits: np.ndarray) -> None:
        norms, top = log_sums(logits), min(self._top, logits.shape[1])
        for index, row in self._rows.items():
            token = self.sequences[index][len(self.logs[index])]
            self.logs[index].append(max(float(logits[row, token] - norms[row]), -1e4))
            best = logits[row].argpartition(-top)[-top:].tolist() if top else []
            found = [(each, float(logits[row, each] - norms[row])) for each in best]
            self.tops[index].append(sorted(found, key=lambda pair: -pair[1]))

    def choose(self, scores: None) -> Step | None:
        reading = {index: row for index, row in self._rows.items() if self._begun and self._unread(index)}
        rewind = self._begun and not reading
        if not reading:
            self._waiting = [index for index in self._waiting if self._unread(index)]
            reading, self._begun = dict.fromkeys(self._waiting[: self._width], 0), True
        if not reading:
            return None
        rests = {index: self.sequences[index][len(self.logs[index]) - 1 : -1] for index in reading}
        rows = dict[tuple[int, int], int]()
        self._rows = {
            index: rows.setdefault((row, rests[index][0]), len(rows)) for index, row in reading.items()
        }
        parted = len(rows) == len(reading)  # so each row's next tokens are known
        ahead = [rest[1 : AHEAD // len(rows)] for rest in rests.values()] if parted else ()
        return Step([row for row, _ in rows], [token for _, token in rows], ahead, rewind)

    def _unread(self, index: int) -> bool:
        return len(self.logs[index]) < len(self.sequences[index])
