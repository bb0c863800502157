"""Extends a hypothesis by a scored token, and decides whether it ends there."""

import numpy as np

from ...guidance import ConstraintState
from ...guidance.combining import log_sum
from ..request import Request
from .candidates import Candidates, Scorer
from .filler import dangles
from .hypothesis import Hypothesis, Taken


class Expander:
    """What all searches share for one request."""

    def __init__(self, request: Request, prompt: list[int], state: ConstraintState) -> None:
        self.request, self.scorer = request, Scorer(request, prompt, state)
        self.start = Hypothesis(state, finish="stop" if state.finished[0] else None)
        self._vocabulary, self._byte_dfa = state.compiled.vocabulary, state.compiled.byte_dfa
        self._stops = [stop.encode() for stop in request.stops]

    def constraint_logprob(self) -> float:
        if self.start.finish:
            return 0.0
        log_next, log_met, _ = self.start.state.lookahead()
        return min(max(log_sum(log_next + log_met), -1e30), 0.0)  # JSON has no infinity

    def rank(self, parent: Hypothesis, candidates: Candidates) -> np.ndarray:
        """The `score` that each candidate would give."""
        total = candidates.total if self.request.combine == "geometric" else 0
        return candidates.scores + np.float32(parent.history - total)

    def extend(
        self, parent: Hypothesis, candidates: Candidates, at: int, log_proposal: float = 0.0
    ) -> Hypothesis | None:
        """`parent` with the candidate at `at`, or None if that is refused."""
        token, combined = candidates.tokens.item(at), candidates.scores.item(at)
        if (state := parent.state.try_advance(token)) is None:
            return None
        guided = combined - candidates.total
        if self.request.combine == "geometric":
            score = history = parent.history + guided
        else:
            score, history = parent.history + combined, parent.history + candidates.log_penalised.item(at)
        taken = Taken(token, candidates.log_lm.item(at), candidates.log_met.item(at), guided, log_proposal)
        if token in self._vocabulary.end_tokens:
            return parent._replace(state=state, score=score, finish="stop", end=taken)
        closes = state.closes()
        if closes and dangles(self._vocabulary.texts[token]) and token != parent.state.safe_token():
            return None
        spelled = parent.spelled + self._vocabulary.spellings[token]
        longer = Hypothesis(state, (*parent.taken, taken), spelled, score, history)
        if self._stops and (stopped := self._cut_at_stop(longer, len(parent.spelled))):
            return stopped
        return longer._replace(finish="stop" if closes else "length") if state.finished[0] else longer

    def extend_safely(self, parent: Hypothesis, candidates: Candidates) -> Hypothesis:
        """Takes the witness's next token, which cannot be refused. `candidates` must hold every token."""
        longer = self.extend(parent, candidates, parent.state.safe_token())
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
                return text._replace(taken=text.taken[:kept], spelled=text.spelled[:cut], finish="stop")
        return None
