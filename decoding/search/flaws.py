"""Flaws that a small model does not mind, and so no probability shows: echoes, bare lists, names, loops."""

from typing import Any

import regex

from ...constraints.tree import Constraint, conjuncts
from ...utils.english import is_content
from .endings import unclosed
from .hypothesis import Hypothesis
from .token_sets import TokenSets

_ECHO, _OPENING, _LISTED, _NAMED, _BREAK, _UNCLOSED, _REPEAT = 6.0, 3.0, 3.0, 5.0, 5.0, 5.0, 1.0  # nats each
_RUN = 5  # tokens that make a repeat
# A model that was trained on keywords expects them again: "Friday is the deadline, so reply by Friday".
# `repetition_penalty` would stop that, but it takes away a sentence's second "the" too.
_REUSED, _NEAR = 3.0, 24  # nats for a content word that is said again within so many words
_WORD = regex.compile(r"[\p{L}'’]{3,}")
_MOST_KEYWORDS = 12  # more than these cannot help touching

_TASK = r"\b(?:(?:your|this|my|the) answer|(?:words|sentences?|characters) long|uses? the words?|as an AI)\b"
_ECHOES = rf"""(?i){_TASK}|["“'‘]\L<words>[.,]?["”'’]"""
# A small model that is told of a keyword opens with it, and then writes about that and not the request.
_OPENINGS, _STRING_START = r"(?i:(?:(?:an?|the|title:) )*\L<new>)", r'[:,[] ?"'
# It also takes up the description's quotation marks, and the <<titles>> of similar tasks in its training.
_PREAMBLES = r"""(?i)\A(?:["“'<]|here(?:'s| is| are) [^.!?]*:)"""
_LISTS = r"(?i)\b\L<words>(?=[\s,.;:-]+\L<words>\b)"
# A common word in a name meets the constraint and misses its point: "Kettle Falls" for "kettle".
_NAMES = r"\b\L<names>(?:(?<=[\w,] \L<names>)|(?= \p{Lu}))"
_BREAKS = r"(?<!\n)\n"  # after one, a base model starts afresh with a caption, an advert or a script


class Flaws:
    def __init__(
        self, constraint: Constraint, prompt: str, told: bool, chat: bool, trained: bool = False
    ) -> None:
        """In a `chat`, the `prompt` is what the user wrote. A `trained` model has read the keywords."""
        in_json = [
            inner for part in conjuncts(constraint) if part.hints().json for inner in part.hints().holes
        ]
        literals = [it.hints().literal for it in (*conjuncts(constraint), *in_json) if it.role == "keyword"]
        words = [text for text in literals if text] if len(literals) <= _MOST_KEYWORDS else []
        names = [word[0].upper() + word[1:] for word in words if word[0].islower()]
        new = [word for word in words if word.lower() not in prompt.lower()]
        # A chat model writes titles when asked for them, and a prompt in lines may want more of them.
        flowing = bool(words) and not chat and not in_json and "\n" not in prompt
        wanted = (
            (_ECHO, _ECHOES, told),
            (_OPENING, (_STRING_START if in_json else r"\A\W*") + _OPENINGS, told),
            (_ECHO, _PREAMBLES, told and not in_json),
            (_LISTED, _LISTS, len(words) > 1),
            (_NAMED, _NAMES, flowing and names),
            (_BREAK, _BREAKS, flowing),
        )
        lists: dict[str, Any] = {"words": words or ["\0"], "names": names, "new": new or ["\0"]}
        self._patterns = [
            (cost, regex.compile(pattern, ignore_unused=True, **lists)) for cost, pattern, on in wanted if on
        ]
        capitals = [word[0].upper() + word[1:] for word in new]
        self._openings = (
            (new if in_json else ['"', "“", "'", "<<", "Here", "Title"]) + capitals if told else []
        )
        self._shuns_reuse = trained and flowing
        self._before = "" if chat else prompt[-2:]
        # `Endings` closes quotes in the texts whose ending it plans.
        self._set_ending = any(part.role == "ending" for part in conjuncts(constraint))

    def first_tokens(self, sets: TokenSets) -> list[int]:
        """Those that begin a flawed opening. All particles would draw one, so they are best avoided."""
        whole = (form.encode() for form in self._openings)
        return [token for form in whole for token in sets.prefixes_of(form)[:1]]

    def __call__(self, hypothesis: Hypothesis) -> float:
        """In nats."""
        if not self._patterns and not self._set_ending:
            return 0.0
        text, start = self._before + hypothesis.text, max(len(self._before) - 1, 0)
        found = sum(cost * len(pattern.findall(text, start)) for cost, pattern in self._patterns)
        found += _REUSED * _reused(text[len(self._before) :]) if self._shuns_reuse else 0
        return found + (_UNCLOSED * unclosed(text) if self._set_ending and hypothesis.finish else 0)


def _reused(text: str) -> int:
    """A plural counts as its singular."""
    last, count = dict[str, int](), 0
    for at, word in enumerate(_WORD.findall(text.lower())):
        if is_content(word):
            stem = word.removesuffix("s")
            count, last[stem] = count + (stem in last and at - last[stem] <= _NEAR), at
    return count


def loops(hypothesis: Hypothesis) -> float:
    """In nats."""
    tokens = tuple(taken.token for taken in hypothesis.taken)
    runs = [tokens[at : at + _RUN] for at in range(len(tokens) - _RUN + 1)]
    return _REPEAT * (len(runs) - len(set(runs)))
