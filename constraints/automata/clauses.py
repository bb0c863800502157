"""Automata for included keywords: one clause with its count, or several in order."""

from collections.abc import Callable

import numpy as np

from ..kinds.include import Clause, Ordered
from ..spellings import APOSTROPHES, fold, ignores_case, spellings
from .alphabet import LETTER, MARK, UNSPACED, Symbol, folded_from, kind_of, symbols_for
from .dfa import Dfa, Source, Started, built, explore, flags, minimal
from .trie import ROOT, Trie, WordCount, count_words, may_start, words_worth_counting

# What stands to the left. Each automaton has a start for each, since the prompt decides.
AT_EDGE, IN_WORD, AFTER_APOSTROPHE = CONTEXTS = range(3)
# A spelling has been read, and the next characters decide whether it was a whole word.
ENDED, ENDED_APOSTROPHE, ENDED_S, ENDED_S_APOSTROPHE, WHOLE, JOINED = range(6)
_ALWAYS_EXPECTED = {*APOSTROPHES, "s", "S"}
_MET = "met"

Attempt = tuple[int | None, frozenset[int]]  # matches from one start: trie node, and open right edges
State = tuple[int, WordCount, tuple[Attempt, ...], int] | str  # context, words, attempts, matches; or _MET
Path = tuple[int, int, frozenset[int]]  # clauses matched, node in the next (ROOT to wait), open right edges
OrderState = tuple[int, WordCount, frozenset[Path]]


def started(build: Callable[[Source], tuple[Dfa, np.ndarray]], source: Source, prompt: str) -> Started:
    (dfa, starts), context = built(build, source), AT_EDGE
    for char in prompt[-2:]:
        context = _next_context(context, Symbol(char, kind_of(char)))
    return dfa, int(starts[context])


def _next_context(context: int, symbol: Symbol) -> int:
    if symbol.kind >= MARK:
        return IN_WORD
    return AFTER_APOSTROPHE if context == IN_WORD and _is_apostrophe(symbol) else AT_EDGE


def _is_apostrophe(symbol: Symbol) -> bool:
    return symbol.char != "" and symbol.char in APOSTROPHES


def _next_edge(edge: int, symbol: Symbol) -> int:
    if edge in (ENDED, ENDED_S):
        return JOINED if symbol.kind >= MARK else edge + 1 if _is_apostrophe(symbol) else WHOLE
    if edge == ENDED_APOSTROPHE and symbol.char in ("s", "S"):
        return ENDED_S
    return JOINED if symbol.kind in (LETTER, UNSPACED) else WHOLE


class _Matcher:
    def __init__(self, clause: Clause) -> None:
        self.trie = Trie(spellings(clause), clause.whole_word)
        self.any_case, self.position = ignores_case(clause), clause.position
        self._expected: dict[int | None, set[str]] = {None: set()}

    def variants(self, chars: set[str] | dict[str, int]) -> set[str]:
        others = folded_from(False, self.any_case)
        found = {variant for char in chars for variant in (char, *others.get(char, ()))}
        return found.union(APOSTROPHES) if "'" in found else found

    def expected(self, node: int | None) -> set[str]:
        if node is not None and node not in self._expected:
            self._expected[node] = self.variants(self.trie.children[node])
        return self._expected[node]

    def follow(self, node: int | None, symbol: Symbol) -> int | None:
        if node is None or not symbol.char:
            return None
        return self.trie.children[node].get(fold(symbol.char, False, self.any_case))

    def can_start(self, context: int, words: WordCount, symbol: Symbol) -> bool:
        if not symbol.char or not may_start(words, self.position):
            return False
        joined = context == IN_WORD or (context == AFTER_APOSTROPHE and symbol.kind in (LETTER, UNSPACED))
        return not (joined and fold(symbol.char, False, self.any_case) in self.trie.needs_left_edge)


