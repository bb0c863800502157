"""Automata that count words, sentences or characters, and the one for a required ending."""

from collections.abc import Callable, Hashable
from typing import Any

from ..tree import ABBREVIATIONS, CLOSERS, Range
from .alphabet import LETTER, SPACE, Symbol, symbols_for
from .dfa import Started, explore, flags, minimal

_STOPS = {".", "?", "!"}
_CLOSERS = set(CLOSERS)
_STEMS = {short[:end] for short in ABBREVIATIONS for end in range(1, len(short) + 1)}
Test = Callable[[Any], bool]
WordState = tuple[int, bool, bool]  # words begun, inside one, the last one allowed is over
# Sentences before this one, it holds a word, it could end here, the last character was a letter or
# digit, the abbreviations that may be under way. The empty text has a state of its own, a string.
SentenceState = tuple[int, bool, bool, bool, tuple[str, ...]]


def _build(
    chars: set[str], start: Hashable, step: Callable[..., Any], accept: Test, closing: Test
) -> Started:
    symbols, alphabet = symbols_for(chars)
    table, states, work = explore(symbols, [start], step)
    dfa, blocks = minimal(alphabet, table, flags(states, accept), flags(states, closing), work)
    return dfa, int(blocks[1])


def _counted(count: int, wanted: Range) -> int | None:
    """The count as far as it matters, or None once it is too high."""
    if wanted.max is None:
        return min(count, wanted.min)
    return count if count <= wanted.max else None


def characters_dfa(wanted: Range) -> Started:
    return _build(
        set(), 0, lambda count, _: _counted(count + 1, wanted), wanted.__contains__, lambda _: False
    )


def words_dfa(wanted: Range) -> Started:
    def step(state: WordState, symbol: Symbol) -> WordState | None:
        count, inside, _ = state
        begun = _counted(count + (symbol.kind >= LETTER and not inside), wanted)
        if begun is None:
            return None
        inside = symbol.kind != SPACE and (inside or symbol.kind >= LETTER)
        return begun, inside, begun == wanted.max and (not inside or symbol.char in _STOPS)

    start = (0, False, wanted.max == 0)
    return _build(_STOPS, start, step, lambda state: state[0] in wanted, lambda state: state[2])


def sentences_dfa(wanted: Range) -> Started:
    def step(state: SentenceState | str, symbol: Symbol) -> SentenceState | None:
        count, has_word, ending, in_word, stems = (
            (0, False, False, False, ()) if isinstance(state, str) else state
        )
        if symbol.kind == SPACE:
            counted = _counted(count + ending, wanted)
            return None if counted is None else (counted, has_word and not ending, False, False, ())
        grown = (stem + symbol.char for stem in (stems if in_word else (*stems, "")) if symbol.char)
        stems = tuple(stem for stem in grown if stem in _STEMS)
        if symbol.char in _STOPS:
            ending = has_word and not any(stem in ABBREVIATIONS for stem in stems)
        elif symbol.char not in _CLOSERS:
            ending = False
        return count, has_word or symbol.kind >= LETTER, ending, symbol.kind >= LETTER, stems

    def accept(state: SentenceState | str) -> bool:
        return 0 in wanted if isinstance(state, str) else state[2] and state[0] + 1 in wanted

    def closing(state: SentenceState | str) -> bool:
        return not isinstance(state, str) and state[0] + 1 == wanted.max

    return _build({*_STOPS, *CLOSERS, *"".join(ABBREVIATIONS)}, "empty", step, accept, closing)


def suffix_dfa(suffix: str) -> Started:
    """The state is how much of the suffix the text ends with (Knuth, Morris and Pratt)."""
    moves: list[dict[str, int]] = [{}]
    fallback = 0
    for matched, char in enumerate(suffix):
        fallback = moves[fallback].get(char, 0)
        moves[matched][char] = matched + 1
        moves.append(dict(moves[fallback]))

    def done(matched: int) -> bool:
        return matched == len(suffix)

    return _build(set(suffix), 0, lambda matched, symbol: moves[matched].get(symbol.char, 0), done, done)
