"""Chunking: a BiLSTM tagger, with or without a CRF."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ...logic import Given, Neuron
from .base import Prediction, Row, Shape, TaskNetwork
from .crf import Crf
from .examples import Example
from .layers import BiLSTM, Dropout
from .relatedness import Relatedness
from .words import is_noun, words_of


class Tagger(TaskNetwork):
    METRIC = "accuracy"

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.dropout, self.encoder = Dropout(0.5), BiLSTM(shape.width, shape.hidden)
        self.tags = nn.Linear(2 * shape.hidden, len(shape.labels))
        self.crf = Crf(len(shape.labels)) if shape.crf else None

    def forward(self, words: Tensor, real: Tensor) -> Tensor:
        """[B, T, L]."""
        return self.tags(self.dropout(self.encoder(self.dropout(words), real)))

    @staticmethod
    def row(example: Example, related: Relatedness) -> Row:
        words = example.get("words") or words_of(example["text"])
        pos = example.get("pos") or [None] * len(words)
        nouns = [is_noun(*pair) for pair in zip(words, pos, strict=True)]
        return Row(example, (words,), {"N": np.array(nouns)})

    def predicates(self) -> dict[str, Neuron | Given]:
        tags = Neuron("tags", "softmax", labels=self.shape.labels, mask="real")
        return {"Y": tags, "N": Given(mask="real")}

    def loss(self, scores: Tensor, rows: Sequence[Row]) -> Tensor:
        gold = [torch.tensor([self.shape.labels.index(tag) for tag in row.example["tags"]]) for row in rows]
        tags, real = pad_sequence(gold, batch_first=True).to(scores.device), _real(rows, scores)
        if self.crf:
            return -self.crf.log_likelihood(scores, tags, real).sum() / real.sum()
        return nn.functional.cross_entropy(scores[real], tags[real])

    def predictions(self, scores: Tensor, rows: Sequence[Row]) -> list[Prediction]:
        best = self.crf.best(scores, _real(rows, scores)) if self.crf else scores.argmax(2)
        return [
            {"words": row.texts[0], "tags": [self.shape.labels[tag] for tag in tags[: len(row.texts[0])]]}
            for row, tags in zip(rows, best.tolist(), strict=True)
        ]

    @staticmethod
    def marks(prediction: Prediction, example: Example) -> list[float]:
        return [ours == gold for ours, gold in zip(prediction["tags"], example["tags"], strict=True)]


def _real(rows: Sequence[Row], scores: Tensor) -> Tensor:
    lengths = torch.tensor([len(row.texts[0]) for row in rows])
    return (torch.arange(scores.shape[1]) < lengths[:, None]).to(scores.device)
