"""Plans where free text inside a format ends, as `endings.py` does for the whole text.

A *hole* is a hole of a template or a string in JSON. Its limits are found by trying texts on the automaton,
so it does not matter which hole the text is in, or how deep.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import regex
from cachetools import LRUCache

from ...constraints.tokens.byte_automaton import State
from ...constraints.tree import Constraint, conjuncts
from ...guidance.compiled import CompiledConstraint
from .endings import ends_sentence
from .hypothesis import Hypothesis
from .logit_terms import PENALTY, PLAUSIBLE, move, penalty_if_ending
from .token_sets import last_words, token_sets

_WORD = b" word"  # of the usual length, so it measures a limit on characters too
# In words: the room that is measured; within which the ending is steered; the mean of what is left of a
# phrase; the usual sentence; and the fewest that make a JSON string prose, and not a name.
_FAR, _NEAR, _REST, _SENTENCE, _PHRASE = 24, 8, 5, 24, 3
_SPOILS, _TRIED = 6.0, 8  # nats against a token that undoes a keyword; the tokens that are tried for that
_SO_FAR = regex.compile(r'(?r)(?<=\A|[\n"])[^\n"]*\Z')
_WORD_END = regex.compile(r"(?r)\p{L}\p{Ll}\Z")  # a stop after a digit or an initial may be inside a word
_THIS_SENTENCE = regex.compile(r"(?r)(?<=\A|[.?!] )(?:(?![.?!] ).)*\Z")


class Hole(NamedTuple):
    """Where a text stands in its hole."""

    quoted: bool  # it is a JSON string
    words: int  # that still fit, up to `_FAR`
    last_sentence: bool  # no other could follow this one
    may_close: bool
    may_stop: bool  # it may close after a full stop


class Holes:
    def __init__(self, constraint: Constraint, compiled: CompiledConstraint) -> None:
        hints = [part.hints() for part in conjuncts(constraint)]
        self._json = any(each.json for each in hints)
        self.active = self._json or any(each.holes for each in hints)
        self._byte_dfa, self._hmm = compiled.byte_dfa, compiled.guide.hmm
        self._sets, self._ends = token_sets(compiled.vocabulary), compiled.vocabulary.end_tokens
        self._spellings = compiled.vocabulary.spellings
        literals = [text.encode() for each in hints for text in each.after_holes]
        in_lines = any(b"\n" in literal for literal in literals)
        self._breaks = [self._sets.ids[text] for text in self._sets.starting_with(b"\n")] if in_lines else []
        firsts = [token for literal in literals for token in self._sets.prefixes_of(literal)[:1]]
        self._closers = np.array(sorted({*self._breaks, *self._ends, *firsts}), int)
        self._closings = {literal[:16] for literal in literals}
        self._known = LRUCache[State, Hole | None](512)

    def at(self, hypothesis: Hypothesis) -> Hole | None:
        """None where the format leaves no free text."""
        if not self.active:
            return None
        if (state := hypothesis.state.rows[0].position.state) not in self._known:
            self._known[state] = self._measured(state)
        return self._known[state]

    def used(self, hypothesis: Hypothesis) -> float:
        """How near the hole is to its limit, from 0 to 1."""
        if not (hole := self.at(hypothesis)):
            return 0.0
        content = _content(hypothesis)
        written, left = len(content.split()), hole.words
        if hole.last_sentence and (sentence := _THIS_SENTENCE.search(content)):
            left = min(left, _SENTENCE - len(sentence[0].split()))
        left = max(left - 2, 0)  # a keyword as the very last word reads as tacked on
        return min(1 - left / (_FAR - 2), written / (written + left) if left else 1.0)

    def opens_string(self, hypothesis: Hypothesis) -> bool:
        return bool((hole := self.at(hypothesis)) and hole.quoted and hypothesis.spelled.endswith(b'"'))

    def merge_ends(self, hypothesis: Hypothesis, logits: np.ndarray) -> None:
        """A wish to end the line or the text, or for a sentence that cannot fit, is one to end the hole."""
        hole, state = self.at(hypothesis), hypothesis.state.rows[0].position.state
        if hole and hole.may_close and ends_sentence(_content(hypothesis)):
            full = not self._byte_dfa.read(state, b" So")
            closers = self._closers_of(hole)
            closers = closers[hypothesis.state.candidates(0, closers)]
            if len(closers) and (full or hole.words < _REST):
                starts = np.setdiff1d(self._sets.spaced if full else self._sets.sentence_starts, closers)
                move(logits, starts, closers[logits[closers].argmax()])
        # Where the template goes on with the sentence, a wish for its stop is one for that text.
        runs_on = hole and hole.may_close and not (hole.may_stop or hole.quoted)
        if runs_on and _WORD_END.search(_content(hypothesis)) and len(onward := self._onward(state)):
            move(logits, np.setdiff1d(self._sets.bare_stops, onward), onward[logits[onward].argmax()])
        if self._breaks and hypothesis.taken and not (hole and hole.quoted):
            may_break = self._byte_dfa.read(state, b"\n") is not None
            if may_break != hypothesis.state.may_end():
                kept, barred = (self._breaks, self._ends) if may_break else (self._ends, self._breaks)
                move(logits, barred, kept[0])

    def steer(self, hypothesis: Hypothesis, hole: Hole, logits: np.ndarray, bias: np.ndarray) -> None:
        """As a hole fills, favours in `bias` [V] the tokens that end it, and a last word that can end it."""
        sets, closers, content = self._sets, self._closers_of(hole), _content(hypothesis)
        stopped = ends_sentence(content)
        if stopped and not hole.may_close:
            # If the model has finished, its next best is junk, so it is asked for a word.
            penalty_if_ending(closers, ~sets.capital_mask)(logits, bias)
        if hole.may_close and content[-1:].isalpha():
            bias[self._spoilers(hypothesis, hole, logits)] -= _SPOILS
        if hole.last_sentence and not (hole.may_stop or stopped):
            bias[sets.stops] -= PENALTY  # the last sentence would end too soon
        is_name = hole.quoted and len(content.split()) < _PHRASE
        if hole.words <= 2 and not is_name and content[-1:].isalpha():
            bias[np.setdiff1d(sets.pauses, closers)] -= PENALTY  # no clause fits after it
        if 0 < hole.words <= _NEAR and not is_name:
            enders = [closers] * hole.may_close + [sets.stops] * (hole.may_stop and not stopped)
            bias[np.unique(np.concatenate([closers[:0], *enders]))] -= np.float32(
                2 * math.log(-math.expm1(-hole.words / _REST))
            )
            if hole.words == 1:
                last_words(self._hmm, sets)(logits, bias)
        elif hole.words == 0 and hole.may_close and not is_name:
            # Symbols are no words, so a model that wants to go on could write them until `max_tokens`.
            kept = bias[ends := np.concatenate([closers, sets.stops[: 0 if stopped else None]])]
            in_word = sets.joining_mask & (logits > logits.max() - PLAUSIBLE) & content[-1:].isalnum()
            bias -= np.float32(PENALTY) * ~in_word
            bias[ends] = kept

    def _spoilers(self, hypothesis: Hypothesis, hole: Hole, logits: np.ndarray) -> list[int]:
        """The likely tokens that would lengthen a keyword into another word, as "dark" into "darken"."""
        state, spellings = hypothesis.state.rows[0].position.state, self._spellings
        likely = np.flatnonzero(self._sets.joining_mask & (logits > logits.max() - PLAUSIBLE))
        likely = likely[np.argsort(-logits[likely])[:_TRIED]].tolist()
        after = ((token, self._byte_dfa.read(state, spellings[token])) for token in likely)
        return [
            token for token, at in after if spellings[token].isalpha() and not self._closes(at, hole.quoted)
        ]

    def _closes(self, state: State | None, quoted: bool) -> bool:
        read, closings = self._byte_dfa.read, [b'"'] if quoted else self._closings
        return bool(state) and (self._byte_dfa.accepts(state) or any(read(state, text) for text in closings))

    def _onward(self, state: State) -> np.ndarray:
        """The first tokens of the literal texts that may come next."""
        fitting = (text for text in self._closings if self._byte_dfa.read(state, text))
        return np.array([token for text in fitting for token in self._sets.prefixes_of(text)[:1]], int)

    def _closers_of(self, hole: Hole) -> np.ndarray:
        return self._sets.string_closers if hole.quoted else self._closers

    def _measured(self, state: State) -> Hole | None:
        read = self._byte_dfa.read
        # No format dictates these. The last probe fits where a limit leaves one character.
        if not (
            read(state, b"qzx") or read(state, b" qzx") or all(read(state, bytes([it])) for it in b"qzx ")
        ):
            return None
        quoted = not read(state, b"\\q") and bool(read(state, b"\\n") or (self._json and read(state, b'"')))
        closes = partial(self._closes, quoted=quoted)
        words, at = 0, read(state, _WORD) or (None if closes(state) else read(state, b"word word"))
        while at and words < _FAR:
            before, at = at, read(at, _WORD)
            words = _FAR if at == before else words + 1
        last = words > 1 and not read(state, b" word. So")
        return Hole(quoted, words, last, closes(state), closes(read(state, b".")))


def _content(hypothesis: Hypothesis) -> str:
    """The text since the last line break or double quote, which holds the end of the hole's."""
    found = _SO_FAR.search(hypothesis.spelled[-400:].decode(errors="ignore"))
    return found[0] if found else ""
