"""One automaton for a whole list of bans."""

from dataclasses import dataclass

import numpy as np

from ..kinds.exclude import Ban
from ..spellings import HYPHENS, ban_pieces, fold, ignores_case, spellings
from .alphabet import KINDS, MARK, SPACE, Alphabet, Symbol, folded_from, symbols_for
from .dfa import Dfa, Started, built, check_size, explore, flags, minimal
from .trie import ROOT, Trie, WordCount, count_words, joins_word, may_start, words_worth_counting

# (in a word, words so far, trie nodes, a ban waits for its right edge, a ban has just matched)
State = tuple[bool, WordCount, tuple[int, ...], bool, bool]
_PROMPT_ENDS = Symbol("the prompt ends", 0)
# In the trie, " " is any run of white space, and _GAP any run of white space and hyphens.
_GAP = "\n"  # no spelling holds it, since it folds to " "
_RUNS = {" ", _GAP}
_EDGES = {char: (char, _GAP) for char in " " + HYPHENS}  # the trie's edges that a character follows


@dataclass(frozen=True, eq=False)
class _Starts:
    """The prompt only picks the start state, so one compiled list serves every prompt."""

    any_case: bool
    units: Alphabet
    scanner: np.ndarray  # [S, A]: like the automaton, but a match kills nothing; starts in 1
    starts: np.ndarray  # [S]: the automaton's start, for the scanner's state at the prompt's end

    @property
    def nbytes(self) -> int:
        return self.scanner.nbytes


def started(bans: tuple[Ban, ...], prompt: str) -> Started:
    """The bans agree in their options."""
    (dfa, found), state = built(_ban_list, bans), 1
    for column in found.units.read("".join(fold(char, True, found.any_case) for char in prompt)):
        state = found.scanner[state, column]
    return dfa, int(found.starts[state])


def _ban_list(bans: tuple[Ban, ...]) -> tuple[Dfa, _Starts]:
    any_case, position = ignores_case(bans[0]), bans[0].position
    forms = [_GAP.join(ban_pieces(form)) for ban in bans for form in spellings(ban)]
    check_size(sum(map(len, forms)))
    trie, cap = Trie(forms, bans[0].whole_word), words_worth_counting(position)
    children, ends = trie.children, trie.ends
    for following in children:
        for run in _RUNS & following.keys():
            children[following[run]][run] = following[run]
    free_starts = children[ROOT].keys() - trie.needs_left_edge

    def step(state: State, symbol: Symbol) -> State:
        in_word, words, nodes, waiting, _ = state
        if symbol is _PROMPT_ENDS:  # a ban that lies wholly in the prompt is forgotten
            return in_word, (0, False), () if position else nodes, False, False
        char, joins = " " if symbol.kind == SPACE else symbol.char, joins_word(symbol.kind)
        hit, waiting = waiting and not joins, False
        if char:
            if (not in_word or char in free_starts) and may_start(words, position):
                nodes += (ROOT,)
            edges = _EDGES.get(char, (char,))
            nodes = tuple(children[node][edge] for node in nodes for edge in edges if edge in children[node])
            waiting = any(ends.get(node) for node in nodes)
            hit = hit or any(ends.get(node) is False for node in nodes)
            nodes = tuple(node for node in nodes if children[node])
        in_word = in_word if symbol.kind == MARK else joins  # a mark belongs to the character before it
        return in_word, count_words(words, symbol, cap) if cap else words, nodes if char else (), waiting, hit

    def expected(state: State) -> set[str]:
        firsts = free_starts if state[0] else children[ROOT]
        return _named({_PROMPT_ENDS.char, *firsts, *(char for node in state[2] for char in children[node])})

    symbols, units = symbols_for(_named(trie.chars()))
    start = (False, (0, False), (), False, False)
    scanner, states, work = explore(
        [*symbols, _PROMPT_ENDS], [start], step, expected, lambda s: 1 + len(s[2]) // 3
    )
    table = np.where(flags(states, lambda state: state[4])[scanner], 0, scanner)[:, :-1]
    alphabet, table = _through_fold(units, table, [symbol.char for symbol in symbols[len(KINDS) :]], any_case)
    dfa, blocks = minimal(alphabet, table, flags(states, lambda state: not state[3]), None, work)
    return dfa, _Starts(any_case, units, scanner, blocks[scanner[:, -1]])


def _named(edges: set[str]) -> set[str]:
    """The characters, other than white space, that follow these edges of the trie."""
    return (edges.union(HYPHENS) if _GAP in edges else edges) - _RUNS


def _through_fold(
    units: Alphabet, table: np.ndarray, named: list[str], any_case: bool
) -> tuple[Alphabet, np.ndarray]:
    """Turns a table over folded characters into one over the text's own: É acts as e, then an accent."""
    sources = folded_from(True, any_case)
    chars = sorted({char for unit in (*named, "") for char in sources.get(unit, ())})
    column_of_path = {(column,): column for column in range(table.shape[1])}
    column_of, added = {}, []
    for char in chars:
        path = tuple(units.read(fold(char, True, any_case)).tolist())
        if path not in column_of_path:
            column_of_path[path] = len(column_of_path)
            check_size(0, len(table) * len(column_of_path))
            targets = np.arange(len(table))
            for column in path:
                targets = table[targets, column]
            added.append(targets)
        column_of[char] = column_of_path[path]
    return units.with_chars(column_of), np.column_stack([table, *added])
