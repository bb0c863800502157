"""The automaton that counts sentences."""

from collections.abc import Callable
from string import ascii_uppercase
from typing import NamedTuple

from ..punctuation import ABBREVIATIONS, CLOSERS, LINE_BREAKS, STOPS, WEEKDAYS
from ..spellings import APOSTROPHES
from ..tree import Range, Started
from .alphabet import DIGIT, LETTER, MARK, SPACE, Symbol, symbols_for
from .dfa import explore, flags, minimal

# A tail is the shape of the last characters: x is a letter on its own, a is one of _HALVES, and 0 a digit.
_EDGE, _WORD, _JOINED = "", "word", "word'"  # the last is a word that goes on after an apostrophe or a mark
_OPEN = {"0", "x", "a", "x.x", "a.m"}  # a stop after these may be that of "8.5", "U.S." or "a.m."
_IN_WORD = {_WORD, *_OPEN}
_INITIALISMS = {"x.x.", "a.m."}
_PAUSES = {"x.x. ", "a.m. "}  # what comes next decides whether the sentence has ended
_HALVES = {*"aApP"}
_CAPITALS, _CLOSERS, _APOSTROPHES = set(ascii_uppercase), set(CLOSERS), set(APOSTROPHES)


def _next_letters(words: tuple[str, ...]) -> dict[str, set[str]]:
    """For each proper prefix, the characters that continue it."""
    prefixes = {word[:end] for word in words for end in range(len(word))}
    return {prefix: {word[len(prefix)] for word in words if word.startswith(prefix)} for prefix in prefixes}


_STEMS, _DAYS = _next_letters(ABBREVIATIONS), _next_letters(WEEKDAYS)


class State(NamedTuple):
    before: int = 0  # sentences before this one
    has_word: bool = False
    ending: bool = False  # it could end here
    tail: str = _EDGE
    stems: tuple[str, ...] = ()  # the abbreviations that may be under way
    day: str = ""  # the weekday that may be under way, after a time
    empty: bool = False


def sentences_dfa(wanted: Range, counted: Callable[[int], int | None]) -> Started:
    """`counted` gives a count as far as it matters, or None once it is too high."""

    def step(state: State, symbol: Symbol) -> State | None:
        following = _step(state, symbol)
        before = counted(following.before)
        return None if before is None or before == wanted.max else following._replace(before=before)

    def accept(state: State) -> bool:
        return 0 in wanted if state.empty else state.ending and state.before + 1 in wanted

    def closing(state: State) -> bool:
        return state.before + 1 == wanted.max and not state.empty and state.tail[:-1] not in _OPEN

    named = {*STOPS, *LINE_BREAKS, *CLOSERS, *"mM", *"".join(ABBREVIATIONS + WEEKDAYS)} | _HALVES | _CAPITALS
    symbols, alphabet = symbols_for(named)
    table, states, work = explore(symbols, [State(empty=True)], step, _expected)
    dfa, blocks = minimal(alphabet, table, flags(states, accept), flags(states, closing), work)
    return dfa, int(blocks[1])


def _step(state: State, symbol: Symbol) -> State:
    before, has_word, ending, tail, stems, day, _ = state
    char = symbol.char
    if day or (tail == "a.m. " and char in _CAPITALS):
        if char in _DAYS.get(day, ()):
            day = day + char if day + char in _DAYS else ""
        else:
            before, day = before + 1, ""
    if symbol.kind == SPACE:
        undecided = tail in _PAUSES or (ending and tail in _INITIALISMS)
        if undecided and char not in LINE_BREAKS:
            return State(before, True, tail=tail.rstrip() + " ")
        return State(before + 1) if ending or undecided else State(before, has_word)
    stems = stems if tail in _IN_WORD else (*stems, "")
    grown = [stem + char for stem in stems if char in _STEMS[stem]]
    if char in STOPS:
        ending = has_word and not any(stem in ABBREVIATIONS for stem in grown)
    elif char not in _CLOSERS:
        ending = False
    stems = tuple(stem for stem in grown if stem in _STEMS)
    return State(before, has_word or symbol.kind >= LETTER, ending, _next_tail(tail, symbol), stems, day)


def _next_tail(tail: str, symbol: Symbol) -> str:
    char, joined = symbol.char, tail in _IN_WORD or tail == _JOINED
    if symbol.kind == DIGIT:
        return "0"
    if symbol.kind == MARK or (joined and char in _APOSTROPHES):
        return _JOINED
    if symbol.kind < LETTER:
        return tail + "." if char == "." and tail in _OPEN else _EDGE
    if tail == "a." and char in ("m", "M"):
        return "a.m"
    if tail in ("x.", "a.") or tail in _INITIALISMS:
        return "x.x"
    if char in _HALVES and (tail == "0" or not joined):
        return "a"
    return _WORD if joined else "x"


def _expected(state: State) -> set[str]:
    """The characters that `_step` tells from others of their kind."""
    chars = {*STOPS, *APOSTROPHES}.union(*(_STEMS[stem] for stem in state.stems))
    if state.ending:
        chars |= {*CLOSERS, *LINE_BREAKS, *"mM"}
    if state.tail in _PAUSES:
        chars |= {*LINE_BREAKS, *_CAPITALS}
    if state.tail not in _IN_WORD:
        chars |= _STEMS[""]
    if state.tail not in _IN_WORD or state.tail == "0":
        chars |= _HALVES
    return chars | _DAYS[state.day] if state.day else chars
