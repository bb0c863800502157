"""Reads given texts after the prompt, for their probabilities under the language model."""

from collections.abc import Sequence

import numpy as np
import torch

from ...cpu.softmax import log_sums
from ...lm.logits import checked
from ...utils.transfers import Array, Readback, beside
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
        self._begun = self.needs_host = False

    def score(self, logits: Array) -> None:
        rows = np.array([*self._rows.values()], np.int64)
        tokens = np.array([self.sequences[index][len(self.logs[index])] for index in self._rows], np.int64)
        asked = rows, tokens, min(self._top, logits.shape[1])
        on_device = isinstance(logits, torch.Tensor)
        logs, best, best_logs = _read_device(logits, *asked) if on_device else _read_host(logits, *asked)
        for (index, row), log in zip(self._rows.items(), logs.tolist(), strict=True):
            self.logs[index].append(max(log, -1e4))
            found = zip(best[row].astype(int).tolist(), best_logs[row].tolist(), strict=True)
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


def _read_host(logits: np.ndarray, rows: np.ndarray, tokens: np.ndarray, top: int) -> tuple[np.ndarray, ...]:
    """The log-probabilities of `tokens` at `rows`; each row's likeliest tokens [B, top], and theirs."""
    norms = log_sums(logits)
    best = logits.argpartition(-top)[:, -top:] if top else np.zeros((len(logits), 0), int)
    return logits[rows, tokens] - norms[rows], best, np.take_along_axis(logits, best, 1) - norms[:, None]


def _read_device(
    logits: torch.Tensor, rows: np.ndarray, tokens: np.ndarray, top: int
) -> tuple[np.ndarray, ...]:
    logs, readback = logits.log_softmax(1), Readback()
    best = logs.topk(top)
    wanted = logs[beside(logs, rows), beside(logs, tokens)], best.indices, best.values
    peaks, *reads = map(readback.later, (logits.amax(1, keepdim=True), *wanted))
    checked(peaks())
    return tuple(read() for read in reads)
