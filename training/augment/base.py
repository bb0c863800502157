"""What a task's network offers to training and prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from ...logic import Given, Neuron
from ...utils.english import is_content
from .examples import Example
from .relatedness import Relatedness
from .words import words_of

Prediction = dict[str, Any]  # JSON, whose fields depend on the task


@dataclass(frozen=True)
class Row:
    example: Example
    texts: tuple[list[str], ...]  # their words
    facts: dict[str, np.ndarray]  # the predicates that are given


@dataclass(frozen=True)
class Shape:
    """All that is needed to build a network again."""

    width: int  # of a word's vector
    hidden: int  # of an LSTM, in each direction
    labels: Sequence[str] = ()
    crf: bool = False


class TaskNetwork(nn.Module):
    """Its forward pass takes each text's vectors [B, T, width] and mask [B, T], and knows of no rule."""

    METRIC: ClassVar[str]

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape

    @staticmethod
    def row(example: Example, related: Relatedness) -> Row:
        raise NotImplementedError

    def predicates(self) -> dict[str, Neuron | Given]:
        raise NotImplementedError

    def loss(self, scores: Tensor, rows: Sequence[Row]) -> Tensor:
        raise NotImplementedError

    def predictions(self, scores: Tensor, rows: Sequence[Row]) -> list[Prediction]:
        raise NotImplementedError

    @staticmethod
    def marks(prediction: Prediction, example: Example) -> list[float]:
        """The metric is the mean of all examples' marks."""
        raise NotImplementedError


def paired_row(example: Example, fields: tuple[str, str], related: Relatedness, names: str) -> Row:
    """Of two texts. Its facts are K, C, and under the two `names` each text's content words."""
    first, second = (words_of(example[field]) for field in fields)
    left, right = (np.array([is_content(word) for word in words]) for words in (first, second))
    facts = {"K": related.between(first, second), "C": left[:, None] & right, names[0]: left, names[1]: right}
    return Row(example, (first, second), facts)
