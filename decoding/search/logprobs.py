"""Reads finished texts once more, for each token's log-probability and the likeliest in its place."""

import numpy as np

from ...utils.transfers import Array, beside
from ..response import Alternative, TokenLogprob
from .hypothesis import Hypothesis
from .scoring import Scoring
from .speller import Speller
from .token_sets import token_sets


class Logprobs(Scoring):
    """A search looks only at tokens that the constraint allows, and may drop any row, so it keeps none."""

    def __init__(self, texts: list[Hypothesis], speller: Speller, width: int, top: int) -> None:
        self._healing, self._spellings = speller.healing, speller.vocabulary.spellings
        sequences = [[step.token for step in text.taken] for text in texts]
        if self._healing:  # the model wrote the prompt's last token again, joined to the text's first
            last, ids = self._healing.token, token_sets(speller.vocabulary).ids
            for tokens in filter(None, sequences):
                joined = ids.get(self._spellings[last] + self._spellings[tokens[0]])
                tokens[:1] = [last, tokens[0]] if joined is None else [joined]
        super().__init__(sequences, width, top)
        self.results = texts

    def score(self, logits: Array) -> None:
        if self._healing and not any(self.logs):
            logits = logits + beside(logits, self._healing.mask)
        super().score(logits)

    def of(self, index: int) -> list[TokenLogprob]:
        def fields(at: int, token: int, logprob: float) -> tuple[str, float, list[int]]:
            in_prompt = len(self._spellings[self._healing.token]) if self._healing and not at else 0
            text = self._spellings[token][in_prompt:]
            return text.decode(errors="replace"), min(max(logprob, -1e4), 0.0), list(text)

        steps = enumerate(zip(self.sequences[index], self.logs[index], self.tops[index], strict=True))
        found = [
            TokenLogprob(
                *fields(at, token, logprob), [Alternative(*fields(at, *it)) for it in top if it[1] > -np.inf]
            )
            for at, (token, logprob, top) in steps
        ]
        return [step for step in found if step.bytes]
