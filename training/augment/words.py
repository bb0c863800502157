"""English words: where they are in a text, and what the rules ask about them."""

from functools import lru_cache

import regex

_WORD = regex.compile(r"\p{L}+(?=n['’]t\b)|n['’]t\b|['’](?:s|m|d|re|ve|ll)\b|\d+(?:[.,]\d+)+|\w+|\S")
_FUNCTION_WORDS = frozenset(
    """a an the this that these those some any each every another such i me my mine we us our ours you your
    yours he him his she her hers it its they them their theirs himself herself itself themselves who whom
    whose which what when where why how there here am is are was were be been being do does did done have has
    had having can could may might must shall should will would and or but if because as while than so then
    nor of at by for with about into onto through during to from in on upon also very just too not n't 's 'm
    'd 're 've 'll""".split()  # noqa: SIM905
)


def spans_of(text: str) -> list[tuple[int, int]]:
    """Punctuation and clitics stand apart, as in the Penn Treebank."""
    return [match.span() for match in _WORD.finditer(text)]


def words_of(text: str) -> list[str]:
    return [text[start:end] for start, end in spans_of(text)]


def is_content(word: str) -> bool:
    return word.lower().replace("’", "'") not in _FUNCTION_WORDS and any(map(str.isalnum, word))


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
