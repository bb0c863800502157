"""The automaton for a case's strings: first for their content, then with JSON's quotes and escapes."""

import json
import re
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from ..automata.alphabet import END, Alphabet
from ..automata.compile import compile_whole
from ..automata.dfa import Dfa, built, check_size, combined, negated
from ..automata.lists import list_dfa
from ..automata.regexes import regex_dfa
from ..literals import TemplateText
from ..tree import Started
from .cases import Case, size_range
from .facts import Fact
from .formats import FORMATS
from .patterns import anywhere

_ESCAPES = {'"': '"', "\\": "\\", "/": "/", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}
_CONTROLS = "".join(map(chr, range(32)))
_HEX = "[0-9a-fA-F]"
_ANY_STRING = rf'"([^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u([0-9a-cefA-CEF]{_HEX}|[dD][0-7]){_HEX}{_HEX})*"'
_ONE_COLUMN = Alphabet(np.zeros(1, np.int32), np.zeros((2, 1), np.int32))
_STEPS_FOR_A_PART = 500
_ALWAYS_ROOM = 8  # a pattern's states shorten the longest string by no more than this factor


def string_dfa(case: Case, longest: int) -> Started:
    """A `maxLength` above `longest` may be lowered, since each character that is counted takes states."""
    return built(_string_dfa, (case, longest)) if case else any_string_dfa()


@cache
def any_string_dfa() -> Started:
    return regex_dfa(_ANY_STRING)


def _string_dfa(source: tuple[Case, int]) -> Started:
    case, longest = source
    parts = [part for fact in case if fact.kind != "least" for part in _content(fact)]
    whole = reduce(lambda a, b: combined(a, b, both=True), parts) if parts else _counter(0, None)
    (dfa, start), (least, most) = whole, size_range(case)
    shortest = max(least, int(dfa.distance[start])) if start else least
    if most is not None and not _can_exceed(whole, min(most, shortest + longest)):
        most = None
    if most is not None:
        most = min(most, shortest + longest // min(max(len(dfa.table) - 1, 1), _ALWAYS_ROOM))
    if start and (least or most is not None):
        whole = combined(whole, _counter(least, most), both=True) if parts else _counter(least, most)
    quoted, start = _quoted(whole)
    return replace(quoted, work=whole[0].work + _STEPS_FOR_A_PART * len(parts)), start


def _content(fact: Fact) -> list[Started]:
    match fact.kind:
        case "format":
            return [built(regex_dfa, pattern) for pattern in FORMATS[fact.value]]
        case "text":
            return [compile_whole(fact.value, TemplateText(), f"{fact.path}.")]
        case "enum":
            found = list_dfa(tuple(map(json.loads, fact.value)))
            return [found if fact.holds else negated(found)]
    found = built(regex_dfa, anywhere(fact.value))
    return [found if fact.holds else negated(found), *map(_without, _disputed(fact.value, fact.holds))]


def _disputed(pattern: str, holds: bool) -> list[str]:
    """Characters on which Python's regexes and ECMAScript's could disagree, as regexes for them."""
    negative = not holds or "[^" in pattern
    classes = {
        r"[\r\u2028\u2029]": "." in re.sub(r"\\.|\[.*?\]", "", pattern),
        r"\n": not holds and "$" in pattern,
        r"[\x1c-\x1f\ufeff]|[^\S\x00-\x7f]": r"\S" in pattern or (negative and r"\s" in pattern),
        r"[^\D0-9]": r"\D" in pattern or (negative and r"\d" in pattern),
        r"[^\W\x00-\x7f]": re.search(r"\\[WbB]" + r"|\\w|\(\?[a-z]*i" * negative, pattern),
    }
    return [characters for characters, in_doubt in classes.items() if in_doubt]


@cache
def _without(characters: str) -> Started:
    everything = np.arange(END, dtype=np.int32).tobytes().decode("utf-32-le", "surrogatepass")
    runs = [edge for found in re.finditer(f"(?:{characters})+", everything) for edge in found.span()]
    starts = np.array([0, *runs], np.int32)
    alphabet = Alphabet(starts, np.tile(np.arange(len(starts), dtype=np.int32) % 2, (2, 1)))
    return _plain(alphabet, np.array([[0, 0], [1, 0]], np.int32), np.array([False, True]))


def _counter(least: int, most: int | None) -> Started:
    top = least if most is None else most
    check_size(top)
    counts = np.arange(-1, top + 1, dtype=np.int32)  # state 0 is dead
    table = counts + 2
    table[0], table[-1] = 0, top + 1 if most is None else 0
    return _plain(_ONE_COLUMN, table[:, None], counts >= least)


def _can_exceed(started: Started, length: int) -> bool:
    dfa, states = started[0], np.array([started[1]])
    for _ in range(length + 1):
        before, states = states, np.setdiff1d(dfa.table[states], 0)
        if np.isin(before, states).all() or not len(states):
            break
    return bool(len(states))


def _quoted(content: Started) -> Started:
    """States: the content's, then one after a backslash for each, then the start and the end."""
    dfa, start = content
    size, width = dfa.table.shape
    check_size(0, 2 * size * (width + len(_ESCAPES) + 1))
    own = {char: width + i for i, char in enumerate(_ESCAPES)}
    alphabet = dfa.alphabet.with_chars(own | {char: width + len(own) for char in _CONTROLS})
    opening, closed = 2 * size, 2 * size + 1
    table = np.zeros((closed + 1, width + len(own) + 1), np.int32)
    table[:size, :width] = dfa.table
    for char, meaning in _ESCAPES.items():
        table[:size, own[char]] = dfa.table[:, dfa.alphabet.column(char)]
        table[size:opening, own[char]] = dfa.table[:, dfa.alphabet.column(meaning)]
    table[:size, own["\\"]] = np.where(table[size:opening].any(1), np.arange(size, opening), 0)
    table[:size, own['"']] = np.where(dfa.accept, closed, 0)
    table[opening, own['"']] = start
    return _plain(alphabet, table, np.arange(len(table)) == closed)[0], opening if start else 0


def _plain(alphabet: Alphabet, table: np.ndarray, accept: np.ndarray) -> Started:
    return Dfa(alphabet, table, accept, np.zeros_like(accept), 0), 1
