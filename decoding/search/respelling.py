"""Meets `min_tokens` for a text that has no room for another word, by spelling it in shorter tokens.

The other way would be to pad it with brackets and line breaks, which are not words.
"""

from .hypothesis import Hypothesis
from .token_sets import token_sets


def respelled(hypothesis: Hypothesis, count: int) -> Hypothesis | None:
    """The same text, finished, in `count` tokens. None if the vocabulary has no such pieces."""
    vocabulary, taken, at = hypothesis.state.compiled.vocabulary, list(hypothesis.taken), 0
    ids = token_sets(vocabulary).ids
    while len(taken) < count and at < len(taken):
        text = vocabulary.spellings[taken[at].token]
        cut = next((cut for cut in range(1, len(text)) if text[:cut] in ids and text[cut:] in ids), None)
        if cut:
            taken[at : at + 1] = taken[at].spelled_as([ids[text[:cut]], ids[text[cut:]]])
        else:
            at += 1
    return hypothesis._replace(taken=tuple(taken), finish="stop") if len(taken) == count else None
