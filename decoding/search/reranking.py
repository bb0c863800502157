"""Orders finished beams by another language model's probability."""

from dataclasses import dataclass

from ...lm.chat import Prompt
from ...lm.language_model import LoadedModel
from ...lm.template import Template
from ..request import Request
from .base import Step
from .hypothesis import Hypothesis
from .scoring import Scoring


@dataclass(frozen=True)
class Reranker:
    """It reads the texts with its own tokenizer, so any model will do."""

    lm: LoadedModel
    template: Template | None = None


class Reranking(Scoring):
    """The reranker reads the beams after `prompt`."""

    def __init__(
        self,
        reranker: Reranker,
        beams: list[Hypothesis],
        asked: Prompt,
        request: Request,
        keywords: list[str],
    ) -> None:
        lm, end = reranker.lm, reranker.lm.vocabulary.end_tokens[0]
        prompt = lm.encode(asked, request.chat and lm.has_chat_template)[1]
        prompt = reranker.template.before(prompt, keywords) if reranker.template else prompt
        sequences = [(*lm.tokenize(beam.spelled.decode()), *[end] * bool(beam.end)) for beam in beams]
        longest = max(map(len, sequences))
        if lm.context and len(prompt) + longest > lm.context:  # it may be a smaller model
            prompt = prompt[-max(lm.context - longest, 1) :]
            sequences = [tokens[: lm.context - len(prompt)] for tokens in sequences]
        super().__init__(sequences, len(sequences))
        self.prompt, self.results, self._exponent = prompt, beams, request.length_penalty
        self.totals = list[float]()  # the log-probability of each result, once all are read

    def choose(self, scores: None) -> Step | None:
        if not (step := super().choose(scores)):
            read = zip(self.results, map(sum, self.logs), strict=True)
            ranked = sorted(read, key=lambda each: -each[0].normalised(each[1], self._exponent))
            self.results, self.totals = [beam for beam, _ in ranked], [total for _, total in ranked]
        return step
