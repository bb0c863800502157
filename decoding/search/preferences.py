"""What makes a text read well beyond its constraint. Each preference is a finite bias on the next token."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...constraints.tree import All, Constraint, conjuncts
from ...guidance.compiled import CompiledConstraint
from ...guidance.state import Deadline
from ...utils.transfers import Array, beside
from ..request import Request
from .endings import Endings
from .false_ends import FalseEnds
from .flaws import Flaws
from .formats import Formats
from .healing import Healing
from .holes import Holes
from .hypothesis import Hypothesis
from .json_values import restate_ends
from .logit_terms import Term
from .speller import Speller
from .token_sets import token_sets
from .whole_words import WholeWords

# The lookahead's exponent at first and at the deadline. A model that has been told the constraint needs
# little. A short text by one that has not must meet several keywords early, or its topic rules them out.
_TOLD, _UNTOLD = (0.3, 1.3), (1.0, 1.3)
_EAGER = {"greedy": (1.3, 1.5), "beam": (1.3, 1.5), "smc": (1.6, 1.7)}
# A model that was trained to read the keywords mostly places them itself. Beams can afford to wait for that.
_TRAINED, _TRAINED_BEAMS = (0.3, 1.5), (0.1, 1.6)
_IN_HOLE = 1.6  # at a hole's limit. The lookahead for its keywords knows no deadline.
_SHORT = 96  # tokens
_SHUNNED = 8.0  # nats
_REPLY = 120  # tokens by which a reply with no limit is mostly over


class Steering(NamedTuple):
    """For the hypotheses of one step."""

    bias: Array | None  # [B, V], beside the logits
    deadline: Deadline
    trust: float  # a factor on the lookahead's exponent


class Preferences:
    def __init__(
        self,
        request: Request,
        constraint: Constraint,
        prompt: str,
        compiled: CompiledConstraint,
        speller: Speller,
        told: bool = False,
        chat: str | None = None,
        trained: bool = False,
    ) -> None:
        """`chat` is the conversation, without what the model is `told` of the constraint.

        A model that is `trained` has read the keywords in its template instead.
        """
        self.endings, self.healing = Endings(request, constraint, prompt, compiled), speller.healing
        asked = prompt if chat is None else chat
        self.formats = Formats(constraint, speller, request.max_tokens, asked)
        self._words, self._false_ends = WholeWords(compiled), FalseEnds(compiled)
        self._vocabulary = compiled.vocabulary
        self._holes = Holes(constraint if request.finish == "sentence" else All(), compiled)
        self.flaws = Flaws(
            constraint if request.finish == "sentence" else All(), asked, told, chat is not None, trained
        )
        self._shunned = self.flaws.first_tokens(token_sets(compiled.vocabulary))
        # A `strength` that the request or the model names is followed to the letter.
        calibrates = request.combine == "bayes" and "strength" not in request.model_fields_set
        self.drafts = calibrates and bool(conjuncts(constraint) or self.endings.planned)  # in greedy decoding
        crowded = (
            request.max_tokens <= _SHORT and sum(part.role == "keyword" for part in conjuncts(constraint)) > 1
        )
        untold = _EAGER.get(request.decoding, _UNTOLD) if crowded else _UNTOLD
        first, last = _TOLD if told else untold if self.endings.planned else (1.0, 1.0)
        if trained:
            first, last = _TRAINED_BEAMS if request.decoding == "beam" else _TRAINED
        self._trust = (first, last if self.endings.planned else 1.0) if calibrates else (1.0, 1.0)
        self._in_holes = calibrates and self._holes.active
        self.needs_host = self.formats.in_json or self._holes.active  # whose preferences search the logits

    def healing_of(self, hypothesis: Hypothesis) -> Healing | None:
        return self.healing if hypothesis.last < 0 else None

    def restate(self, hypothesis: Hypothesis, logits: Array) -> None:
        """Changes `logits` [V] where the model's own wish is only put another way. Twice is as once."""
        if healing := self.healing_of(hypothesis):
            logits += beside(logits, healing.mask)
            return
        hole = self._holes.at(hypothesis)
        if self.formats.in_json or (hole and hole.quoted):
            restate_ends(hypothesis, self._vocabulary, logits)
        self._holes.merge_ends(hypothesis, logits)
        self.endings.merge_ends(hypothesis, logits)

    def steer(self, hypotheses: Sequence[Hypothesis], logits: Array) -> Steering:
        """It restates `logits` [B, V] too."""
        rooms = [self.endings.room(each) for each in hypotheses]
        biased = self.endings.planned or self._words.active or self.formats.active or self._false_ends.active
        bias = np.zeros(tuple(logits.shape), np.float32) if biased else None
        terms = [list[Term]() for _ in hypotheses]
        for row, (hypothesis, room) in enumerate(zip(hypotheses, rooms, strict=True)):
            self.restate(hypothesis, logits[row])
            if bias is None or self.healing_of(hypothesis):
                continue
            opens = self._holes.opens_string(hypothesis) and self.formats.in_json
            if opens or (self.endings.planned and not hypothesis.taken):
                bias[row, self._shunned] -= _SHUNNED
            if self.endings.planned:
                terms[row] += self.endings.steer(hypothesis, room, bias[row])
            if hole := self._holes.at(hypothesis):
                self._holes.steer(hypothesis, hole, logits[row], bias[row])
            if self._words.active:
                terms[row] += self._words.penalise(hypothesis, bool(hole), bias[row])
            if self._false_ends.active:
                self._false_ends.penalise(hypothesis, bias[row])
            if self.formats.active:
                terms[row] += self.formats.steer(hypothesis, bias[row])
            if hole and hole.quoted:
                self.formats.end_loop(hypothesis, logits[row], bias[row])
        if bias is not None:
            bias = beside(logits, bias)
            for row, term in ((row, term) for row, its in enumerate(terms) for term in its):
                term(logits[row], bias[row])
        # The HMM knows nothing of what the model was told, so it is trusted only as the room runs out.
        # In the end it is trusted past Bayes' rule, or each keyword would wait for a better place.
        room, (first, last) = min(rooms), self._trust
        used = max(room.used, min(len(hypotheses[0].taken) / _REPLY, 0.8))
        trust = first + (last - first) * used**2
        if self._in_holes:
            trust = max(trust, first + (_IN_HOLE - first) * max(map(self._holes.used, hypotheses)) ** 2)
        return Steering(bias, room.deadline, trust)
