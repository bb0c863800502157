"""Scores the next tokens of texts: all of them, or a shortlist that holds the best."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..constraints.tokens.guarantee import Guarantee
from ..cpu.softmax import log_sums
from .combining import combine, log_sum, penalise_repeats, restrict
from .filler import brief_tokens
from .guide import Guide
from .request import Request
from .text import Text


@dataclass(frozen=True)
class Options:
    """Next tokens of one text. All arrays are as long as `tokens`, which ascends."""

    tokens: np.ndarray
    log_lm: np.ndarray  # the unguided model
    log_penalised: np.ndarray  # the same after `repetition_penalty`
    log_met: np.ndarray
    scores: np.ndarray  # combined and unnormalised; -inf where the guarantee forbids
    total: float  # their log-sum over the whole vocabulary; NaN in a shortlist


class Scorer:
    def __init__(self, request: Request, prompt: list[int], guarantee: Guarantee, guide: Guide) -> None:
        self.request, self.prompt, self.guarantee, self.guide = request, prompt, guarantee, guide
        self._vocabulary = guarantee.machine.vocabulary
        # A search for the likeliest text would wait in "\n\n\n…" until the constraint forced its hand.
        met = guarantee.machine.accepts(guarantee.start.state)
        self._shuns_filler = request.decoding != "sample" and not met

    def all(self, texts: Sequence[Text], logits: np.ndarray) -> list[Options]:
        states, steps = [text.position.state for text in texts], texts[0].position.steps
        log_next, log_met = self.guide.scores([text.outlook for text in texts], states, steps)
        return [self._whole(*row) for row in zip(texts, logits, log_next, log_met, strict=True)]

    def shortlist(self, texts: Sequence[Text], logits: np.ndarray, count: int) -> dict[int, Options]:
        """By row: up to `count` tokens, and none left out would rank above them. It may well be empty."""
        request = self.request
        if request.combine != "bayes" or not request.strength or request.explain:  # those need `total`
            return {}
        outlooks, states = [text.outlook for text in texts], [text.position.state for text in texts]
        if not self.guide.can_shortlist(states):
            return {}
        penalised, steps = self._penalised(texts, logits), texts[0].position.steps
        norms = log_sums(penalised)
        plain_norms = norms if penalised is logits else log_sums(logits)
        offsets = np.array([text.history for text in texts]) - norms
        found = self.guide.best(outlooks, states, steps, penalised, offsets, request.strength, count)
        options = {}
        for row, (tokens, log_met) in found.items():
            log_lm = log_penalised = penalised[row, tokens] - np.float32(norms[row])
            if penalised is not logits:
                log_lm = logits[row, tokens] - np.float32(plain_norms[row])
            scores = log_penalised + np.float32(request.strength) * log_met
            scores[~self._allowed(texts[row], tokens)] = -np.inf
            options[row] = Options(tokens, log_lm, log_penalised, log_met, scores, np.nan)
        return options

    def _whole(self, text: Text, logits: np.ndarray, log_next: np.ndarray, log_met: np.ndarray) -> Options:
        log_lm = log_penalised = logits - np.float32(log_sum(logits))
        if self.request.repetition_penalty != 1:
            [penalised] = self._penalised([text], logits[None])
            log_penalised = penalised - np.float32(log_sum(penalised))
        combined = combine(
            log_penalised, log_next, self.guide.paced(log_met, text.position.steps), self.request
        )
        scores = restrict(combined, log_penalised, self._allowed(text, slice(None)))
        return Options(self._vocabulary.numbers, log_lm, log_penalised, log_met, scores, log_sum(scores))

    def _penalised(self, texts: Sequence[Text], logits: np.ndarray) -> np.ndarray:
        if (penalty := self.request.repetition_penalty) == 1:
            return logits
        seen = [self.prompt + [taken.token for taken in text.taken] for text in texts]
        return penalise_repeats(logits, np.array(seen, np.int64), penalty)

    def _allowed(self, text: Text, tokens: np.ndarray | slice) -> np.ndarray:
        allowed = self.guarantee.candidates(text.position, tokens)
        if self._shuns_filler:
            # The constraint itself may ask for a long run, and then only the witness knows.
            safe = self._vocabulary.numbers[tokens] == self.guarantee.safe_token(text.position)
            allowed &= brief_tokens(self._vocabulary, text.spelled, tokens) | safe
        return allowed
