"""Lays out a vocabulary, and an alphabet's reading of it, for the kernels in `walks.py`."""

import re
from functools import lru_cache
from typing import Literal

import numpy as np

from ..automata.alphabet import EXACT, Alphabet
from .utf8 import INVALID, decoder_for
from .vocabulary import END_UNIT, RAW, Vocabulary
from .walks import DEAD, FIRST_RAW, Reader, Trie

Sample = Literal["all", "few words", "few tokens"]
_WORD = re.compile(rb" ?[A-Za-z]{2,}")


@lru_cache(maxsize=12)
def trie_of(vocabulary: Vocabulary, sample: Sample = "all") -> Trie:
    """A sample has one ASCII word of each length, case and spacing, and the other tokens or single units."""
    (parents, letters, nodes), tokens = vocabulary.trie, vocabulary.numbers
    if sample != "all":
        is_word, proxies = _words(vocabulary), word_proxies(vocabulary)
        tokens = np.flatnonzero(
            (proxies == tokens) & (is_word | (vocabulary.lengths == 1) | (sample == "few words"))
        )
        kept, going = np.arange(len(parents)) == 0, nodes[tokens]
        while going.any():
            kept[going], going = True, parents[going]
        renumbered = kept.cumsum() - 1
        parents, letters, nodes = renumbered[parents[kept]], letters[kept], renumbered[nodes[tokens]]
    numbers, order = np.arange(len(parents) + 1), nodes.argsort(kind="stable")
    children = (parents[1:].searchsorted(numbers) + 1).astype(np.uint32)
    spans, ascii_units = (
        nodes[order].searchsorted(numbers).astype(np.uint32),
        vocabulary.units.searchsorted(0x80),
    )
    return Trie(children, letters, int(ascii_units), spans, tokens[order].astype(np.int32))


@lru_cache(maxsize=4)
def word_proxies(vocabulary: Vocabulary) -> np.ndarray:
    """[V]: for a word, the first (in BPE, the commonest) of its length, case and spacing. Else itself."""
    proxies, firsts = vocabulary.numbers.astype(np.intp), dict[object, int]()
    words = np.flatnonzero(_words(vocabulary)).tolist()
    texts = (vocabulary.spellings[token] for token in words)
    shapes = ((len(text), text.islower(), text.isupper(), text.startswith(b" ")) for text in texts)
    proxies[words] = list(map(firsts.setdefault, shapes, words))
    return proxies


@lru_cache(maxsize=4)
def _words(vocabulary: Vocabulary) -> np.ndarray:
    return np.array([bool(_WORD.fullmatch(text)) for text in vocabulary.spellings])


def reads_past_ascii(table: np.ndarray, reader: Reader, vocabulary: Vocabulary) -> np.ndarray:
    """[S]: whether some character outside ASCII that the vocabulary spells keeps each state alive."""
    columns = np.union1d(reader.columns[vocabulary.units >= 0x80], reader.below)
    return np.asarray(table[:, columns[columns >= 0]].any(1))


def reader_for(alphabet: Alphabet, vocabulary: Vocabulary) -> Reader:
    units = vocabulary.units
    raw, whole = (units >= RAW) & (units < 0xE000), (units < END_UNIT) | (units >= 0xE000)
    columns = np.where(
        raw, FIRST_RAW - (units - RAW - 0x80), np.where(whole, alphabet.of(units)[EXACT], DEAD)
    )
    decoder, its_columns = decoder_for(alphabet, EXACT, vocabulary.loose_bytes)
    entries = np.full((len(decoder.children) + 1, 128), INVALID)
    entries[0, 64:], entries[1:, :64] = decoder.leads, decoder.children
    steps = np.concatenate([-1 - its_columns, np.arange(1, len(entries)), [0]])[entries]

    below, bytes_left = [set[int]() for _ in steps], [1] * len(steps)
    for node in [*range(1, len(steps)), 0]:  # children come before their parents
        for step in set(steps[node].tolist()) - {0}:
            below[node] |= below[step] if step > 0 else {-1 - step}
            bytes_left[node] = max(bytes_left[node], 1 + bytes_left[step] if step > 0 else 1)
    spans, flat = np.cumsum([0, *map(len, below)]), [column for its in below for column in its]
    return Reader(*(np.array(each, np.int32) for each in (columns, steps, bytes_left, spans, flat)))
