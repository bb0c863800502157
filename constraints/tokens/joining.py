"""Intersects a constraint's large part with as many of the others as fit, so that one graph measures them."""

import numpy as np

from ...utils.caches import bounded
from ..automata.alphabet import EXACT, Alphabet
from ..automata.compile import Part
from ..automata.dfa import Dfa
from ..automata.tables import FAR, distances, distinct_rows, pair_product
from ..tree import Started

CELLS = 1_500_000  # of an intersection's table
_ORDER = {"shape": 0, "ending": 0, "order": 1, "keyword": 1, "ban": 2}  # a search easily avoids bans


def joined(parts: list[Part], large: list[int], attempts: int = 2) -> tuple[Started, list[int]]:
    """One automaton, and the places of the parts that it stands for.

    It stops after `attempts` failures, each of which costs as much as the largest intersection that fits.
    """
    members = [max(large, key=lambda index: len(parts[index].dfa.table))]
    whole: Started = parts[members[0]].dfa, parts[members[0]].start
    others = [index for index in range(len(parts)) if index != members[0]]
    for index in sorted(others, key=lambda index: (index not in large, _ORDER[parts[index].source.role])):
        if not attempts:
            break
        if both := _intersection(whole, (parts[index].dfa, parts[index].start), CELLS):
            whole, members = both, [*members, index]
        else:
            attempts -= 1
    return whole, members


@bounded(32, size=lambda both: 2 * both[0].table.nbytes + 65_536 if both else 4 << 20)
def _intersection(first: Started, second: Started, cells: int) -> Started | None:
    """It is not minimised: that is slow for counters, and a state then also fixes those of the parts."""
    (a, a_start), (b, b_start) = first, second
    starts = np.union1d(a.alphabet.starts, b.alphabet.starts)
    pairs = np.column_stack([a.alphabet.of(starts)[EXACT], b.alphabet.of(starts)[EXACT]])
    columns, firsts = distinct_rows(pairs)
    table, members = pair_product(
        a.table, b.table, pairs[firsts], a_start, b_start, True, cells // len(firsts)
    )
    if not len(table):
        return None
    accept = a.accept[members[:, 0]] & b.accept[members[:, 1]]
    alive = distances(table, accept) < FAR
    numbers, kept = (alive.cumsum() * alive).astype(np.int32), np.append(0, np.flatnonzero(alive))
    alphabet, accept = Alphabet(starts, np.stack([columns, columns])), accept[kept]
    return Dfa(alphabet, numbers.take(table[kept]), accept, np.zeros_like(accept), 0), int(numbers[1])
