"""Sets of tokens by the part that they play in prose."""

from bisect import bisect_left
from functools import lru_cache

import numpy as np
import regex

from ...constraints.tokens.vocabulary import Vocabulary
from ...hmm.base import Hmm
from .logit_terms import Term, bias_if_likely

_NOUN = -3.0  # the log-probability of a stop after most nouns


class TokenSets:
    """Each is an array of token ids, but for the masks [V]."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        def mask(pattern: str) -> np.ndarray:
            return np.array(list(map(bool, map(regex.compile(pattern).match, vocabulary.texts))))

        self.stops = np.flatnonzero(mask(r"""[\p{L}\d%)\]"”’']*[.?!。？！]["”’')\]]*\Z"""))
        self.bare_stops = np.flatnonzero(mask(r"[.?!]"))
        self.closers = np.flatnonzero(mask(r"""["”)\]][.?!]?\Z"""))
        self.closing_quotes = np.flatnonzero(mask(r"""[.,?!]?["”]"""))
        self.value_closers = np.flatnonzero(mask(r"""[.?!]?["\]}]"""))  # in JSON
        self.array_end_mask, self.last_items = mask(r"\s*\]"), np.flatnonzero(mask(r'"\]'))
        self.string_closers, self.pauses = np.flatnonzero(mask('"')), np.flatnonzero(mask("[,;:]"))
        self.sentence_starts = np.flatnonzero(mask(r"""\s+\Z|\n| [\p{Lu}\d"“'‘(\[]"""))
        self.spaced = np.flatnonzero(mask(r"\s"))
        self.word_mask, self.capital_mask = mask(r" \p{L}"), mask(r" \p{Lu}")
        self.no_word_or_stop_mask = ~self.word_mask
        self.no_word_or_stop_mask[self.stops] = False
        # Scripts without spaces, and pieces of a character, join whatever the model thinks of them.
        self.joining_mask = mask(r"[-–—/_]|[^\s\p{L}\d]*[\p{Latin}\p{Greek}\p{Cyrillic}\d]")
        self.ids = {spelling: token for token, spelling in reversed(list(enumerate(vocabulary.spellings)))}
        self._sorted, self._spellings = sorted(filter(None, self.ids)), vocabulary.spellings
        self._longest = max(map(len, self.ids))

    def starting_with(self, prefix: bytes) -> list[bytes]:
        return self._sorted[bisect_left(self._sorted, prefix) : bisect_left(self._sorted, prefix + b"\xff")]

    def prefixes_of(self, text: bytes) -> list[int]:
        """Longest first."""
        return [self.ids[text[:end]] for end in range(len(text), 0, -1) if text[:end] in self.ids]

    def longest_first(self, text: bytes) -> list[int] | None:
        """Tokens that spell `text`, each as long as it can be. None if it has no such spelling."""
        tokens = list[int]()
        while text:
            if not (firsts := self.prefixes_of(text[: self._longest])):
                return None
            tokens.append(firsts[0])
            text = text[len(self._spellings[firsts[0]]) :]
        return tokens


token_sets = lru_cache(maxsize=4)(TokenSets)


@lru_cache(maxsize=4)
def last_words(hmm: Hmm, sets: TokenSets) -> Term:
    """Lowers the likeliest words by how much less often than a noun they end a sentence, as "the" does."""
    with np.errstate(divide="ignore"):
        log_stops = np.log(hmm.chance_of_second(sets.stops))
    nats = np.nan_to_num(2 * (log_stops - _NOUN)).clip(-8, 0)
    return bias_if_likely((nats * sets.word_mask * bool(len(sets.stops))).astype(np.float32))
