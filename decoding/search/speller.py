"""Tokens for a text that a search has not written token by token."""

from collections.abc import Sequence

import numpy as np

from ...lm.language_model import LanguageModel
from ..budget import SUFFIX_READ
from .healing import Healing
from .token_sets import token_sets


class Speller:
    """Spells completions of one prompt as the tokenizer would."""

    def __init__(self, lm: LanguageModel, healing: Healing | None, suffix: str) -> None:
        self._lm, self.vocabulary, self.suffix = lm, lm.vocabulary, suffix[:SUFFIX_READ].encode()
        self.healing = healing
        self._healed = lm.vocabulary.spellings[healing.token] if healing else b""

    def tokens(self, text: bytes) -> list[int]:
        """Empty if the vocabulary cannot spell it."""
        # Some tokenizers put a start token or a space before a text, but not after a line break.
        for lead in ("", "\n"):
            tokens, size = self._lm.encode(lead + text.decode(errors="ignore"), False)[1], 0
            for at in reversed(range(len(tokens))):
                if not self.vocabulary.writable[tokens[at]]:
                    break
                size += len(self.vocabulary.spellings[tokens[at]])
                if size == len(text) and self.vocabulary.spell(tokens[at:]) == text:
                    return tokens[at:]
        return token_sets(self.vocabulary).longest_first(text) or []

    def read(self, text: bytes) -> list[int]:
        """What the model reads for it: from inside the prompt if that is healed, and on into the suffix."""
        return self.tokens(self._healed + text + self.suffix)

    def before_suffix(self, text: bytes, read: Sequence[int]) -> int:
        """How many of the tokens that are `read` for `text` hold none of the suffix."""
        ends = np.cumsum([len(self.vocabulary.spellings[token]) for token in read])
        return int(ends.searchsorted(len(self._healed + text), "right"))
