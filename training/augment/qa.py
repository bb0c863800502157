"""Question answering: BiDAF (Seo et al., 2017). Word pieces stand in for its character network."""

import re
import string
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...logic import Given, Neuron
from .base import Prediction, Row, Shape, TaskNetwork, paired_row
from .examples import Example
from .layers import BiLSTM, Dropout, masked
from .relatedness import Relatedness
from .words import spans_of

_LONGEST = 17  # words of an answer


class Bidaf(TaskNetwork):
    METRIC = "F1"

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size = 2 * shape.hidden
        self.dropout, self.encoder = Dropout(0.2), BiLSTM(shape.width, shape.hidden)
        self.of_paragraph, self.of_question = nn.Linear(size, 1), nn.Linear(size, 1)
        self.of_both = nn.Parameter(torch.ones(size))  # so equal words attract each other from the start
        self.over_question = nn.Softmax(2)
        self.modelling = nn.ModuleList([BiLSTM(n * size, shape.hidden) for n in (4, 1)])
        self.ending = BiLSTM(size, shape.hidden)
        self.start, self.end = nn.Linear(5 * size, 1), nn.Linear(5 * size, 1)

    def forward(
        self, paragraph: Tensor, in_paragraph: Tensor, question: Tensor, in_question: Tensor
    ) -> Tensor:
        """[B, 2, T]: each word's score as the answer's first, and as its last."""
        p = self.dropout(self.encoder(self.dropout(paragraph), in_paragraph))
        q = self.dropout(self.encoder(self.dropout(question), in_question))
        scores = (p * self.of_both) @ q.mT + self.of_paragraph(p) + self.of_question(q).mT
        scores = masked(scores, in_paragraph[:, :, None] & in_question[:, None])
        aligned, gist = self.over_question(scores) @ q, scores.amax(2).softmax(1)[:, None] @ p
        modelled = joined = torch.cat([p, aligned, p * aligned, p * gist], 2)
        for layer in self.modelling:
            modelled = self.dropout(layer(modelled, in_paragraph))
        ending = self.dropout(self.ending(modelled, in_paragraph))
        ends = self.start(torch.cat([joined, modelled], 2)), self.end(torch.cat([joined, ending], 2))
        return masked(torch.cat(ends, 2).mT, in_paragraph[:, None])

    @staticmethod
    def row(example: Example, related: Relatedness) -> Row:
        return paired_row(example, ("context", "question"), related, "PQ")

    def predicates(self) -> dict[str, Neuron | Given]:
        return {
            "A": Neuron("over_question", mask="pairs"),
            **{"K": Given(mask="pairs"), "C": Given()},
            **{"P": Given(mask="in_paragraph"), "Q": Given(mask="in_question")},
        }

    def loss(self, scores: Tensor, rows: Sequence[Row]) -> Tensor:
        gold = torch.tensor([_answer_words(row.example) for row in rows], device=scores.device)
        return nn.functional.cross_entropy(scores.flatten(0, 1), gold.flatten())

    def predictions(self, scores: Tensor, rows: Sequence[Row]) -> list[Prediction]:
        starts, ends = scores.softmax(2).unbind(1)
        ends = nn.functional.pad(ends, (0, _LONGEST - 1)).unfold(1, _LONGEST, 1)  # [B, first, length − 1]
        chances, best = (starts[..., None] * ends).flatten(1).max(1)
        found = []
        for row, chance, place in zip(rows, chances.tolist(), best.tolist(), strict=True):
            context, (first, more) = row.example["context"], divmod(place, _LONGEST)
            spans = spans_of(context)
            start, end = spans[first][0], spans[first + more][1]
            found.append({"answer": context[start:end], "start": start, "end": end, "probability": chance})
        return found

    @staticmethod
    def marks(prediction: Prediction, example: Example) -> list[float]:
        """SQuAD's F1: over bags of words, against the closest answer."""
        ours, golds = _bag(prediction["answer"]), [_bag(answer["text"]) for answer in example["answers"]]
        return [max(2 * (ours & gold).total() / max(ours.total() + gold.total(), 1) for gold in golds)]


def _answer_words(example: Example) -> tuple[int, int]:
    start = example["answers"][0]["answer_start"]
    end = start + len(example["answers"][0]["text"])
    spans = spans_of(example["context"])
    touched = [at for at, (first, last) in enumerate(spans) if first < end and start < last]
    return touched[0], touched[-1]


def _bag(text: str) -> Counter[str]:
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return Counter(re.sub(r"\b(a|an|the)\b", " ", bare).split())
