"""Filler is white space and punctuation. It meets no constraint, so a search can idle in it."""

import unicodedata
from functools import lru_cache

import numpy as np

from ...constraints.tokens.vocabulary import Vocabulary

_MAX_RUN = 3


def closing_run(spelled: bytes) -> int:
    """How many characters of filler a text ends in."""
    if spelled[-1:].isalnum():
        return 0
    backwards = spelled[-32:].decode(errors="ignore")[::-1]
    return next((at for at, char in enumerate(backwards) if not _is_filler(char)), len(backwards))


def brief_tokens(vocabulary: Vocabulary, runs: np.ndarray | int, tokens: np.ndarray | slice) -> np.ndarray:
    """Which of `tokens` make no run of filler too long, after texts that end in these `runs`."""
    leading, longest = _filler_runs(vocabulary)
    return (leading[tokens] <= np.maximum(_MAX_RUN - runs, 0)) & (longest[tokens] <= _MAX_RUN)


def dangles(token_text: str) -> bool:
    """Whether a text should not end in this token, such as ' ('."""
    return token_text.startswith(" ") and all(map(_is_filler, token_text))


def _is_filler(char: str) -> bool:
    return char.isspace() or unicodedata.category(char)[0] == "P" or (char.isascii() and not char.isalnum())


@lru_cache(maxsize=4)
def _filler_runs(vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Each [V]: the run of filler that a token starts with, and its longest."""
    filler = np.array([_is_filler(chr(unit)) for unit in vocabulary.units])[vocabulary.letters]
    starts, places = np.append(0, vocabulary.ends[:-1]), np.arange(len(filler))
    token_start = np.repeat(starts, vocabulary.ends - starts)
    runs = places - np.maximum(np.maximum.accumulate(np.where(filler, -1, places)), token_start - 1)
    leading = np.where(runs == places - token_start + 1, runs, 0)
    return np.maximum.reduceat(leading, starts), np.maximum.reduceat(runs, starts)
