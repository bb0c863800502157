"""The automaton for a case's numbers: the intersection of one for their syntax and one for each fact."""

import json
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from ...errors import TooComplex
from ..automata.alphabet import Alphabet
from ..automata.dfa import built, combined, explore, flags, minimal, negated
from ..tree import Started
from .cases import Case, of_kind
from .facts import Fact
from .validation import exact

INTEGER_DIGITS = 20
_DIGITS = 15  # of a number with a fraction: so many survive the trip through a float
_REMAINDERS, _REMAINDER_STATES = 10_000, 1_500
_CHARS = "0123456789-.eE+"
_ALPHABET = Alphabet(np.zeros(1, np.int32), np.full((2, 1), len(_CHARS), np.int32)).with_chars(
    {char: column for column, char in enumerate(_CHARS)}
)


def number_dfa(case: Case) -> Started:
    return built(_number_dfa, case)


def _number_dfa(case: Case) -> Started:
    facts = [fact for fact in case if fact.kind != "integer"]
    facts += [Fact("multiple", Fraction(1), False) for _ in of_kind(case, "integer", False)]
    whole = _syntax(fraction=not of_kind(case, "integer"), exponent=not facts)
    for fact in facts:
        if fact.kind == "above":
            bound, strictly = fact.value
            parts = [_compared(bound, {1} if strictly else {0, 1})]
        elif fact.kind == "enum":
            parts = [_compared(exact(json.loads(text)), {0}) for text in fact.value]
        else:
            parts = [_multiples(fact.value, fact.path)]
        for part in parts:
            whole = combined(whole, part if fact.holds else negated(part), both=True)
    return whole


def _dfa(start: Hashable, step: Callable[[Any, str], Any], accept: Callable[[Any], object]) -> Started:
    table, states, work = explore([*_CHARS, None], [start], lambda state, char: char and step(state, char))
    dfa, blocks = minimal(_ALPHABET, table, flags(states, accept), None, work)
    return dfa, int(blocks[1])


@cache
def _syntax(fraction: bool, exponent: bool) -> Started:
    """JSON's numbers, with few enough digits that none is endless or overflows, and without -0."""

    def step(state: tuple[str, int, bool], char: str) -> tuple[str, int, bool] | None:
        part, digits, minus_zero = state
        if char.isdigit():
            if part == "integer" and not digits and char == "0":
                return "zero", 1, minus_zero
            most = {"integer": INTEGER_DIGITS, "zero": 0, ".": _DIGITS, "fraction": _DIGITS}.get(part, 2)
            part = {".": "fraction", "e": "exponent"}.get(part, part)
            return (part, digits + 1, minus_zero and char == "0") if digits < most else None
        if char == "-" and state == ("integer", 0, False):
            return "integer", 0, True
        if char == "." and fraction and part in ("integer", "zero") and 0 < digits < _DIGITS:
            return ".", digits, minus_zero
        if char in "eE" and fraction and exponent and part in ("integer", "fraction") and accept(state):
            return "e", 0, False
        return ("exponent", 0, False) if char in "+-" and part == "e" else None

    def accept(state: tuple[str, int, bool]) -> bool:
        return state[0] != "." and state[1] > 0 and not state[2]

    return _dfa(("integer", 0, False), step, accept)


def _compared(bound: Fraction, wanted: set[int]) -> Started:
    """Numbers without an exponent for which the sign of `number - bound` is in `wanted`."""
    whole, rest = divmod(abs(bound), 1)
    integer, decimals = str(whole)[: INTEGER_DIGITS + 1], ""
    while rest and len(decimals) < _DIGITS:
        digit, rest = divmod(rest * 10, 1)
        decimals += str(digit)
    decimals += "1" * bool(rest)  # no number is written with so many digits, so it only has to be above 0

    # A state: the sign, whether the point was read, the digits since, and how they compare with the bound's.
    def step(state: tuple[int, bool, int, int], char: str) -> tuple[int, bool, int, int] | None:
        sign, pointed, count, order = state
        if char.isdigit():
            digits = decimals if pointed else integer
            other = digits[count : count + 1] or "0"
            return sign, pointed, min(count + 1, len(digits) + 1), order or _sign(int(char) - int(other))
        if char == ".":
            return None if pointed else (sign, True, 0, _sign(count - len(integer)) or order)
        return (-1, False, 0, 0) if char == "-" and not count and not pointed else None

    def accept(state: tuple[int, bool, int, int]) -> bool:
        sign, _, count, order = step(state, ".") or state
        size = order or -(count < len(decimals))  # of its magnitude, against the bound's
        return (sign * size if sign == (-1 if bound < 0 else 1) else sign) in wanted

    return _dfa((1, False, 0, 0), step, accept)


def _multiples(divisor: Fraction, path: str) -> Started:
    places = next((n for n in range(_DIGITS) if (divisor * 10**n).denominator == 1), _DIGITS)
    modulus = divisor * 10**places
    refusal = TooComplex("the keyword multipleOf cannot be enforced for a number with so many digits", path)
    if modulus.denominator > 1 or modulus * (places + 1) > _REMAINDERS:
        raise refusal

    # A state: the remainder of the digits so far, and how many of them came after the point, if it was read.
    def step(state: tuple[int, int | None], char: str) -> tuple[int, int | None] | None:
        remainder, decimals = state
        if not char.isdigit():
            return (remainder, 0) if char == "." else state if char == "-" else None
        if decimals == places:
            return state if char == "0" else None
        return (remainder * 10 + int(char)) % modulus.numerator, None if decimals is None else decimals + 1

    found = _dfa((0, None), step, lambda it: it[0] * 10 ** (places - (it[1] or 0)) % modulus.numerator == 0)
    if len(found[0].table) > _REMAINDER_STATES:
        raise refusal
    return found


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
