"""Fits a constraint to one request before it is compiled, so that its automata stay small."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from ..errors import TooComplex, Unsatisfiable
from .automata.compile import Part, compile_parts
from .tokens.vocabulary import Vocabulary
from .tree import Constraint, Longest, rewritten

Compiled = TypeVar("Compiled")


def compile_fitted(
    constraint: Constraint,
    prompt: str,
    vocabulary: Vocabulary,
    max_tokens: int,
    finish: Callable[[list[Part]], Compiled],
) -> Compiled:
    """`finish` finds a first text for the parts, or raises `Unsatisfiable` or `TooComplex`."""
    characters, words = _longest_token(vocabulary)
    longest = Longest(characters * max_tokens, words * max_tokens)
    fitted = rewritten(constraint, lambda part: part.within(longest))
    try:
        return _narrow_first(fitted, prompt, finish)
    except Unsatisfiable as refusal:
        # It may name a `max_tokens` that would do, and there a dropped bound may bind.
        if refusal.param == "max_tokens" and fitted != (whole := rewritten(constraint, lambda part: part)):
            with suppress(TooComplex):
                return _narrow_first(whole, prompt, finish)
        raise


def _narrow_first(whole: Constraint, prompt: str, finish: Callable[[list[Part]], Compiled]) -> Compiled:
    """Only the whole constraint can prove that no text meets it."""
    narrow = rewritten(whole, lambda part: part.narrowed())
    if narrow == whole:
        return finish(compile_parts(whole, prompt))
    try:
        return finish(compile_parts(narrow, prompt))
    except (Unsatisfiable, TooComplex) as refusal:
        try:
            return finish(compile_parts(whole, prompt))
        except TooComplex:
            if isinstance(refusal, TooComplex):
                raise refusal from None
            why = f"too large to search in full; in the part that was searched, {refusal.message}"
            raise TooComplex(why, refusal.param) from None


@lru_cache(maxsize=4)
def _longest_token(vocabulary: Vocabulary) -> Longest:
    return Longest(max(map(len, vocabulary.texts)), max(len(text.split()) for text in vocabulary.texts))
