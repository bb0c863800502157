"""The automaton of texts whose words all come from a list."""

from collections import defaultdict

import numpy as np

from ..kinds.keywords import Keyword
from ..kinds.vocabulary import allowed_words
from ..spellings import APOSTROPHES
from .alphabet import MARK, OTHER, SPACE, UNSPACED, folded_from, symbols_for
from .dfa import Dfa, check_size, minimal
from .lists import word_graph

# A state is a set of nodes. These come before those of the word graphs.
_BETWEEN, _ENDED, _APOSTROPHE, _ROOT = range(4)  # the third follows a word; at the last, a word must begin
Nodes = frozenset[int]


def vocabulary_dfa(lists: tuple[Keyword, ...]) -> tuple[Dfa, np.ndarray]:
    """(automaton, its start after a prompt that ends between words and after one that ends in a word)."""
    edges, ends, work = _graph(lists)
    symbols, alphabet = symbols_for({char for own in edges for char, _ in own}.union(APOSTROPHES))
    column = {symbol.char: i for i, symbol in enumerate(symbols)}
    unspaced = {symbol.char for symbol in symbols if symbol.kind == UNSPACED}
    edges[_BETWEEN], edges[_ENDED] = edges[_ROOT], [edge for edge in edges[_ROOT] if edge[0] in unspaced]

    states = [Nodes(), Nodes({_BETWEEN}), Nodes({_ENDED}), Nodes({_APOSTROPHE})]
    numbers, moves = {nodes: i for i, nodes in enumerate(states)}, list[tuple[int, int, int]]()
    for row, nodes in enumerate(states):
        reached: dict[str, set[int]] = defaultdict(set)
        for char, node in (edge for each in nodes for edge in edges[each]):
            reached[char].add(node)
            if ends[node]:  # no space need follow a word in a script that has none
                reached[char].update((_ENDED, _ROOT) if char in unspaced else (_ENDED,))
        for char in APOSTROPHES if _ENDED in nodes else ():
            reached[char].add(_APOSTROPHE)
        for char, found in reached.items():
            if (target := numbers.setdefault(following := Nodes(found), len(states))) == len(states):
                states.append(following)
            moves.append((row, column[char], target))
        check_size(work := work + 1 + len(reached), len(states) * len(symbols))

    kinds = np.array([symbol.kind for symbol in symbols])
    ended = np.array([_ENDED in nodes for nodes in states])
    outside = np.array([_BETWEEN in nodes or _APOSTROPHE in nodes for nodes in states])
    table = np.zeros((len(states), len(symbols)), np.int32)
    table[np.ix_(ended | outside, np.isin(kinds, (OTHER, SPACE)))] = 1
    table[np.ix_(outside, kinds == MARK)] = 1
    rows, columns, targets = np.array(moves).T
    table[rows, columns] = targets
    dfa, blocks = minimal(alphabet, table, ended | outside, None, work // 2)
    return dfa, blocks[1:3]


def _graph(lists: tuple[Keyword, ...]) -> tuple[list[list[tuple[str, int]]], list[bool], int]:
    """Each node's edges, by the text's own characters; whether it ends a word; and the work done."""
    edges: list[list[tuple[str, int]]] = [[] for _ in range(_ROOT + 1)]
    ends, work = [False] * len(edges), 0
    for any_case, words in enumerate(allowed_words(lists)):
        check_size(work := work + sum(map(len, words)) // 8)
        others, first = folded_from(False, bool(any_case)) | {"'": list(APOSTROPHES)}, len(edges)
        for end, own in word_graph(words):
            edges.append([(each, first + to) for char, to in own for each in (char, *others.get(char, ()))])
            ends.append(end)
        edges[_ROOT] += edges[-1]
    return edges, ends, work
