"""Token healing. A prompt that ends in a space or inside a word ends in a token that real text seldom has.

So the model reads the prompt without that token, and writes one that begins with the same bytes. The
constraint and the response see only the rest, as tokens of its own.
"""

import re
from functools import lru_cache

import numpy as np

from ...constraints.tokens.vocabulary import Vocabulary
from .token_sets import token_sets

_RARER = 16  # BPE numbers tokens by frequency; one this much later than a longer word is taken for its start


class Healing:
    def __init__(self, vocabulary: Vocabulary, token: int) -> None:
        self.token, self._vocabulary, self._sets = token, vocabulary, token_sets(vocabulary)
        self._size = len(vocabulary.spellings[token])
        longer = self._sets.starting_with(vocabulary.spellings[token])[1:]
        found = {self._sets.ids[text]: self._sets.prefixes_of(text[self._size :]) for text in longer}
        self.longer = np.array([token for token, firsts in found.items() if firsts], int)
        self._firsts = np.array([firsts[0] for firsts in found.values() if firsts], int)

    @property
    def mask(self) -> np.ndarray:
        """[V]: 0 for the tokens that the model may write, and -inf for the others."""
        return self.moved(np.zeros(len(self._vocabulary), np.float32), 0, -np.inf)

    def moved(self, values: np.ndarray, own: float, others: float) -> np.ndarray:
        """`values` [V] by the completion's first token, as values by the token that the model writes."""
        result = np.full_like(values, others)
        result[self.longer], result[self.token] = values[self._firsts], own
        return result

    def rest(self, token: int) -> list[int] | None:
        """Tokens that spell what `token` adds to the prompt, or None if there are none."""
        return self._sets.longest_first(self._vocabulary.spellings[token][self._size :])


_healing = lru_cache(maxsize=8)(Healing)


def last_space_apart(vocabulary: Vocabulary, prompt: list[int]) -> list[int]:
    """The last space of an indent belongs to the next word. Healing the whole indent could only deepen it."""
    last, ids = vocabulary.spell(prompt[-1:]), token_sets(vocabulary).ids
    splits = len(last) > 1 and last.isspace() and last.endswith(b" ") and last[:-1] in ids and b" " in ids
    return [*prompt[:-1], ids[last[:-1]], ids[b" "]] if splits else prompt


def healing_for(vocabulary: Vocabulary, prompt: list[int]) -> Healing | None:
    """None if the prompt's last token looks whole."""
    if len(prompt) < 2:
        return None
    last, sets = vocabulary.spellings[prompt[-1]], token_sets(vocabulary)
    if not last.endswith(b" "):
        word = re.search(rb" ?[A-Za-z]+\Z", vocabulary.spell(prompt[-8:]))
        longer = sets.starting_with(word[0]) if word and word[0].endswith(last) else []
        commonest = min(
            (sets.ids[text] for text in longer if text[-1:].isalpha() and word and text != word[0]),
            default=None,
        )
        if not word or not last or commonest is None or (word[0] == last and prompt[-1] < _RARER * commonest):
            return None
    return _healing(vocabulary, prompt[-1])
