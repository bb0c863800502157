"""What a request adds to the model's raw logits: the three penalties and `logit_bias`.

`repetition_penalty` is that of `transformers`, and scales the logit of each token in the prompt or the
completion. The others are OpenAI's. With c a token's count in the completion, they then add

    logit_bias[token] − c · frequency_penalty − [c > 0] · presence_penalty
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

from ...cpu.simd import kernel
from ...cpu.softmax import log_sums
from ...utils.transfers import beside
from ..request import Request


class Penalties:
    def __init__(self, request: Request, prompt: Sequence[int]) -> None:
        self._scale, biases = request.repetition_penalty, request.biases
        self._presence, self._frequency = request.presence_penalty, request.frequency_penalty
        self._counts = self._scale != 1 or bool(self._presence or self._frequency)
        self._prompt = np.unique(np.array(prompt if self._scale != 1 else [], np.int64))
        self._biased, self._biases = np.array([*biases], np.int64), np.array([*biases.values()], np.float32)
        self.active = self._counts or bool(biases)

    @contextmanager
    def applied(
        self, logits: np.ndarray, written: Iterable[Sequence[int]]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Changes `logits` [B, V] for the while, and gives their log-sums before and after.

        `written` has each row's completion. A copy and a second sum would cost more than the rest of a
        step's guidance.
        """
        if not self.active:
            norms = log_sums(logits)
            yield norms, norms
            return
        rows = list(written) if self._counts else [()] * len(logits)
        # -1 pads a short row, since healing can leave them unequal.
        tokens = np.full((len(rows), max(map(len, rows))), -1, np.int64)
        for row, its in zip(tokens, rows, strict=True):
            row[: len(its)] = its
        fixed = np.concatenate([self._prompt, self._biased])
        places = np.hstack([np.broadcast_to(fixed, (len(rows), len(fixed))), tokens])
        plain = _take_out(logits, places)
        try:
            others = log_sums(logits)
            _put(logits, places, plain)
            scalars = map(float, (self._scale, self._presence, self._frequency))
            _change(logits, self._prompt, tokens, self._biased, self._biases, *scalars)
            changed = _take_out(logits, places)
            _put(logits, places, changed)
            yield np.logaddexp(others, log_sums(plain)), np.logaddexp(others, log_sums(changed))
        finally:
            _put(logits, places, plain)

    def changed(self, logits: torch.Tensor, written: Sequence[Sequence[int]]) -> torch.Tensor:
        """The same on a device, as a copy."""
        size = logits.shape[1]
        flat = [row * size + token for row, its in enumerate(written) for token in its]
        places = beside(logits, np.array(flat, np.int64))
        counts = logits.new_zeros(len(logits) * size).index_add_(0, places, logits.new_ones(len(places)))
        counts = counts.view_as(logits)
        seen = (counts > 0).index_fill(1, beside(logits, self._prompt), True)
        scaled = (logits * self._scale).where(logits < 0, logits / self._scale).where(seen, logits)
        scaled -= counts * self._frequency + (counts > 0) * self._presence
        biases = beside(logits, self._biases).expand(len(logits), -1)
        return scaled.index_add_(1, beside(logits, self._biased), biases)


@kernel
def _change(
    logits: np.ndarray,
    prompt: np.ndarray,
    written: np.ndarray,
    biased: np.ndarray,
    biases: np.ndarray,
    scale: float,
    presence: float,
    frequency: float,
) -> None:
    """`prompt` holds each of its tokens once."""
    marks = np.zeros(logits.shape[1], np.int32)  # 2 · row + 1 if in the prompt, and + 2 once written
    for row in range(len(logits)):
        its = logits[row]
        for token in prompt:
            its[token], marks[token] = its[token] * (scale if its[token] < 0 else 1 / scale), 2 * row + 1
        for token in written[row]:
            if token < 0:
                break
            if marks[token] <= 2 * row:
                its[token] *= scale if its[token] < 0 else 1 / scale
            its[token] -= frequency + presence * (marks[token] < 2 * row + 2)
            marks[token] = 2 * row + 2
        for at in range(len(biased)):
            its[biased[at]] += biases[at]


@kernel
def _take_out(logits: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Leaves -inf behind, which is then what a token's second mention takes."""
    taken = np.empty(places.shape, np.float32)
    for row in range(len(places)):
        for at in range(places.shape[1]):
            taken[row, at], logits[row, places[row, at]] = logits[row, places[row, at]], -np.inf
    return taken


@kernel
def _put(logits: np.ndarray, places: np.ndarray, values: np.ndarray) -> None:
    for row in range(len(places)):
        for at in range(places.shape[1] - 1, -1, -1):  # the first mention has the value
            logits[row, places[row, at]] = values[row, at]
