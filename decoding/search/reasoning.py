"""A thinking model's reasoning, which it writes with no constraint before the reply's search begins.

A template may open the reasoning itself, or leave that to the model, which then decides by its likeliest
token. If the model runs out of tokens or ends its text, the reasoning is closed for it.
"""

import codecs
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...lm.chat import END_THINK, THINK
from ...lm.language_model import LanguageModel
from ..request import MAX_BIAS, Request
from .base import Step
from .hypothesis import Hypothesis
from .penalties import Penalties
from .sampling import draw, generators
from .speller import Speller

GAP = "\n\n"  # between the closing tag and the reply


class Frame(NamedTuple):
    """The tokens that stand between a prompt and its reply, apart from the reasoning's own."""

    opening: list[int]  # none if the template has written it
    closing: list[int]
    gap: list[int]
    begun: list[int]  # the beginning that the reply was given
    tags: dict[int, bytes]  # those that are one token. A special token has no spelling but this.

    @property
    def size(self) -> int:
        return len(self.opening + self.closing + self.gap + self.begun)

    @property
    def shunned(self) -> dict[int, float]:
        """A `logit_bias` for the reply, since a model that was cut short would close its reasoning again."""
        return dict.fromkeys(self.tags, -MAX_BIAS)


def frame_after(lm: LanguageModel, prompt: str, begun: str) -> Frame | None:
    """None if the model's template has closed the reasoning at the end of `prompt`."""
    if prompt.rstrip().endswith(END_THINK):
        return None
    speller, tags = Speller(lm, None, ""), dict[int, bytes]()

    def spelled(tag: str) -> list[int]:
        last = lm.tokenize(tag)[-1]
        tokens = speller.tokens(tag.encode()) if lm.vocabulary.writable[last] else [last]
        tags.update({tokens[0]: tag.encode()} if len(tokens) == 1 else {})
        return tokens

    opening = spelled(THINK) * (not prompt.rstrip().endswith(THINK))
    closing = speller.tokens(b"\n") + spelled(END_THINK)
    return Frame(opening, closing, speller.tokens(GAP.encode()), speller.tokens(begun.encode()), tags)


class Reasoning:
    """A search of one row. It draws as the request does, and is greedy under beam search."""

    def __init__(
        self,
        lm: LanguageModel,
        frame: Frame,
        request: Request,
        penalties: Penalties,
        most: int,
        listener: Callable[[str], object] | None,
    ) -> None:
        """The model may write `most` tokens after the opening tag."""
        self._frame, self._request, self._penalties, self._listener = frame, request, penalties, listener
        self._most, self._vocabulary, self._rng = most, lm.vocabulary, generators(request)[0]
        self._allowed = lm.vocabulary.writable | lm.vocabulary.ending  # [V]
        self._allowed[[*frame.tags]] = True
        self._decoder, self._written = codecs.getincrementaldecoder("utf-8")("replace"), ""
        self.results, self.needs_host = list[Hypothesis](), True
        self.tokens, self.text = list[int](), ""  # with the tags, and without
        self.advanced = False  # whether the model has read anything after the prompt

    @property
    def added(self) -> list[int]:
        """All that the model reads between the prompt and the reply."""
        return self.tokens + self._frame.begun

    def score(self, logits: np.ndarray) -> int:
        """The next token."""
        if len(self.tokens) < len(self._frame.opening):
            return int(logits[0].argmax())
        with self._penalties.applied(logits, [self.tokens]):
            scores = np.where(self._allowed, logits[0], -np.inf)
        drawn = self._request.decoding in ("sample", "smc")
        return draw(scores, self._request, self._rng)[0] if drawn else int(scores.argmax())

    def choose(self, scores: int) -> Step | None:
        token, frame = scores, self._frame
        if len(self.tokens) < len(frame.opening):
            if token != frame.opening[len(self.tokens)]:
                self.tokens = []
                return None
        elif self._vocabulary.ending[token] or len(self.tokens) == len(frame.opening) + self._most:
            return self._end(self._written, frame.closing + frame.gap)
        else:
            self._written += self._decoder.decode(frame.tags.get(token) or self._vocabulary.spellings[token])
            text, closed, after = self._written.partition(END_THINK)
            if closed:
                return self._end(text, [token, *frame.gap * (not after.isspace())])
            self._settle(text[:at] if END_THINK.startswith(text[(at := text.rfind("<")) :]) else text)
        self.tokens.append(token)
        self.advanced = True
        return Step([0], [token])

    def _end(self, text: str, tokens: list[int]) -> None:
        self.tokens += tokens
        self._settle(text)

    def _settle(self, text: str) -> None:
        """White space at the end waits, since the closing tag may follow."""
        piece, self.text = text.strip()[len(self.text) :], text.strip()
        if piece and self._listener:
            self._listener(piece)
