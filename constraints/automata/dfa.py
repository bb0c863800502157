"""Deterministic automata over characters: building, minimising and combining them."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ...errors import InvalidRequest
from ...utils.caches import bounded
from .. import limits
from ..tree import Started
from .alphabet import END, EXACT, KINDS, Alphabet, Symbol, symbols_for
from .tables import FAR, distances, distinct_rows, pair_product

_CELLS_PER_STEP = 100  # array work that costs about as much as one transition worked out in Python
_MINIMISING_CELLS = 30_000_000
State = TypeVar("State", bound=Hashable)
Source = TypeVar("Source")
Starts = TypeVar("Starts")


@dataclass(frozen=True, eq=False)
class Dfa:
    """State 0 is dead: it is the only state from which nothing is accepted."""

    alphabet: Alphabet
    table: np.ndarray  # [S, A] int32
    accept: np.ndarray  # [S]
    closing: np.ndarray  # [S] accepting states in which the text should stop
    work: int  # steps that it took to build, counted against the limit even when it comes from a cache
    partial: bool = False  # it accepts only some of the texts that the checker passes

    @cached_property
    def distance(self) -> np.ndarray:
        """[S]: the fewest characters to acceptance."""
        return distances(self.table, self.accept)


def build_dfa(
    start: State,
    step: Callable[[State, Symbol], State | None],
    accept: Callable[[State], bool],
    chars: Iterable[str] = (),
    closing: Callable[[State], bool] = lambda _: False,
) -> Started:
    """The minimal automaton for `step`, which gives the next state, or None once the constraint is lost.

    A symbol's `char` is one of `chars`, or empty for any other character; its `kind` is one of `alphabet`'s.
    `closing` marks the accepting states in which the text should stop.
    """
    symbols, alphabet = symbols_for(chars)
    table, states, work = explore(symbols, [start], step)
    dfa, blocks = minimal(alphabet, table, flags(states, accept), flags(states, closing), work)
    return dfa, int(blocks[1])


def _bytes(entry: tuple[Dfa, object]) -> int:
    return entry[0].table.nbytes + 3 * entry[0].alphabet.starts.nbytes + getattr(entry[1], "nbytes", 0) + 4096


@bounded(20, size=_bytes)
def built(build: Callable[[Source], tuple[Dfa, Starts]], source: Source) -> tuple[Dfa, Starts]:
    """Caches an automaton with what gives its start, so that one serves every prompt."""
    return build(source)


def check_size(steps: int, cells: int = 0) -> None:
    limits.check(steps, limits.AUTOMATON_STEPS, "steps to build the constraint's automata")
    limits.check(cells, limits.AUTOMATON_CELLS, "entries (states × symbols) in one automaton")


def explore(
    symbols: Sequence[Any],
    starts: Sequence[Hashable],
    step: Callable[[State, Any], State | None],
    expected: Callable[[State], Iterable[str]] | None = None,
    cost: Callable[[State], int] = lambda state: 1,
) -> tuple[np.ndarray, list[State], int]:
    """Tabulates `step` over the states it reaches: (table, states, work). `None` is dead; starts follow it.

    `expected` lists the characters that a state tells from others of their kind, which saves most steps.
    """
    states: list[Any] = [None, *starts]
    number = {state: i for i, state in enumerate(states)}
    column = {symbol.char: i for i, symbol in enumerate(symbols)} if expected else {}
    rows, columns, targets, work = [], [], [], 0
    for row, state in enumerate(states):
        if not row:
            continue
        tried = [*KINDS, *(column[char] for char in expected(state))] if expected else range(len(symbols))
        work += len(tried) * cost(state)
        check_size(work, len(states) * len(symbols))
        for i in tried:
            target = step(state, symbols[i])
            if (found := number.get(target)) is None:
                found = number[target] = len(states)
                states.append(target)
            targets.append(found)
        rows += [row] * len(tried)
        columns += tried
    table = np.zeros((len(states), len(symbols)), np.int32)
    table[rows, columns] = targets
    if expected:
        table = table[:, [symbol.kind if isinstance(symbol, Symbol) else 0 for symbol in symbols]]
        table[rows, columns] = targets
    return table, states, work


def flags(states: list[State], test: Callable[[State], object]) -> np.ndarray:
    return np.array([False] + [bool(test(state)) for state in states[1:]])


def minimal(
    alphabet: Alphabet, table: np.ndarray, accept: np.ndarray, closing: np.ndarray | None, work: int
) -> tuple[Dfa, np.ndarray]:
    """Merges equal states and columns: (automaton, each old state's new number). Old state 0 is dead."""
    table = np.ascontiguousarray(table, np.int32)
    closing = accept & (False if closing is None else closing)
    distance = distances(table, accept)
    blocks, firsts = distinct_rows(np.column_stack([distance, closing]))
    for _ in range(_MINIMISING_CELLS // table.size):
        count = len(firsts)
        blocks, firsts = distinct_rows(np.column_stack([blocks, blocks[table]]))
        work += table.size // _CELLS_PER_STEP
        if len(firsts) == count:
            break
    else:  # too slow to settle, so merge only what is dead
        blocks, firsts = distinct_rows(np.where(distance < FAR, np.arange(len(table)), 0)[:, None])
    table = blocks[table[firsts]]
    columns, kept = distinct_rows(table.T)
    merged = columns[alphabet.columns]
    changes = np.diff(merged, prepend=-1).any(0)
    alphabet = Alphabet(alphabet.starts[changes], merged[:, changes])
    return Dfa(alphabet, np.ascontiguousarray(table[:, kept]), accept[firsts], closing[firsts], work), blocks


def combined(first: Started, second: Started, both: bool) -> Started:
    """The intersection if `both`, else the union."""
    (a, a_start), (b, b_start) = first, second
    starts = np.union1d(a.alphabet.starts, b.alphabet.starts)
    pairs = np.stack([a.alphabet.of(starts).ravel(), b.alphabet.of(starts).ravel()], axis=1)
    columns, firsts = distinct_rows(pairs)
    room = limits.AUTOMATON_CELLS // len(firsts)
    table, members = pair_product(a.table, b.table, pairs[firsts], int(a_start), int(b_start), both, room)
    work = a.work + b.work + table.size // _CELLS_PER_STEP
    check_size(work, table.size or limits.AUTOMATON_CELLS + 1)
    left, right = members.T
    accept = a.accept[left] & b.accept[right] if both else a.accept[left] | b.accept[right]
    closing = a.closing[left] | b.closing[right]
    dfa, blocks = minimal(Alphabet(starts, columns.reshape(2, -1)), table, accept, closing, work)
    return replace(dfa, partial=a.partial or b.partial), int(blocks[1])


def negated(started: Started, path: str | None = None) -> Started:
    old, start = started
    if old.partial:
        raise InvalidRequest("cannot hold a json_schema; put `not` inside the schema instead", path)
    table = np.vstack([np.zeros_like(old.table[:1]), old.table + 1])
    dfa, blocks = minimal(old.alphabet, table, np.append(False, ~old.accept), None, old.work)
    return dfa, int(blocks[start + 1])


def closed_before_filler(started: Started) -> Started:
    """Also closes where nothing but white space and punctuation could follow."""
    dfa, start = started
    filler = np.array([c for c in range(0x80) if not chr(c).isalnum()] + [*range(0x2000, 0x2070)])
    edges = np.append(dfa.alphabet.starts, END)
    has_substance = np.diff(edges) > np.diff(np.searchsorted(filler, edges))  # [I]
    goes_on = (dfa.table[:, np.unique(dfa.alphabet.columns[EXACT, has_substance])] != 0).any(1)
    return replace(dfa, closing=dfa.closing | (dfa.accept & (distances(dfa.table, goes_on) == FAR))), start
