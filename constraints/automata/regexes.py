"""A regex's automaton, by Thompson's construction and then the subset construction."""

from collections import defaultdict

import numpy as np

from ..regex_syntax import END, WORD, Anchor, Chars, Choice, Node, Repeat, Series, Spans, parse_regex
from .alphabet import Alphabet
from .dfa import Started, check_size, flags, minimal
from .tables import distinct_rows

# What an anchor sees on either side.
NOTHING, NEWLINE, WORDLIKE, ANYTHING_ELSE = range(4)
_FINAL = 0
State = tuple[tuple[int, ...], int]  # nodes before their empty moves, and what came last


class _Nfa:
    def __init__(self, tree: Node) -> None:
        self.nodes: list[tuple[Chars | Anchor | None, list[int]]] = [(None, [])]  # (test, successors)
        self.start = self._add(tree, _FINAL)

    def _new(self, test: Chars | Anchor | None, successors: list[int]) -> int:
        self.nodes.append((test, successors))
        return len(self.nodes) - 1

    def _add(self, node: Node, then: int) -> int:
        """Where to enter `node` so as to leave it for `then`."""
        match node:
            case Chars() | Anchor():
                return self._new(node, [then])
            case Series(items):
                for item in reversed(items):
                    then = self._add(item, then)
                return then
            case Choice(items):
                return self._new(None, [self._add(item, then) for item in items])
            case Repeat(item, low, high):
                entry = then
                if high is None:
                    loop = self._new(None, [then])
                    self.nodes[loop][1].append(body := self._add(item, loop))
                    entry, low = (body, low - 1) if low else (loop, 0)
                for _ in range(0 if high is None else high - low):
                    entry = self._new(None, [self._add(item, entry), then])
                for _ in range(low):
                    entry = self._add(item, entry)
                return entry

    def closure(self, nodes: tuple[int, ...], before: int, after: int) -> set[int]:
        seen, stack = set(nodes), list(nodes)
        while stack:
            test, successors = self.nodes[stack.pop()]
            if test is None or (isinstance(test, Anchor) and _holds(test.name, before, after)):
                stack += [node for node in successors if node not in seen]
                seen.update(successors)
        return seen


def _holds(anchor: str, before: int, after: int) -> bool:
    if anchor in ("boundary", "inside"):
        return ((before == WORDLIKE) != (after == WORDLIKE)) == (anchor == "boundary")
    side = before if anchor.endswith("start") else after
    return side == NOTHING or (side == NEWLINE and anchor.startswith("line"))


def regex_dfa(pattern: str) -> Started:
    nfa = _Nfa(parse_regex(pattern))
    tests = {id(test): test.spans for test, _ in nfa.nodes if isinstance(test, Chars)}  # spans hash slowly
    sets: list[Spans] = [((10, 11),), WORD, *set(tests.values())]
    edges = {0, *(edge for spans in sets for span in spans for edge in span)}
    starts = np.array(sorted(edges - {END}), np.int32)
    check_size(0, len(starts) * len(sets))
    inside = np.stack([np.searchsorted(np.ravel(spans), starts, "right") % 2 for spans in sets], axis=1)
    columns, firsts = distinct_rows(inside)
    held = {spans: np.flatnonzero(inside[firsts, i]).tolist() for i, spans in enumerate(sets)}
    sides = [NEWLINE if row[0] else WORDLIKE if row[1] else ANYTHING_ELSE for row in inside[firsts]]
    if not any(isinstance(test, Anchor) for test, _ in nfa.nodes):
        sides = [NOTHING] * len(sides)
    table, states, work = _subsets(nfa, {key: held[spans] for key, spans in tests.items()}, sides)
    accept = flags(states, lambda state: _FINAL in nfa.closure(state[0], state[1], NOTHING))
    dfa, blocks = minimal(Alphabet(starts, np.stack([columns, columns])), table, accept, None, work)
    return dfa, int(blocks[1])


def _subsets(nfa: _Nfa, reads: dict[int, list[int]], sides: list[int]) -> tuple[np.ndarray, list[State], int]:
    """As `explore`, but a state costs only the columns that it `reads`, listed by each test's id."""
    states: list[State] = [((), NOTHING), ((nfa.start,), NOTHING)]
    numbers, moves, work = {states[1]: 1}, list[tuple[int, int, int]](), 0
    distinct_sides = sorted(set(sides))
    for row, state in enumerate(states):
        reached: dict[int, set[int]] = defaultdict(set)
        visited = 0
        for side in distinct_sides:
            for test, successors in (nfa.nodes[node] for node in nfa.closure(*state, side)):
                own = reads.get(id(test), ())
                visited += 1 + len(own) // 4
                for column in own:
                    if sides[column] == side:
                        reached[column].add(successors[0])
        for column, nodes in sorted(reached.items()):
            following = tuple(sorted(nodes)), sides[column]
            if (target := numbers.setdefault(following, len(states))) == len(states):
                states.append(following)
            moves.append((row, column, target))
        check_size(work := work + 2 * len(reached) + visited // 2, len(states) * len(sides))
    table = np.zeros((len(states), len(sides)), np.int32)
    rows, columns, targets = np.array(moves, int).reshape(-1, 3).T
    table[rows, columns] = targets
    return table, states, work
