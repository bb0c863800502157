"""`vocabulary`: every word comes from a list."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...errors import InvalidRequest
from ...utils.caches import bounded
from ...utils.fields import check_text
from ...utils.schemas import PHRASE, array
from .. import limits
from ..checker import Completion, in_category, is_word
from ..parse import Scope, parse
from ..spellings import APOSTROPHES, UNSPACED, fold, ignores_case, spellings
from ..tree import Constraint, Hints, JsonField, Started, conjuncts
from .combinations import Not
from .include import Clause
from .keywords import Case, Keyword, touches_ban

_WORD = re.compile(r"w[wm]*(?:'w[wm]*)*")  # in a text's `_shape`
_MEANING = "Every word is one of these, or of the include keywords."
_LONGEST_TOLD = 500  # characters
_SIMPLE = 3_000  # words; a longer list leaves out little that a model would write


def vocabulary(words: Iterable[str], *, inflect: bool = False, case: Case = "auto") -> Constraint:
    """Every word is one of these, or of the keywords that are included beside it."""
    listed = sorted(words, key=str) if isinstance(words, set | frozenset) else words
    return parse(
        {"vocabulary": words if isinstance(words, str) else list(listed), "inflect": inflect, "case": case}
    )


@dataclass(frozen=True)
class AllowedWords(Constraint):
    lists: tuple[Keyword, ...]  # its own, then the keywords beside it

    json_field = JsonField("vocabulary", array(PHRASE, minItems=1), _MEANING, list[Any])

    @classmethod
    def read(cls, value: list[object], path: str, scope: Scope) -> list[Constraint]:
        if not value:
            raise InvalidRequest("needs at least one word", path)
        limits.check(len(value), limits.VOCABULARY, "words in a vocabulary", path)
        texts = [check_text(entry, f"{path}[{i}]").strip() for i, entry in enumerate(value)]
        for i, text in enumerate(texts):
            limits.check(len(text), limits.PHRASE_CHARACTERS, "characters in a phrase", f"{path}[{i}]")
        if not (texts := list(filter(is_word, texts))):  # lists of common words hold symbols too
            raise InvalidRequest("holds no word; punctuation is always allowed", path)
        limits.check(sum(map(len, texts)), limits.LIST_CHARACTERS, "characters in a vocabulary", path)
        inflect, case = scope.options.get("inflect", False), scope.options.get("case", "auto")
        return [cls((Keyword(tuple(texts), inflect, case=case),))]

    def beside(self, parts: tuple[Constraint, ...]) -> Constraint:
        return replace(self, lists=(self.lists[0], *_keywords(parts)))

    def check(self, completion: Completion, path: str) -> str | None:
        text, allowed = completion.text, allowed_words(self.lists)
        joined = touches_ban(completion.prompt[-1:])
        for start, end in _spans("a" * joined + text):
            start, end = max(start - joined, -1), end - joined
            if start < 0 < end and not UNSPACED.match(text):
                return f"{text[:end]!r} continues the prompt's last word"
            if (word := text[max(start, 0) : end]) and not _is_made_of(word, allowed):
                return f"{word!r} is not in the vocabulary"

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.dfa import built
        from ..automata.vocabularies import vocabulary_dfa

        dfa, starts = built(vocabulary_dfa, self.lists)
        return dfa, int(starts[int(touches_ban(prompt[-1:]))])

    def hints(self) -> Hints:
        return Hints(format=True)

    def describe(self) -> str | None:
        words = self.lists[0].texts
        if len(listed := ", ".join(words)) <= _LONGEST_TOLD:
            return f"use only these words: {listed}"
        return "use only very simple words" if len(words) <= _SIMPLE else None


@bounded(16, size=lambda allowed: 200 * sum(map(len, allowed)) + 1000)
def allowed_words(lists: tuple[Keyword, ...]) -> tuple[frozenset[str], frozenset[str]]:
    """The folded words that match as they are written, and those that match in any case."""
    found = set[str](), set[str]()
    for keyword in lists:
        for form in spellings(keyword):
            found[ignores_case(keyword)].update(
                [form] if form.isalpha() else (form[a:b] for a, b in _spans(form))
            )
    return frozenset(found[0]), frozenset(found[1])


def _keywords(parts: Iterable[Constraint]) -> Iterator[Keyword]:
    for part in parts:
        if isinstance(part, Clause) and part.count.max != 0:
            yield part
        elif not isinstance(part, Not):
            yield from _keywords(inner for child in part.children() for inner in conjuncts(child))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _WORD.finditer("".join(map(_shape, text))))


def _shape(char: str) -> str:
    return "w" if is_word(char) else "m" if in_category(char, "M") else "'" if char in APOSTROPHES else " "


def _is_made_of(run: str, allowed: tuple[frozenset[str], frozenset[str]]) -> bool:
    """A run is one word, or several where they meet at a letter of a script without spaces."""
    forms = ["".join(fold(char, False, any_case) for char in run) for any_case in (False, True)]
    reached = [0]
    for end in [*(at for at in range(1, len(run)) if UNSPACED.search(run, at - 1, at + 1)), len(run)]:
        starts = reached[-limits.PHRASE_CHARACTERS :][::-1]
        if any(
            form[start:end] in words for start in starts for form, words in zip(forms, allowed, strict=True)
        ):
            reached.append(end)
    return reached[-1] == len(run)
