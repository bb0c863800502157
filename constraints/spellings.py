"""The strings that count as a keyword: its inflections, capitals and equivalent code points."""

import itertools
import sys
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import regex

from ..utils.caches import bounded

if TYPE_CHECKING:
    from .kinds.keywords import Keyword

PartOfSpeech = Literal["noun", "verb", "adjective"]
APOSTROPHES = "'’"
HYPHENS = "-\u2010\u2011"
UNSPACED = regex.compile(
    r"[\p{L}&&[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]]",
    regex.V1,
)  # a letter of a script that is written without spaces
_INNER_GAP = regex.compile(f"(?<=[^{HYPHENS} ])[{HYPHENS} ]+(?=[^{HYPHENS} ])")
_TAGS = {"noun": "NOUN", "verb": "VERB", "adjective": "ADJ"}


@bounded(16, size=lambda forms: 640 + 2 * sum(map(sys.getsizeof, forms)))
def spellings(keyword: "Keyword") -> tuple[str, ...]:
    """Compare these with text in which each character is put through `fold`."""
    forms = list(keyword.texts)
    if keyword.inflect:
        forms += [form for text in keyword.texts for form in _inflected(text, keyword.pos)]
    if keyword.role == "ban":
        forms = [order for form in forms for order in _mark_orders(" ".join(form.split()))]
    elif keyword.case == "auto":
        forms += [form[0].upper() + form[1:] for form in forms if form.islower()]
    ban, any_case = keyword.role == "ban", ignores_case(keyword)
    folded = ("".join([fold(char, ban, any_case) for char in form]) for form in dict.fromkeys(forms))
    return tuple(dict.fromkeys(folded))


def ban_pieces(form: str) -> list[str]:
    """A ban's spelling, split where any run of white space and hyphens may stand.

    Hyphens at either end stay in their piece, or "-ish" would ban " ish" and "--" every space.
    """
    return _INNER_GAP.split(form)


def ignores_case(keyword: "Keyword") -> bool:
    return keyword.case == "any" or (keyword.case == "auto" and keyword.role == "ban")


@lru_cache(maxsize=8_192)
def fold(char: str, ban: bool, any_case: bool) -> str:
    """How one character is compared. It stays one character, except in a ban."""
    if char in APOSTROPHES:
        return "'"
    if not ban:
        return next(c for c in (char.casefold(), char.lower(), char) if len(c) == 1) if any_case else char
    if char.isspace():
        return " "
    decomposed = unicodedata.normalize("NFD", char)
    if not any_case:
        return decomposed
    # Marks are left alone: U+0345 would fold to a letter, and so make a word where there was none.
    folded = "".join(part if unicodedata.combining(part) else part.casefold() for part in decomposed)
    return unicodedata.normalize("NFD", folded)


def _mark_orders(text: str) -> list[str]:
    """Two accents on one letter may come in either order, as in Vietnamese."""
    text = unicodedata.normalize("NFD", text)
    classes = [unicodedata.combining(char) for char in text]
    swaps = [at for at, pair in enumerate(itertools.pairwise(classes)) if 0 < pair[0] < pair[1]]
    orders = [text]
    for at in swaps[:4]:  # each doubles the list
        orders += [order[:at] + order[at + 1] + order[at] + order[at + 2 :] for order in orders]
    return orders


def _inflected(phrase: str, pos: PartOfSpeech | None) -> list[str]:
    """The phrase with one word at a time inflected."""
    found = regex.finditer(r"(?<![\w'’])[A-Za-z]{2,}(?![\w'’])", phrase)
    return [phrase[: m.start()] + form + phrase[m.end() :] for m in found for form in _inflections(m[0], pos)]


def _inflections(word: str, pos: PartOfSpeech | None) -> list[str]:
    import lemminflect  # loading its dictionary takes half a second

    tag = _TAGS.get(pos or "")
    # A word that is itself a lemma is taken as one: "saw" gives "sawing", not "see".
    tables = [lemminflect.getAllInflections(word, tag)]
    if not tables[0]:
        lemmas = lemminflect.getAllLemmas(word, tag).items()
        tables = [lemminflect.getAllInflections(lemma, kind) for kind, found in lemmas for lemma in found]
    if not any(tables) and not _FUNCTION_WORDS.fullmatch(word) and not lemminflect.getAllLemmas(word):
        tables = [lemminflect.getAllInflectionsOOV(word, tag or "NOUN")]
    return [form for table in tables for forms in table.values() for form in forms]


# The dictionary lacks these, and guessing their plurals would let "thes" pass for "the".
_FUNCTION_WORDS = regex.compile(
    "an|the|and|or|but|nor|if|of|to|in|on|at|by|for|from|with|into|onto|upon|as|than|that|this|these|those|"
    "he|she|it|we|you|they|me|him|her|us|them|my|his|its|our|your|their|who|whom|whose|which|what",
    regex.IGNORECASE,
)
