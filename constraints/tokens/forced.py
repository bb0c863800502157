"""The bytes that a constraint dictates next, which need no pass of the language model."""

from weakref import WeakKeyDictionary

import numpy as np

from ..automata.alphabet import END, EXACT
from ..automata.dfa import Dfa
from .byte_automaton import ByteAutomaton, State

_dictated = WeakKeyDictionary[Dfa, np.ndarray]()


def forced_bytes(byte_dfa: ByteAutomaton, state: State) -> bytes:
    """Every accepted continuation starts with them. It misses what only several parts together dictate."""
    shapes = [index for index, part in enumerate(byte_dfa.parts) if part.source.role == "shape"]
    points = [(index, _dictated_points(byte_dfa.parts[index].dfa)) for index in shapes]
    forced, at = bytearray(), state
    while at and (point := max((of.item(at.parts[index]) for index, of in points), default=-1)) >= 0:
        rest = chr(point).encode()[len(at.pending) :]
        forced += rest
        at = byte_dfa.read(at, rest) if rest else None
    return bytes(forced)


def _dictated_points(dfa: Dfa) -> np.ndarray:
    """[S]: the one code point that can follow each state, or -1. No state that accepts has one."""
    if (points := _dictated.get(dfa)) is None:
        starts, columns = dfa.alphabet.starts, dfa.alphabet.columns[EXACT]
        sizes = np.bincount(columns, np.diff(starts, append=END), dfa.table.shape[1])  # [A]
        examples = np.zeros(len(sizes), np.int32)
        examples[columns] = starts
        live = (dfa.table != 0) & (sizes > 0)
        column = live.argmax(1)
        alone = (np.count_nonzero(live, axis=1) == 1) & (sizes[column] == 1) & ~dfa.accept
        points = _dictated[dfa] = np.where(alone, examples[column], -1).astype(np.int32)
    return points
