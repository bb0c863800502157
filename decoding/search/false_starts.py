"""Under a vocabulary, a model that writes " ra" for "rainy" can only finish it as "rather"."""

import numpy as np

from ...constraints.kinds.vocabulary import AllowedWords, allowed_words
from ...constraints.tree import Constraint, named
from .token_sets import TokenSets

_PIECES = 3  # the longest first tokens of a word that has none of its own


def false_starts(constraint: Constraint, sets: TokenSets) -> np.ndarray:
    """The tokens that begin a word, but no listed word as it is usually spelled."""
    shunned = np.zeros_like(sets.word_mask)
    for part in (part for _, part in named(constraint) if isinstance(part, AllowedWords)):
        (exact, any_case), unused = allowed_words(part.lists), sets.word_mask.copy()
        for word in exact.union(any_case, map(str.capitalize, any_case), map(str.upper, any_case)):
            whole = sets.ids.get(text := f" {word}".encode())
            unused[sets.prefixes_of(text)[:_PIECES] if whole is None else whole] = False
        shunned |= unused
    return np.flatnonzero(shunned)
