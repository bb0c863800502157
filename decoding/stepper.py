"""One decoding step, shared by sampling and beam search: score every token, then take one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from ..constraints.tokens.guarantee import Guarantee
from ..constraints.tokens.witness import Position
from .combining import combine, log_sum, penalise_repeats, restrict
from .filler import brief_tokens, dangles
from .guide import Guide, Outlook
from .request import Request

MAX_REFUSALS = 24  # for one text in one step; after that the witness's own token is taken


class Taken(NamedTuple):
    token: int
    log_lm: float
    log_met: float
    log_guided: float


@dataclass(frozen=True)
class Text:
    position: Position
    outlook: Outlook
    taken: tuple[Taken, ...] = ()
    spelled: bytes = b""
    score: float = 0.0  # what beams rank by
    history: float = 0.0  # the part of `score` that carries over to the next step
    finish: Literal["stop", "length"] | None = None
    ended: bool = False  # by an end token


@dataclass(frozen=True)
class Options:
    """The next tokens of one text, each array [V]."""

    log_lm: np.ndarray  # the unguided model
    log_penalised: np.ndarray  # the same after `repetition_penalty`
    log_met: np.ndarray
    scores: np.ndarray  # combined and unnormalised; -inf where the guarantee forbids
    total: float  # their log-sum


class Stepper:
    def __init__(self, request: Request, prompt: list[int], guarantee: Guarantee, guide: Guide) -> None:
        self.request, self.prompt, self.guarantee, self.guide = request, prompt, guarantee, guide
        self.vocabulary = guarantee.machine.vocabulary
        self._stops = [stop.encode() for stop in request.stops]
        # A search for the likeliest text would wait in "\n\n\n…" until the constraint forced its hand.
        self._shuns_filler = request.decoding != "sample" and not guarantee.machine.accepts(
            guarantee.start.state
        )
        self.start = Text(guarantee.start, guide.begin(prompt))
        if guarantee.must_end(guarantee.start):
            self.start = replace(self.start, finish="stop")

    def constraint_logprob(self) -> float:
        if self.start.finish:
            return 0.0
        log_next, log_met = self.guide.scores([self.start.outlook], [self.start.position.state], 0)
        return min(max(log_sum(log_next + log_met), -1e30), 0.0)  # JSON has no infinity

    def options(self, texts: Sequence[Text], logits: np.ndarray) -> list[Options]:
        states, steps = [text.position.state for text in texts], texts[0].position.steps
        log_next, log_met = self.guide.scores([text.outlook for text in texts], states, steps)
        return [self._options(*row) for row in zip(texts, logits, log_next, log_met, strict=True)]

    def rank(self, text: Text, options: Options) -> np.ndarray:
        """[V]: the `score` that each next token would give."""
        return options.scores + np.float32(
            text.history - (options.total if self.request.combine == "geometric" else 0)
        )

    def extend(self, text: Text, options: Options, token: int) -> Text | None:
        """None if the token is refused."""
        guided = float(options.scores[token]) - options.total
        if self.request.combine == "geometric":
            score = history = text.history + guided
        else:
            score, history = (
                text.history + float(values[token]) for values in (options.scores, options.log_penalised)
            )
        if token in self.vocabulary.end_tokens:
            return (
                replace(text, score=score, finish="stop", ended=True)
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
            Taken(token, float(options.log_lm[token]), float(options.log_met[token]), guided),
        )
        spelled = text.spelled + self.vocabulary.spellings[token]
        outlook = self.guide.advance(text.outlook, token, position.state)
        longer = Text(position, outlook, taken, spelled, score, history)
        if stopped := self._cut_at_stop(longer, len(text.spelled)):
            return stopped
        if self.guarantee.must_end(position):
            return replace(longer, finish="stop" if closes else "length")
        return longer

    def extend_safely(self, text: Text, options: Options) -> Text:
        """Takes the witness's next token, which cannot be refused."""
        longer = self.extend(text, options, self.guarantee.safe_token(text.position))
        if longer is None:
            raise AssertionError("the guarantee refused its own witness")
        return longer

    def _options(self, text: Text, logits: np.ndarray, log_next: np.ndarray, log_met: np.ndarray) -> Options:
        log_lm = log_penalised = logits - np.float32(log_sum(logits))
        if self.request.repetition_penalty != 1:
            seen = self.prompt + [taken.token for taken in text.taken]
            penalised = penalise_repeats(logits, seen, self.request.repetition_penalty)
            log_penalised = penalised - np.float32(log_sum(penalised))
        allowed = self.guarantee.candidates(text.position)
        if self._shuns_filler:
            allowed &= brief_tokens(self.vocabulary, text.spelled)
            # The constraint itself may ask for a long run, and then only the witness knows.
            allowed[self.guarantee.safe_token(text.position)] = True
        steering = self.guide.paced(log_met, text.position.steps)
        scores = restrict(combine(log_penalised, log_next, steering, self.request), log_penalised, allowed)
        return Options(log_lm, log_penalised, log_met, scores, log_sum(scores))

    def _cut_at_stop(self, text: Text, old_length: int) -> Text | None:
        """The text before the first new stop string that leaves the constraint met."""
        machine = self.guarantee.machine
        spans = ((stop, range(max(old_length - len(stop) + 1, 0), len(text.spelled))) for stop in self._stops)
        for cut in sorted(at for stop, span in spans for at in span if text.spelled.startswith(stop, at)):
            lengths = [len(self.vocabulary.spellings[taken.token]) for taken in text.taken]
            kept = int(np.searchsorted(np.cumsum([0, *lengths]), cut))  # tokens that begin before the cut
            if kept >= self.request.min_tokens and machine.accepts(
                machine.read(machine.start, text.spelled[:cut])
            ):
                return replace(text, taken=text.taken[:kept], spelled=text.spelled[:cut], finish="stop")
        return None
