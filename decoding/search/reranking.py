"""Picks among finished beams by another language model's probability."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from ...guidance.combining import log_sum
from ...lm.chat import Prompt
from ...lm.language_model import HuggingFaceModel
from ...lm.sequence_group import Run
from ...lm.template import Template
from .hypothesis import Text


@dataclass(frozen=True)
class Reranker:
    """It reads the texts with its own tokenizer, so any model will do."""

    lm: HuggingFaceModel
    template: Template | None = None

    def scores(
        self, texts: list[Text], asked: Prompt, chat: bool, keywords: list[str]
    ) -> Generator[Run, None, np.ndarray]:
        """Each text's log-probability after the prompt, its end token included if it wrote one."""
        chat = chat and self.lm.has_chat_template
        prompt, end = self.lm.encode(asked, chat)[1], self.lm.vocabulary.end_tokens[0]
        prompt = self.template.before(prompt, keywords) if self.template else prompt
        sequences = [(*self.lm.tokenize(text.spelled.decode()), *[end] * text.ended) for text in texts]
        longest = max(map(len, sequences))
        if self.lm.context and len(prompt) + longest > self.lm.context:  # it may be a smaller model
            prompt = prompt[-max(self.lm.context - longest, 1) :]
            sequences = [tokens[: self.lm.context - len(prompt)] for tokens in sequences]

        # Beams share most of their beginnings, and each distinct one is read once.
        totals, run = np.zeros(len(texts)), self.lm.begin(prompt)
        rows: dict[tuple[int, ...], int] = {(): 0}
        for at in range(longest):
            yield run
            norms = [log_sum(logits) for logits in run.logits]
            for index, tokens in enumerate(sequences):
                if at < len(tokens):
                    totals[index] += run.logits[rows[tokens[:at]], tokens[at]] - norms[rows[tokens[:at]]]
            longer = list(dict.fromkeys(tokens[: at + 1] for tokens in sequences if at + 1 < len(tokens)))
            if not longer:
                break
            run.advance([rows[start[:-1]] for start in longer], [start[-1] for start in longer])
            rows = {start: row for row, start in enumerate(longer)}
        return totals
