"""Orders finished beams by another language model's probability."""

from dataclasses import dataclass

import numpy as np

from ...guidance.combining import log_sum
from ...lm.chat import Prompt
from ...lm.language_model import HuggingFaceModel
from ...lm.template import Template
from .base import Step
from .hypothesis import Hypothesis


@dataclass(frozen=True)
class Reranker:
    """It reads the texts with its own tokenizer, so any model will do."""

    lm: HuggingFaceModel
    template: Template | None = None


class Reranking:
    """A search whose tokens are given: it reads each distinct prefix of the beams once, after `prompt`."""

    def __init__(
        self, reranker: Reranker, beams: list[Hypothesis], asked: Prompt, chat: bool, keywords: list[str]
    ) -> None:
        lm, end = reranker.lm, reranker.lm.vocabulary.end_tokens[0]
        prompt = lm.encode(asked, chat and lm.has_chat_template)[1]
        prompt = reranker.template.before(prompt, keywords) if reranker.template else prompt
        sequences = [(*lm.tokenize(beam.spelled.decode()), *[end] * bool(beam.end)) for beam in beams]
        longest = max(map(len, sequences))
        if lm.context and len(prompt) + longest > lm.context:  # it may be a smaller model
            prompt = prompt[-max(lm.context - longest, 1) :]
            sequences = [tokens[: lm.context - len(prompt)] for tokens in sequences]
        self.prompt, self.results, self._sequences = prompt, beams, sequences
        self._totals, self._at = np.zeros(len(beams)), 0
        self._rows: dict[tuple[int, ...], int] = {(): 0}  # by prefix

    def score(self, logits: np.ndarray) -> np.ndarray:
        """[beams]: the log-probability of each one's next token, or 0 past its end."""
        norms, at, scores = [log_sum(row) for row in logits], self._at, np.zeros(len(self._sequences))
        for index, tokens in enumerate(self._sequences):
            if at < len(tokens):
                scores[index] = logits[self._rows[tokens[:at]], tokens[at]] - norms[self._rows[tokens[:at]]]
        return scores

    def choose(self, scores: np.ndarray) -> Step | None:
        self._totals, self._at = self._totals + scores, self._at + 1
        longer = dict.fromkeys(tokens[: self._at] for tokens in self._sequences if self._at < len(tokens))
        if not longer:
            self.results = [self.results[index] for index in np.argsort(-self._totals, kind="stable")]
            return None
        step = Step([self._rows[prefix[:-1]] for prefix in longer], [prefix[-1] for prefix in longer])
        self._rows = {prefix: row for row, prefix in enumerate(longer)}
        return step
