"""A task's network with its rules and its word vectors: examples go in, and predictions come out."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from ...logic import Augmented, Rule
from .base import Prediction, Row, Shape, TaskNetwork
from .chunking import Tagger
from .contextual import Contextual
from .nli import DecomposableAttention
from .qa import Bidaf
from .relatedness import Relatedness
from .vectors import Vectors

NETWORKS: dict[str, type[TaskNetwork]] = {"chunking": Tagger, "nli": DecomposableAttention, "qa": Bidaf}
_WORDS_AT_ONCE = 4_000  # in a batch of predictions, padding included
_POOL = 20  # training batches whose rows are sorted by length together


@dataclass(frozen=True)
class Lexicon:
    """What is known of words before training."""

    vectors: Vectors
    contextual: Contextual | None
    related: Relatedness

    @property
    def width(self) -> int:
        return self.vectors.width + (self.contextual.width if self.contextual else 0)

    def __call__(self, words: Sequence[str]) -> np.ndarray:
        static = self.vectors(words)
        return np.hstack([static, self.contextual(words)]) if self.contextual else static


class TaskModel:
    def __init__(
        self, task: str, shape: Shape, rules: Sequence[Rule], lexicon: Lexicon, device: torch.device
    ) -> None:
        self.network, self.lexicon, self._device = NETWORKS[task](shape).to(device), lexicon, device
        self._augmented = Augmented(self.network, rules, self.network.predicates())

    def scores(self, rows: Sequence[Row]) -> Tensor:
        inputs = []
        for texts in zip(*(row.texts for row in rows), strict=True):
            inputs.append(self._padded([self.lexicon(words) for words in texts]))
            inputs.append(self._padded([np.ones(len(words), bool) for words in texts]))
        facts = {name: self._padded([row.facts[name] for row in rows]) for name in rows[0].facts}
        if len(inputs) > 2:
            facts["pairs"] = inputs[1][:, :, None] & inputs[3][:, None]
        return self._augmented(*inputs, **facts)

    @torch.no_grad()
    def predict(self, rows: Sequence[Row]) -> list[Prediction]:
        self.network.eval()
        waiting, found = sorted(range(len(rows)), key=lambda at: _length(rows[at])), {}
        while waiting:
            count = max(_WORDS_AT_ONCE // _length(rows[waiting[-1]]), 1)
            waiting, places = waiting[:-count], waiting[-count:]
            batch = [rows[at] for at in places]
            found.update(zip(places, self.network.predictions(self.scores(batch), batch), strict=True))
        return [found[at] for at in range(len(rows))]

    def score(self, rows: Sequence[Row]) -> float:
        """In percent."""
        pairs = zip(self.predict(rows), rows, strict=True)
        return 100 * fmean(mark for found, row in pairs for mark in self.network.marks(found, row.example))

    def _padded(self, arrays: list[np.ndarray]) -> Tensor:
        whole = np.zeros((len(arrays), *np.max([array.shape for array in arrays], 0)), arrays[0].dtype)
        for at, array in enumerate(arrays):
            whole[at, *map(slice, array.shape)] = array
        return torch.from_numpy(whole).to(self._device)


def batches(rows: Sequence[Row], size: int, rng: random.Random) -> list[list[Row]]:
    """One epoch. Rows of like length go together, so that little is padding."""
    mixed, found = rng.sample(rows, len(rows)), []
    for start in range(0, len(mixed), size * _POOL):
        pool = sorted(mixed[start : start + size * _POOL], key=_length)
        found += [pool[at : at + size] for at in range(0, len(pool), size)]
    return rng.sample(found, len(found))


def _length(row: Row) -> int:
    return max(map(len, row.texts))
