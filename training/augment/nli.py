"""Natural language inference: decomposable attention (Parikh et al., 2016) over a BiLSTM."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...logic import Given, Neuron
from .base import Prediction, Row, Shape, TaskNetwork, paired_row
from .examples import LABELS, Example
from .layers import BiLSTM, Dropout, masked
from .relatedness import Relatedness

_DROPOUT = 0.2


class DecomposableAttention(TaskNetwork):
    METRIC = "accuracy"

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size = 2 * shape.hidden
        self.dropout, self.encoder = Dropout(_DROPOUT), BiLSTM(shape.width, shape.hidden)
        self.attend, self.compare, self.aggregate = (_two_layers(n * size, size) for n in (1, 4, 4))
        self.over_hypothesis, self.over_premise = nn.Softmax(2), nn.Softmax(1)
        self.label = nn.Linear(size, len(LABELS))

    def forward(
        self, premise: Tensor, in_premise: Tensor, hypothesis: Tensor, in_hypothesis: Tensor
    ) -> Tensor:
        """[B, 3]."""
        p = self.encoder(self.dropout(premise), in_premise)
        h = self.encoder(self.dropout(hypothesis), in_hypothesis)
        scores = masked(self.attend(p) @ self.attend(h).mT, in_premise[:, :, None] & in_hypothesis[:, None])
        sides = (
            (p, self.over_hypothesis(scores) @ h, in_premise),
            (h, self.over_premise(scores).mT @ p, in_hypothesis),
        )
        return self.label(self.aggregate(torch.cat([self._compared(*side) for side in sides], 1)))

    def _compared(self, own: Tensor, aligned: Tensor, real: Tensor) -> Tensor:
        """[B, 2 · size]. Without the difference and the product, a few thousand pairs do not teach it to
        see that two words match, and so a better alignment gains nothing."""
        pairs = torch.cat([own, aligned, (own - aligned).abs(), own * aligned], 2)
        words = self.compare(pairs) * real[..., None]  # none is negative, so padding is never the largest
        return torch.cat([words.sum(1) / real.sum(1, keepdim=True), words.amax(1)], 1)

    @staticmethod
    def row(example: Example, related: Relatedness) -> Row:
        return paired_row(example, ("premise", "hypothesis"), related, "PH")

    def predicates(self) -> dict[str, Neuron | Given]:
        return {
            "A": Neuron("over_hypothesis", mask="pairs"),
            "B": Neuron("over_premise", mask="pairs"),
            "Y": Neuron("label", "softmax", labels=LABELS),
            **{"K": Given(mask="pairs"), "C": Given()},
            **{"P": Given(mask="in_premise"), "H": Given(mask="in_hypothesis")},
        }

    def loss(self, scores: Tensor, rows: Sequence[Row]) -> Tensor:
        gold = torch.tensor([LABELS.index(row.example["label"]) for row in rows], device=scores.device)
        return nn.functional.cross_entropy(scores, gold)

    def predictions(self, scores: Tensor, rows: Sequence[Row]) -> list[Prediction]:
        chances = (dict(zip(LABELS, its, strict=True)) for its in scores.softmax(1).tolist())
        return [{"label": max(its, key=its.__getitem__), "probabilities": its} for its in chances]

    @staticmethod
    def marks(prediction: Prediction, example: Example) -> list[float]:
        return [prediction["label"] == example["label"]]


def _two_layers(inputs: int, size: int) -> nn.Module:
    first, second = nn.Linear(inputs, size), nn.Linear(size, size)
    return nn.Sequential(Dropout(_DROPOUT), first, nn.ReLU(), Dropout(_DROPOUT), second, nn.ReLU())