def clause_dfa(clause: Clause) -> tuple[Dfa, np.ndarray]:
    """(automaton, its start in each context). Matches that start at the same place count once."""
    matcher, cap, wanted = _Matcher(clause), words_worth_counting(clause.position), clause.count
    firsts = matcher.expected(ROOT)

    def step(state: State, symbol: Symbol) -> State | None:
        if isinstance(state, str):
            return state
        context, words, attempts, count = state
        if symbol.char in firsts and matcher.can_start(context, words, symbol):
            attempts += ((ROOT, frozenset()),)
        kept: list[Attempt] = []
        for node, edges in attempts:
            node = matcher.follow(node, symbol)
            if edges:
                edges = frozenset([_next_edge(edge, symbol) for edge in edges]) - {JOINED}
            if node in matcher.trie.ends:
                edges |= {ENDED if matcher.trie.ends[node] else WHOLE}
            if WHOLE in edges:
                count += 1
            elif edges or node is not None:
                kept.append((node, edges))
        if wanted.max is None and count >= wanted.min:
            return _MET
        if wanted.max is not None and count > wanted.max:
            return None
        words = count_words(words, symbol, cap) if cap else words
        return _next_context(context, symbol), words, tuple(kept), count

    def attempts(state: State) -> tuple[Attempt, ...]:
        return () if isinstance(state, str) else state[2]

    def expected(state: State) -> set[str]:
        if isinstance(state, str):
            return set()
        after_apostrophe = any(ENDED_APOSTROPHE in edges for _, edges in state[2])
        usual = _ALWAYS_EXPECTED if after_apostrophe else APOSTROPHES
        return firsts.union(usual, *(matcher.expected(node) for node, _ in state[2]))

    symbols, alphabet = symbols_for(matcher.variants(matcher.trie.chars()) | _ALWAYS_EXPECTED)
    starts = [(context, (0, False), (), 0) for context in CONTEXTS]
    table, states, work = explore(symbols, starts, step, expected, lambda state: 1 + len(attempts(state)))
    # The end of the text closes every open edge.
    accept = flags(states, lambda s: isinstance(s, str) or s[3] + sum(bool(e) for _, e in s[2]) in wanted)
    dfa, blocks = minimal(alphabet, table, accept, None, work)
    return dfa, blocks[1:4]


def ordered_dfa(ordered: Ordered) -> tuple[Dfa, np.ndarray]:
    """(automaton, its start in each context), by the subset construction."""
    matchers = [_Matcher(clause) for clause in ordered.clauses]
    cap, last = max(words_worth_counting(clause.position) for clause in ordered.clauses), len(matchers)

    def step(state: OrderState, symbol: Symbol) -> OrderState:
        context, words, paths = state
        reached: set[Path] = set()
        for done, node, old_edges in paths:
            edges = frozenset(_next_edge(edge, symbol) for edge in old_edges) - {WHOLE}
            if JOINED in edges:
                continue
            if node == ROOT:
                reached.add((done, ROOT, edges))
                if done == last or not matchers[done].can_start(context, words, symbol):
                    continue
            if (child := matchers[done].follow(node, symbol)) is not None:
                reached.add((done, child, edges))
                if (needs_edge := matchers[done].trie.ends.get(child)) is not None:
                    reached.add((done + 1, ROOT, edges | {ENDED} if needs_edge else edges))
        # A path that waits with nothing open can do all that those behind it can.
        sure = max(done for done, node, edges in reached if node == ROOT and not edges)
        ahead = frozenset(path for path in reached if path[0] >= sure)
        return _next_context(context, symbol), count_words(words, symbol, cap), ahead

    def expected(state: OrderState) -> set[str]:
        return _ALWAYS_EXPECTED.union(*(matchers[done].expected(n) for done, n, _ in state[2] if done < last))

    symbols, alphabet = symbols_for(_ALWAYS_EXPECTED.union(*(m.variants(m.trie.chars()) for m in matchers)))
    starts = [(context, (0, False), frozenset({(0, ROOT, frozenset())})) for context in CONTEXTS]
    table, states, work = explore(symbols, starts, step, expected, lambda state: 1 + len(state[2]))
    accept = flags(states, lambda state: any(done == last for done, _, _ in state[2]))
    dfa, blocks = minimal(alphabet, table, accept, None, work)
    return dfa, blocks[1:4]
