"""Plans where a text ends: at the end of a sentence, with quotes and brackets closed, inside every limit.

The *room* is the number of tokens left under the tightest limit. As it shrinks, a text that is still in
mid-sentence is less and less likely to end well, and that chance joins the lookahead.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
import regex

from ...constraints.checker import is_word
from ...constraints.punctuation import ABBREVIATIONS, CLOSERS
from ...constraints.tree import Constraint, conjuncts, is_prose
from ...guidance.compiled import CompiledConstraint
from ...guidance.state import Deadline
from ...utils.transfers import Array
from ..budget import USUAL_TOKENS
from ..request import Request
from .hypothesis import Hypothesis
from .logit_terms import PENALTY, Term, move, penalty_if_ending
from .token_sets import last_words, token_sets

_SENTENCE = 24  # tokens; with less room than this, or than half the whole, no new sentence is begun
_REST = 8  # tokens; the mean of what is left of a sentence
_SHORTEST = 8  # a smaller `max_tokens` asks for a few tokens, and not for prose
_STEP_BACK = 64  # tokens of room within which a sentence's end is remembered, and a stream waits there
_LAST_WORD = 2.5  # tokens of room that hold one more word
_FORCED = -3.0  # the log-probability below which a closing stop was not the model's own
_UNSTOPPED = 12.0  # nats of `abruptness`, for a text that does not end in a stop at all

_CLOSERS = f"[{regex.escape(CLOSERS)}]*"
_STOP = regex.compile(rf"(?r)[.?!。？！]{_CLOSERS}\Z")
_SHORT_FORMS = "|".join(map(regex.escape, ABBREVIATIONS))
_NO_END = regex.compile(rf"(?r)(?:\b(?:{_SHORT_FORMS}|\p{{Lu}}\.|(?:\p{{L}}\.){{2,}})|(?:\A|\n)\s*\d+\.)\Z")
_UNSURE = regex.compile(r"(?r)(?:\d|\b\p{L})\.\Z")  # as in 8.5, U.S. and a.m.
_SENTENCE_ENDS = regex.compile(rf"\w\w[.?!]+{_CLOSERS}\s")
_MARKS = regex.compile(r"""(?P<opens>[(\[“]|(?<![\w.,?!)\]…-])")|[)\]”"]""")


def unclosed(text: str) -> int:
    """How many quotes and brackets are open."""
    depth = 0
    for mark in _MARKS.finditer(text):
        depth = depth + 1 if mark["opens"] else max(depth - 1, 0)
    return depth


def ends_sentence(text: str) -> bool:
    """Whether it surely does, as "U.S." and "8." may not."""
    return bool(_STOP.search(text)) and not (_NO_END.search(text) or _UNSURE.search(text))


class Room(NamedTuple):
    """In tokens, the next one included."""

    ending: float  # for the text
    deadline: Deadline  # for what it must still say, which a limit on sentences shortens too
    used: float  # the share of the whole that has gone, from 0 to 1


class Endings:
    def __init__(
        self, request: Request, constraint: Constraint, prompt: str, compiled: CompiledConstraint
    ) -> None:
        self._request, self._byte_dfa, self._hmm = request, compiled.byte_dfa, compiled.guide.hmm
        self._sets, self._ends = token_sets(compiled.vocabulary), compiled.vocabulary.end_tokens
        lengths = ((part.json_field.name, part.hints().length) for part in conjuncts(constraint))
        self._limits = [(unit, each.max) for unit, each in lengths if each and each.max is not None]
        self._prose, self._line = is_prose(constraint), prompt[-400:].rpartition("\n")[2]
        self._spares = request.finish == "sentence" and self._prose and request.max_tokens >= _SHORTEST
        self.planned = self._spares and not request.suffix  # which the text runs on into
        # In a template, a stop may end one hole and not the text.
        self._template = any(part.hints().holes for part in conjuncts(constraint))
        self._whole = self._left("", 0)
        self._last_stretch = min(_SENTENCE, self._whole[0] / 2)

    def room(self, hypothesis: Hypothesis) -> Room:
        ending, keywords = self._left(hypothesis.text if self._limits else "", len(hypothesis.taken))
        margin = min(_REST * 1.5, self._whole[1] / 4) * self._spares  # to end the sentence in
        used = 1 - min(max(keywords - margin, 0) / max(self._whole[1] - margin, 1), 1)
        if self._request.finish == "anywhere":
            return Room(ending, Deadline(), used)
        return Room(ending, Deadline(keywords - margin, ending - self.planned), used)

    def merge_ends(self, hypothesis: Hypothesis, logits: Array) -> None:
        """Where the text should end at its stop, the model's wish for a new sentence is one for the end."""
        if hypothesis.spelled[-1:].isalnum() or not self._prose or not hypothesis.state.may_end():
            return
        if _STOP.search(text := hypothesis.text) and not (self.planned and unclosed(text)):
            if self._is_full(hypothesis):
                starts = self._sets.spaced
            elif self._is_late(hypothesis) and not _NO_END.search(text):
                starts = self._sets.sentence_starts
            else:
                return
            move(logits, starts, self._ends[0])

    def steer(self, hypothesis: Hypothesis, room: Room, bias: np.ndarray) -> list[Term]:
        """With its terms, it adds to `bias` [V] the log of each token's chance to lead to a good ending."""
        text, sets, state = hypothesis.text, self._sets, hypothesis.state.rows[0].position.state
        stopped, depth, terms = bool(_STOP.search(text)), unclosed(text), list[Term]()
        if text and not text[-1].isspace() and not unclosed(self._line + text):
            bias[sets.closing_quotes] -= PENALTY / 2
        if not hypothesis.state.may_end():
            # If the model has finished, its next best is junk, so it is asked for a word.
            junk = ~sets.capital_mask if stopped else sets.no_word_or_stop_mask
            terms.append(penalty_if_ending(self._ends, junk))
        may_stop = len(hypothesis.taken) + 1 >= self._request.min_tokens or room.ending < _LAST_WORD
        may_stop = may_stop and self._byte_dfa.accepts(self._byte_dfa.read(state, b"."))
        if not (may_stop or stopped or self._template) and self._is_full(hypothesis, b"."):
            bias[sets.stops] -= PENALTY  # the last sentence would end too soon
        if room.ending - depth < _SENTENCE:
            log_chance = 2 * math.log(-math.expm1(-(max(room.ending - depth - 1, 0) + 0.05) / _REST))
            bias += np.float32(log_chance)
            bias[self._ends] -= log_chance * (not depth)
            if stopped:
                bias[sets.closers] -= log_chance * bool(depth)
            else:  # a stop too soon leaves a whole sentence still to fit
                bias[sets.stops] += -log_chance if may_stop else 2 * log_chance
        if room.ending - depth < _LAST_WORD and not stopped:
            terms.append(last_words(self._hmm, sets))
        return terms

    def settled(self, parent: Hypothesis, longer: Hypothesis, free: bool = False) -> Hypothesis:
        """`longer`, ended or reopened as its last token calls for. If `free`, only the constraint ends it."""
        if not self._prose:
            return longer
        if (
            self.planned
            and longer.spelled[len(parent.spelled) :][:1].isspace()
            and self._could_end(parent, longer)
        ):
            longer = longer._replace(fallback=parent._replace(finish=self._why(parent), fallback=None))
        if longer.spelled[-1:].isalnum() or not _STOP.search(text := longer.text):
            return longer
        if _UNSURE.search(text) or (self.planned and unclosed(text)):
            state = longer.state.reopened()
            return longer if state.finished[0] else longer._replace(state=state, finish=None)
        late = not free and self._is_late(longer) and not _NO_END.search(text)
        if late and not longer.finish and longer.state.may_end():
            return longer._replace(finish=self._why(longer))
        return longer

    def lacks_only_tokens(self, hypothesis: Hypothesis) -> bool:
        """Whether it has ended its last sentence at a limit on words or characters, short of `min_tokens`."""
        if not self.planned or len(hypothesis.taken) >= self._request.min_tokens:
            return False
        full = self.room(hypothesis).ending < _LAST_WORD and _STOP.search(hypothesis.text)
        return bool(full) and self._byte_dfa.accepts(hypothesis.state.rows[0].position.state)

    def final(self, hypothesis: Hypothesis) -> Hypothesis:
        """A finished text, or its last good ending if a limit cut it short."""
        return hypothesis.fallback if hypothesis.fallback and self.is_chopped(hypothesis) else hypothesis

    def abruptness(self, finished: Hypothesis) -> float:
        """0 for a good ending. Otherwise, in nats, how far the model was from ending there."""
        if not self.is_chopped(finished):
            return 0.0
        unwanted = -finished.taken[-1].log_lm - (finished.end.log_lm if finished.end else 0)
        return (
            min(unwanted, _UNSTOPPED)
            if _STOP.search(finished.text) and not unclosed(finished.text)
            else _UNSTOPPED
        )

    def is_chopped(self, hypothesis: Hypothesis) -> bool:
        if not self.planned or not hypothesis.taken:
            return False
        if hypothesis.end and hypothesis.end.log_lm > _FORCED:
            return hypothesis.taken[-1].log_lm < 2 * _FORCED
        if hypothesis.finish == "stop" and not hypothesis.end and not hypothesis.state.finished[0]:
            return False  # by a stop string, or where a sentence ended
        text = hypothesis.text
        if hypothesis.end and _UNSURE.search(text):
            return True  # the model meant to go on, as from "3." to "3.5"
        return not _STOP.search(text) or bool(unclosed(text)) or hypothesis.taken[-1].log_lm < _FORCED

    def _left(self, text: str, tokens: int) -> tuple[float, float]:
        ending = keywords = float(self._request.max_tokens - tokens)
        for unit, most in self._limits:
            if unit == "sentences":
                *done, last = _SENTENCE_ENDS.split(text)
                left = (most - len(done)) * USUAL_TOKENS[unit] - len(last) * USUAL_TOKENS["characters"]
                keywords = min(keywords, left)
            elif unit == "words":  # a stop fits after the last word
                ending = min(ending, (most - sum(map(is_word, text.split()))) * USUAL_TOKENS[unit] + 1)
            else:
                ending = min(ending, (most - len(text)) * USUAL_TOKENS[unit])
        return ending, min(ending, keywords)

    def _is_late(self, hypothesis: Hypothesis) -> bool:
        return self.planned and self.room(hypothesis).ending < self._last_stretch

    def _is_full(self, hypothesis: Hypothesis, more: bytes = b"") -> bool:
        """Whether no further sentence could follow."""
        return self._byte_dfa.read(hypothesis.state.rows[0].position.state, more + b" So") is None

    def _could_end(self, parent: Hypothesis, longer: Hypothesis) -> bool:
        """Whether the token that made `longer` shows that a sentence, or failing that a line, had ended."""
        if not parent.taken or not parent.state.may_end() or self.room(parent).ending > _STEP_BACK:
            return False
        text, new = parent.text, longer.text[len(parent.text) :]
        if _STOP.search(text):
            return not (_NO_END.search(text) or unclosed(text) or new[1:2].islower())
        return new.startswith("\n") and text[-1:].isalnum() and not _SENTENCE_ENDS.search(text)

    def _why(self, hypothesis: Hypothesis) -> Literal["stop", "length"]:
        by_tokens = self.room(hypothesis).ending == self._request.max_tokens - len(hypothesis.taken)
        return "length" if by_tokens else "stop"
