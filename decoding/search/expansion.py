"""Extends a hypothesis by a scored token, and decides whether it ends there."""

import numpy as np

from ...guidance import ConstraintState
from ...guidance.combining import log_sum
from ..request import Request
from .base import AHEAD, Step
from .candidates import Candidates, Scorer
from .filler import dangles
from .flaws import loops
from .hypothesis import Hypothesis, Taken
from .preferences import Preferences
from .respelling import respelled

_NUDGE = 0.5  # nats of forcing that a token may take unnoticed
_SURPRISE = 9.0  # nats, past which a token reads as if it had been dropped in
# `repetition_penalty` takes as much off a word's second use as off its tenth, so long beams still loop.
_LONG, _BEAM_LOOPS = 64, 4.0  # `max_tokens` past which they are watched, and a factor on `loops`
_LAZY_STEPS = 12  # by when most beams have died. A total that waits holds its row of logits.


class Expander:
    """What all searches share for one request."""

    def __init__(
        self, request: Request, prompt: list[int], state: ConstraintState, preferences: Preferences
    ) -> None:
        self.request, self.scorer = request, Scorer(request, prompt, state, preferences)
        self.preferences, self.endings, self._prompt = preferences, preferences.endings, prompt
        self.start = Hypothesis(state, finish="stop" if state.finished[0] else None)
        self._vocabulary, self._byte_dfa = state.compiled.vocabulary, state.compiled.byte_dfa
        self._stops = [stop.encode() for stop in request.stops]
        self._may_loop = request.decoding == "beam" and self.endings.planned and request.max_tokens > _LONG

    def changed(self, **fields: object) -> "Expander":
        return Expander(
            self.request.model_copy(update=fields), self._prompt, self.start.state, self.preferences
        )

    def constraint_logprob(self) -> float:
        if self.start.finish:
            return 0.0
        log_next, log_met, _ = self.start.state.lookahead()
        return min(max(log_sum(log_next + log_met), -1e30), 0.0)  # JSON has no infinity

    def flaws(self, hypothesis: Hypothesis) -> float:
        """In nats, with an ending that is chopped and cannot step back."""
        final = hypothesis.finish and not hypothesis.fallback
        flaws = self.preferences.flaws(hypothesis) + (
            _BEAM_LOOPS * loops(hypothesis) if self._may_loop else 0
        )
        return flaws + (self.endings.abruptness(hypothesis) if final else 0)

    def cost(self, finished: Hypothesis) -> float:
        """How hard a text was pushed, with its flaws and loops. Passing up a keyword earns nothing back."""
        pushes = (max(step.log_guided - max(step.log_lm, -1e4) - _NUDGE, 0) for step in finished.taken)
        return sum(pushes) + self.flaws(finished) + loops(finished)

    def roughness(self, finished: Hypothesis) -> float:
        """The same for beams, whose forcing mostly measures how rare the keywords are."""
        return self.flaws(finished) + sum(max(-step.log_lm - _SURPRISE, 0) for step in finished.taken[1:])

    def step(self, parents: list[int], texts: list[Hypothesis]) -> Step:
        """The model reads each text's last token, and with it any that a format forces next."""
        ahead = [self.preferences.formats.forced(text)[: AHEAD // len(texts)] for text in texts]
        return Step(parents, [text.last for text in texts], ahead)

    def rank(self, parent: Hypothesis, candidates: Candidates) -> np.ndarray:
        """The `score` that each candidate would give."""
        total = candidates.total() if self.request.combine == "geometric" else 0
        return candidates.scores + np.float32(parent.history - total)

    def extend(
        self,
        parent: Hypothesis,
        candidates: Candidates,
        at: int,
        log_proposal: float = 0.0,
        free: bool = False,
    ) -> Hypothesis | None:
        """`parent` with the candidate at `at`, or None if that is refused. `Endings.settled` has `free`."""
        token, combined = candidates.tokens.item(at), candidates.scores.item(at)
        healing, state = self.preferences.healing_of(parent), parent.state
        written = healing.rest(token) if healing else [token]
        for each in written or ():
            state = None if not state or state.finished[0] else state.try_advance(each)
        if written is None or state is None:
            return None
        if self.request.combine == "geometric":
            score = history = parent.history + (combined - candidates.total())
        else:
            score, history = parent.history + combined, parent.history + candidates.log_penalised.item(at)
        log_lm, log_met, guided = (
            a.item(at) for a in (candidates.log_lm, candidates.log_met, candidates.guided)
        )
        chosen = Taken(token, log_lm, log_met, guided, candidates.total, log_proposal)
        if token in self._vocabulary.end_tokens:
            return parent._replace(state=state, score=score, finish="stop", end=chosen)
        closes = state.closes()
        if (
            closes
            and dangles(self._vocabulary.texts[token])
            and token != parent.state.safe_token()
            and not healing
        ):
            return None
        taken = chosen.spelled_as(written) if healing else (*parent.taken, chosen)
        if len(taken) > _LAZY_STEPS:
            taken[-_LAZY_STEPS].total()
        spelled = parent.spelled + self._vocabulary.spell(written)
        finish = ("stop" if closes else "length") if state.finished[0] else None
        longer = Hypothesis(
            state, taken, spelled, score, history, finish, None, token, parent.fallback, parent.flaws
        )
        if self._stops and (stopped := self._cut_at_stop(longer, len(parent.spelled))):
            return stopped
        if self.endings.lacks_only_tokens(longer) and (split := respelled(longer, self.request.min_tokens)):
            return split
        return self.endings.settled(parent, longer, free)

    def extend_safely(self, parent: Hypothesis, candidates: Candidates) -> Hypothesis:
        """Takes the witness's next token, which cannot be refused. `candidates` must hold it."""
        at = int(candidates.tokens.searchsorted(self.scorer.safe_token(parent)))
        longer = self.extend(parent, candidates, at)
        if longer is None:
            raise AssertionError("the guarantee refused its own witness")
        return longer

    def _cut_at_stop(self, text: Hypothesis, old_length: int) -> Hypothesis | None:
        """The text before the first new stop string that leaves the constraint met."""
        spans = ((stop, range(max(old_length - len(stop) + 1, 0), len(text.spelled))) for stop in self._stops)
        for cut in sorted(at for stop, span in spans for at in span if text.spelled.startswith(stop, at)):
            lengths = [len(self._vocabulary.spellings[taken.token]) for taken in text.taken]
            kept = int(np.searchsorted(np.cumsum([0, *lengths]), cut))  # tokens that begin before the cut
            state = self._byte_dfa.read(self._byte_dfa.start, text.spelled[:cut])
            if kept >= self.request.min_tokens and self._byte_dfa.accepts(state):
                return text._replace(
                    taken=text.taken[:kept], spelled=text.spelled[:cut], finish="stop", fallback=None
                )
        return None
