"""Automata over classes of tokens: one part's, and products of several."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...utils.caches import bounded
from .. import limits
from ..automata.alphabet import ROUGH
from ..automata.compile import Part
from ..automata.dfa import Dfa
from ..automata.tables import distances, distinct_pairs, pair_product
from .effects import token_effects
from .utf8 import with_bytes
from .vocabulary import END_UNIT, RAW, UNUSABLE_UNIT, Vocabulary

_BAN_CELLS = 600_000  # a longer list of bans is followed character by character, which costs less


@dataclass(frozen=True, eq=False)
class TokenAutomaton:
    """Tokens of one class act alike in every state. State 0 is dead."""

    classes: np.ndarray  # [V]
    table: np.ndarray  # [Q, C] int32
    accept: np.ndarray  # [Q]
    closing: np.ndarray  # [Q] the text stops here, at no cost in probability
    finished: np.ndarray  # [Q] an end token has been read
    distance: np.ndarray  # [Q] fewest tokens to acceptance
    members: np.ndarray  # [Q, P] the state of each of its parts
    parts: tuple[int, ...] = ()  # their places in the constraint's list
    start: int = 0

    def after(self, state: int, token: int) -> int:
        return self.table.item(state, self.classes.item(token))

    def locate(self, part_states: tuple[int, ...]) -> int | None:
        """The state that stands for these states of all the constraint's parts."""
        found = np.flatnonzero((self.members == [part_states[part] for part in self.parts]).all(1))
        return int(found[0]) if len(found) else None

    @cached_property
    def wide_states(self) -> int:
        """How many states a tenth of all tokens can enter. The lookahead's cost follows this number."""
        sizes = np.bincount(self.classes, minlength=self.table.shape[1])
        entering = np.zeros(len(self.table))
        for column in np.argsort(-sizes)[:16]:
            entering[self.table[:, column]] += sizes[column]  # once for each, however often it is named
        return int((entering[1:] >= 0.1 * len(self.classes)).sum())


def lifted(part: Part, index: int, vocabulary: Vocabulary, reading: int = ROUGH) -> TokenAutomaton | None:
    """None if the table would be too large."""
    cells = _BAN_CELLS if part.source.role == "ban" and reading == ROUGH else limits.AUTOMATON_CELLS // 2
    automaton = _lifted(part.dfa, vocabulary, reading, cells)[0]
    return automaton and replace(automaton, parts=(index,), start=part.start)


@bounded(24, size=lambda entry: entry[1])
def _lifted(dfa: Dfa, vocabulary: Vocabulary, reading: int, cells: int) -> tuple[TokenAutomaton | None, int]:
    """Also the bytes that the cache then keeps alive."""
    kept = dfa.table.nbytes + 32_768
    states, width = dfa.table.shape
    units = vocabulary.units
    is_raw = (units >= RAW) & (units < 0xE000)
    extended = with_bytes(dfa.table, dfa.alphabet, reading, vocabulary.loose_bytes, cells // 128)
    if extended is None:
        return None, kept
    # One more state, the finished one, and columns for end and unusable tokens.
    table = np.zeros((len(extended) + 1, width + 130), np.int32)
    table[:-1, :-2] = extended
    table[:states, -2] = np.where(dfa.accept, len(extended), 0)

    columns = np.where(is_raw, width + units - RAW - 0x80, dfa.alphabet.of(units)[0])
    columns[units == END_UNIT], columns[units == UNUSABLE_UNIT] = width + 128, width + 129
    found = token_effects(table, columns, vocabulary, cells // len(table))
    if found is None:
        return None, kept
    effects, of_token = found
    classes, firsts = distinct_pairs(of_token, np.zeros_like(of_token))
    table = np.ascontiguousarray(effects[of_token[firsts]].T)
    numbers = np.arange(len(table), dtype=np.int32)
    finished = numbers == len(extended)
    accept, closing = finished.copy(), np.zeros_like(finished)
    accept[:states], closing[:states] = dfa.accept, dfa.closing
    distance = distances(table, accept)
    automaton = TokenAutomaton(classes, table, accept, closing, finished, distance, numbers[:, None])
    return automaton, kept + table.nbytes + classes.nbytes


def product(
    a: TokenAutomaton, b: TokenAutomaton, cells: int = limits.AUTOMATON_CELLS
) -> TokenAutomaton | None:
    """Accepts what both accept, and holds only states that can be reached. None past `cells` entries."""
    classes, firsts = distinct_pairs(a.classes, b.classes)
    pairs = np.stack([a.classes[firsts], b.classes[firsts]], axis=1)
    table, members = pair_product(a.table, b.table, pairs, a.start, b.start, True, cells // len(firsts))
    if len(table) == 0:
        return None
    left, right = members.T
    accept = a.accept[left] & b.accept[right]
    closing = accept & (a.closing[left] | b.closing[right])
    members = np.hstack([a.members[left], b.members[right]])
    distance, parts = distances(table, accept), a.parts + b.parts
    return TokenAutomaton(classes, table, accept, closing, a.finished[left], distance, members, parts, 1)


def product_of(automata: list[TokenAutomaton], cells: int = limits.AUTOMATON_CELLS) -> TokenAutomaton | None:
    """None if there are none, or too many states."""
    result = automata[0] if automata else None
    for automaton in automata[1:]:
        result = result and product(result, automaton, cells)
    return result
