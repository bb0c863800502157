"""English words, from lemminflect's dictionary, and how a run of letters splits into them."""

from functools import cache

# Words that hardly ever begin or end a compound, and that a sentence does not end with.
LEADING = frozenset("the an and or but my your our their its because than".split())  # noqa: SIM905
# Words that a headline or a label does not end with.
LINKING = LEADING | set("a of to with for from at by as is are was were that which".split())  # noqa: SIM905
# The dictionary holds only words that inflect.
_CLOSED = """i in on it he she we they you me him her us them his this these those who whom whose what if
nor not no so into onto upon without within toward towards among amongst amid until unless whether whereas
although though since during despite against via per yours ours theirs hers myself yourself himself herself
itself oneself ourselves yourselves themselves anyone anything anybody everyone everything everybody someone
something somebody nobody nothing none whatever whoever whichever whenever wherever cannot another each every
all any some both either neither such when where why how while there here would could should shall might must
two three four five six seven eight nine ten up be do go am"""


@cache
def known_words() -> frozenset[str]:
    from lemminflect import Lemmatizer  # loading its dictionary takes half a second

    listed = (word for word in Lemmatizer()._getLemmaDict() if word.islower() and len(word) > 2)
    return LINKING.union(listed, _CLOSED.split())


def split_words(letters: str) -> list[str]:
    """The fewest known words that spell it, or none."""
    best: dict[int, list[str]] = {0: []}
    for end in range(1, len(letters) + 1):
        starts = (at for at in range(max(end - 24, 0), end) if at in best)
        if ways := [[*best[at], letters[at:end]] for at in starts if letters[at:end] in known_words()]:
            best[end] = min(ways, key=len)
    return best.get(len(letters), [])


def is_inflected_verb(word: str) -> bool:
    from lemminflect import getAllLemmas

    return word not in getAllLemmas(word, "VERB").get("VERB", [word])
