"""English words: where they are in a text, and what the rules ask about them."""

from functools import lru_cache

import regex

from ...utils.english import is_content

_WORD = regex.compile(r"\p{L}+(?=n['’]t\b)|n['’]t\b|['’](?:s|m|d|re|ve|ll)\b|\d+(?:[.,]\d+)+|\w+|\S")


def spans_of(text: str) -> list[tuple[int, int]]:
    """Punctuation and clitics stand apart, as in the Penn Treebank."""
    return [match.span() for match in _WORD.finditer(text)]


def words_of(text: str) -> list[str]:
    return [text[start:end] for start, end in spans_of(text)]


@lru_cache(200_000)
def forms_of(word: str) -> frozenset[str]:
    """The word in lower case, and each lemma that it may have."""
    from lemminflect import getAllLemmas

    return frozenset([word.lower(), *(lemma for its in getAllLemmas(word.lower()).values() for lemma in its)])


def is_noun(word: str, pos: str | None) -> bool:
    """Without a part of speech, only a word that can be nothing else counts."""
    from lemminflect import getAllLemmas

    if pos:
        return pos.startswith("NN") or pos in ("NOUN", "PROPN")
    return is_content(word) and set(getAllLemmas(word.lower())) == {"NOUN"}
