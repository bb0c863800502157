"""Automata for long lists of strings, which are too large to work out one transition at a time."""

from collections.abc import Iterable

import numpy as np

from ..tree import Started
from .alphabet import KINDS, Alphabet, symbols_for
from .dfa import Dfa, check_size
from .trie import Trie

Edges = tuple[tuple[str, int], ...]


def word_graph(texts: Iterable[str]) -> list[tuple[bool, Edges]]:
    """The trie with equal subtrees merged: whether each node ends a text, and its edges.

    Node 0 is dead, and the last is the root.
    """
    trie = Trie(sorted(texts), whole_word=False)
    numbers: dict[tuple[bool, Edges], int] = {(False, ()): 0}
    merged = [0] * len(trie.children)
    for node in reversed(range(len(merged))):  # children come after their parents
        edges = tuple([(char, merged[child]) for char, child in trie.children[node].items()])
        merged[node] = numbers.setdefault((node in trie.ends, edges), len(numbers))
    return list(numbers)


def list_dfa(texts: tuple[str, ...]) -> Started:
    """Accepts exactly these texts. It closes only where none goes on, so "C" leaves "C++" open."""
    nodes = word_graph(texts)
    symbols, alphabet = symbols_for("".join(texts))
    column = {symbol.char: i for i, symbol in enumerate(symbols)}
    work = sum(map(len, texts)) // 2
    check_size(work, len(nodes) * len(symbols))
    table = np.zeros((len(nodes), len(symbols)), np.int32)
    moves = [(row, column[char], to) for row, (_, edges) in enumerate(nodes) for char, to in edges]
    rows, columns, targets = np.array(moves, int).reshape(-1, 3).T
    table[rows, columns] = targets
    accept = np.array([ends for ends, _ in nodes])
    # The kinds share one column, since no character outside the list leads anywhere.
    merged = np.maximum(alphabet.columns - (len(KINDS) - 1), 0)
    changes = np.diff(merged, prepend=-1).any(0)
    alphabet = Alphabet(alphabet.starts[changes], merged[:, changes])
    table = np.ascontiguousarray(table[:, len(KINDS) - 1 :])
    return Dfa(alphabet, table, accept, accept & ~table.any(1), work), len(nodes) - 1
