"""Keeps a model's wish to end a JSON value, where the schema rules out only what it would write next.

A model that wants one more property writes `",`. Were that token just masked, the string would run on.
"""

import re
from collections import defaultdict
from functools import lru_cache

import numpy as np

from ...constraints.tokens.vocabulary import Vocabulary
from ...guidance.combining import log_sum
from .hypothesis import Hypothesis
from .token_sets import token_sets

_CLOSED_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"')
_CLOCK = re.compile(rb"\d\d:\d\d:\d\d(?:\.\d+)?\Z")
Groups = tuple[np.ndarray, np.ndarray]  # [N] tokens, and [N] the group of each


def restate_ends(hypothesis: Hypothesis, vocabulary: Vocabulary, logits: np.ndarray) -> None:
    """In `logits` [V], the allowed tokens of each group take over the probability of the others."""
    in_string, after_number, (lone, joined) = _groups(vocabulary)
    outside = _CLOSED_STRING.sub(b"s", hypothesis.spelled)
    if b'"' in outside:
        tokens, groups = in_string
        if _CLOCK.search(outside[-24:]):
            _restate_zone(hypothesis, vocabulary, logits)
    elif outside[-1:].isdigit():
        tokens, groups = after_number
    elif outside.endswith(b"["):
        return _restate_opening(hypothesis, vocabulary, logits)
    else:  # a lone bracket leads to a line break in the model's own texts, and never to a quote
        moved = hypothesis.state.candidates(0, joined)
        logits[joined[moved]] = np.logaddexp(logits[joined[moved]], logits[lone[moved]])
        logits[lone[moved]] = -np.inf
        return
    allowed = hypothesis.state.candidates(0, tokens)
    weights = np.exp(logits[tokens].astype(float) - logits.max())
    total, kept = np.bincount(groups, weights)[groups], np.bincount(groups, weights * allowed)[groups]
    logits[tokens[~allowed & (kept > 0)]] = -np.inf
    heirs = allowed & (kept > 0)
    logits[tokens[heirs]] += np.log(total[heirs] / kept[heirs]).astype(np.float32)


def _restate_opening(hypothesis: Hypothesis, vocabulary: Vocabulary, logits: np.ndarray) -> None:
    """A wish for an item of another type or layout is still one for an item, and not for an empty array."""
    items = ~token_sets(vocabulary).array_end_mask
    if (heirs := items & hypothesis.state.candidates(0) & (logits > -np.inf)).any():
        logits[heirs] += log_sum(logits[items]) - log_sum(logits[heirs])
        logits[items & ~heirs] = -np.inf


def _restate_zone(hypothesis: Hypothesis, vocabulary: Vocabulary, logits: np.ndarray) -> None:
    """A time needs a zone before it closes. A model that leaves it out would write a fraction of zeros."""
    sets = token_sets(vocabulary)
    tokens = np.array([*sets.prefixes_of(b"Z"), *sets.string_closers], int)
    allowed = hypothesis.state.candidates(0, tokens)
    if b"Z" in sets.ids and allowed[0] and not allowed[1:].any():
        logits[tokens[0]], logits[tokens[1:]] = log_sum(logits[tokens]), -np.inf


@lru_cache(maxsize=4)
def _groups(vocabulary: Vocabulary) -> tuple[Groups, Groups, np.ndarray]:
    """Tokens that end a string after the same text; those that end a number; [2, N] `[` with `["`."""
    ids = {spelling: token for token, spelling in enumerate(vocabulary.spellings)}
    by_text = defaultdict[bytes, list[int]](list)
    for spelling, token in ids.items():
        text, quote, _ = spelling.partition(b'"')
        if quote and b"\\" not in text:
            by_text[text].append(token)
    quoted = np.array([(token, i) for i, its in enumerate(by_text.values()) for token in its], int).reshape(
        -1, 2
    )
    stops = [token for spelling, token in ids.items() if re.match(rb"[,}\]\s]", spelling)]
    stops = np.array([*stops, *vocabulary.end_tokens])
    braces = [
        (token, ids[text + b'"'])
        for text, token in ids.items()
        if text.endswith((b"{", b"[")) and text + b'"' in ids
    ]
    return (quoted[:, 0], quoted[:, 1]), (stops, np.zeros_like(stops)), np.array(braces, int).reshape(-1, 2).T
