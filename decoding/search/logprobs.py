"""Reads finished texts once more, for each token's log-probability and the likeliest in its place."""

from ..response import Alternative, TokenLogprob
from .healing import Healing
from .hypothesis import Hypothesis
from .scoring import Scoring


class Logprobs(Scoring):
    """A search looks only at tokens that the constraint allows, and may drop any row, so it keeps none."""

    def __init__(self, texts: list[Hypothesis], healing: Healing | None, width: int, top: int) -> None:
        self._lead = [healing.token] if healing else []  # the prompt's last token
        super().__init__([self._lead + [step.token for step in text.taken] for text in texts], width, top)
        self.results = texts

    def of(self, index: int) -> list[TokenLogprob]:
        spellings = self.results[index].state.compiled.vocabulary.spellings

        def fields(token: int, logprob: float) -> tuple[str, float, list[int]]:
            text = spellings[token]
            return text.decode(errors="replace"), min(max(logprob, -1e4), 0.0), list(text)

        steps = zip(self.sequences[index], self.logs[index], self.tops[index], strict=True)
        return [
            TokenLogprob(*fields(token, logprob), [Alternative(*fields(*each)) for each in top])
            for token, logprob, top in steps
        ][len(self._lead) :]
