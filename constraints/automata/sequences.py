"""A sequence's automaton: those of its pieces, one after another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..kinds.sequence import Sequence
from ..literals import TemplateText
from ..tree import Started
from .compile import compile_inner, intersection
from .dfa import built, combined, minimal
from .lists import list_dfa
from .regexes import regex_dfa
from .subsets import concatenated

_FEW_STATES = 3_000  # more seldom get a table over tokens, and so no lookahead


def sequence_dfa(sequence: Sequence, prompt: str, path: str) -> Started:
    """Only the first piece sees the prompt, so its automata stand for the prompt in the cache."""
    first = sequence.pieces[0]
    parts = [] if isinstance(first, str) else compile_inner(first, prompt, f"{path}[0].")
    return built(_whole, (sequence, tuple((part.dfa, part.start) for part in parts), path))


def _whole(source: tuple[Sequence, tuple[Started, ...], str]) -> Started:
    automata, holes = zip(*_pieces(*source), strict=True)
    exact = concatenated(automata, [False] * len(holes), _FEW_STATES if source[0].tidy else None)
    whole = exact or concatenated(automata, holes, None)
    assert whole
    return whole


def _pieces(sequence: Sequence, first: tuple[Started, ...], path: str) -> Iterator[tuple[Started, bool]]:
    """Each piece's automaton, and whether it is a hole."""
    for index, piece in enumerate(sequence.pieces):
        if isinstance(piece, str):
            yield built(list_dfa, (piece,)), False
            continue
        parts = (
            compile_inner(piece, TemplateText(sequence.before(index)), f"{path}[{index}].") if index else []
        )
        hole = intersection([(part.dfa, part.start) for part in parts] or first)
        if sequence.tidy:
            hole = _stopping(hole)
            for pattern in sequence.layout(index):
                tidier = combined(hole, built(regex_dfa, pattern), both=True)
                hole = tidier if tidier[1] else hole
        yield hole, True


def _stopping(started: Started) -> Started:
    """Goes no further than where a whole completion would end."""
    old, start = started
    table = np.where(old.closing[:, None], 0, old.table)
    dfa, blocks = minimal(old.alphabet, table, old.accept, old.closing, old.work)
    return replace(dfa, partial=old.partial), int(blocks[start])
