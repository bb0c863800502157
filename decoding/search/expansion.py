"""One decoding step, shared by sampling and beam search: take a token that `Scorer` has scored."""

import numpy as np

from ...constraints.tokens.guarantee import Guarantee
from ...guidance.combining import log_sum
from ...guidance.guide import Guide
from ..request import Request
from .candidates import Options, Scorer
from .filler import dangles
from .hypothesis import Taken, Text

MAX_REFUSALS = 24  # for one text in one step; after that the witness's own token is taken


class Stepper:
    def __init__(self, request: Request, prompt: list[int], guarantee: Guarantee, guide: Guide) -> None:
        self.request, self.guarantee, self.guide = request, guarantee, guide
        self.vocabulary, self.scorer = (
            guarantee.byte_dfa.vocabulary,
            Scorer(request, prompt, guarantee, guide),
        )
        self._stops = [stop.encode() for stop in request.stops]
        self.start = Text(guarantee.start, guide.begin(prompt))
        if guarantee.must_end(guarantee.start):
            self.start = self.start._replace(finish="stop")

    def constraint_logprob(self) -> float:
        if self.start.finish:
            return 0.0
        log_next, log_met = self.guide.scores([self.start.outlook], [self.start.position.state], 0)
        return min(max(log_sum(log_next + log_met), -1e30), 0.0)  # JSON has no infinity

    def rank(self, text: Text, options: Options) -> np.ndarray:
        """The `score` that each option would give."""
        return options.scores + np.float32(
            text.history - (options.total if self.request.combine == "geometric" else 0)
        )

    def extend(self, text: Text, options: Options, at: int) -> Text | None:
        """`text` with the option at `at`, or None if that is refused."""
        token, combined = options.tokens.item(at), options.scores.item(at)
        guided = combined - options.total
        if self.request.combine == "geometric":
            score = history = text.history + guided
        else:
            score, history = text.history + combined, text.history + options.log_penalised.item(at)
        if token in self.vocabulary.end_tokens:
            return (
                text._replace(score=score, finish="stop", ended=True)
                if self.guarantee.may_end(text.position)
                else None
            )
        position = self.guarantee.advance(text.position, token)
        if position is None:
            return None
        closes = self.guarantee.closes(position)
        if (
            closes
            and dangles(self.vocabulary.texts[token])
            and token != self.guarantee.safe_token(text.position)
        ):
            return None
        taken = (
            *text.taken,
            Taken(token, options.log_lm.item(at), options.log_met.item(at), guided),
        )
        spelled = text.spelled + self.vocabulary.spellings[token]
        outlook = self.guide.advance(text.outlook, token, position.state)
        longer = Text(position, outlook, taken, spelled, score, history)
        if self._stops and (stopped := self._cut_at_stop(longer, len(text.spelled))):
            return stopped
        if closes or self.guarantee.must_end(position):
            return longer._replace(finish="stop" if closes else "length")
        return longer

    def extend_safely(self, text: Text, options: Options) -> Text:
        """Takes the witness's next token, which cannot be refused. `options` must hold every token."""
        longer = self.extend(text, options, self.guarantee.safe_token(text.position))
        if longer is None:
            raise AssertionError("the guarantee refused its own witness")
        return longer

    def _cut_at_stop(self, text: Text, old_length: int) -> Text | None:
        """The text before the first new stop string that leaves the constraint met."""
        byte_dfa = self.guarantee.byte_dfa
        spans = ((stop, range(max(old_length - len(stop) + 1, 0), len(text.spelled))) for stop in self._stops)
        for cut in sorted(at for stop, span in spans for at in span if text.spelled.startswith(stop, at)):
            lengths = [len(self.vocabulary.spellings[taken.token]) for taken in text.taken]
            kept = int(np.searchsorted(np.cumsum([0, *lengths]), cut))  # tokens that begin before the cut
            if kept >= self.request.min_tokens and byte_dfa.accepts(
                byte_dfa.read(byte_dfa.start, text.spelled[:cut])
            ):
                return text._replace(taken=text.taken[:kept], spelled=text.spelled[:cut], finish="stop")
        return None
