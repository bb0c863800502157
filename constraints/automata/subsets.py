"""The subset construction over several automata, which gives concatenations and large unions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from ..tree import Started
from .alphabet import Alphabet
from .dfa import check_size, flags, minimal
from .tables import distinct_rows

Threads = frozenset[int]  # states of a `Stack` that a text may be in


class Stack:
    """Automata over one alphabet, with their states numbered in one run. They share the dead state 0."""

    def __init__(self, automata: Sequence[Started]) -> None:
        dfas = [dfa for dfa, _ in automata]
        starts = np.unique(np.concatenate([dfa.alphabet.starts for dfa in dfas]))
        own = np.stack([dfa.alphabet.of(starts).ravel() for dfa in dfas], axis=1)  # [2I, automata]
        columns, firsts = distinct_rows(own)
        self.alphabet = Alphabet(starts, columns.reshape(2, -1))
        *offsets, states = accumulate((len(dfa.table) for dfa in dfas), initial=0)
        self.work, self.partial = sum(dfa.work for dfa in set(dfas)), any(dfa.partial for dfa in dfas)
        check_size(self.work, states * len(firsts))
        tables = (dfa.table[:, own[firsts, i]] for i, dfa in enumerate(dfas))
        self.table = np.vstack([(t + at) * (t != 0) for t, at in zip(tables, offsets, strict=True)])
        self.starts = [start and int(start) + at for (_, start), at in zip(automata, offsets, strict=True)]
        self.owner = [i for i, dfa in enumerate(dfas) for _ in range(len(dfa.table))]
        self.accept: list[bool] = np.concatenate([dfa.accept for dfa in dfas]).tolist()
        self.closing: list[bool] = np.concatenate([dfa.closing for dfa in dfas]).tolist()

    def determinised(
        self,
        start: Threads,
        settle: Callable[[set[int]], Threads],
        ending: Callable[[Threads], list[int]],
        most: int | None = None,
    ) -> Started | None:
        """None if it would have more than `most` states.

        After each character, `settle` adds and drops threads. `ending` gives those by which a text may end.
        """
        states, width, work = [Threads(), start], self.table.shape[1], self.work
        numbers, settled, rows = {Threads(): 0, start: 1}, dict[tuple[int, ...], int](), [[0] * width]
        for threads in (state for row, state in enumerate(states) if row):
            columns = list(map(tuple, self.table[sorted(threads)].T.tolist()))
            for targets in dict.fromkeys(column for column in columns if column not in settled):
                following = settle(set(targets) - {0})
                settled[targets] = numbers.setdefault(following, len(states))
                if settled[targets] == len(states):
                    states.append(following)
                work += 2 + len(threads) // 2
            rows.append([settled[column] for column in columns])
            check_size(work := work + 4 + width * (3 + len(threads)) // 24, len(states) * width)
            if most and len(states) > most:
                return None
        closing = flags(states, lambda threads: any(self.closing[state] for state in ending(threads)))
        dfa, blocks = minimal(self.alphabet, np.array(rows), flags(states, ending), closing, work)
        return replace(dfa, partial=self.partial), int(blocks[1])


def concatenated(pieces: Sequence[Started], commits: Sequence[bool], most: int | None) -> Started | None:
    """Accepts a text for each piece, in order. It closes where the last piece does.

    Once a character can be read as part of a piece that `commits`, no earlier piece goes on.
    """
    stack, last = Stack(pieces), len(pieces) - 1
    owner, accept = stack.owner, stack.accept

    def entered(states: set[int]) -> Threads:
        for state in list(states):
            while accept[state] and owner[state] < last:
                states.add(state := stack.starts[owner[state] + 1])
        return Threads(states - {0})

    def settle(states: set[int]) -> Threads:
        first = max((owner[state] for state in states if commits[owner[state]]), default=0)
        return entered({state for state in states if owner[state] >= first})

    def ending(threads: Threads) -> list[int]:
        return [state for state in threads if accept[state] and owner[state] == last]

    return stack.determinised(entered({stack.starts[0]}), settle, ending, most)


def leading_union(branches: Sequence[Sequence[tuple[Started, bool]]]) -> Started:
    """Accepts most of the union of `branches`, each a list of parts with whether they are keywords.

    A branch with keywords is dropped once another has met more of its own, so their states add up.
    """
    parts = [(index, *part) for index, branch in enumerate(branches) for part in branch]
    stack = Stack([started for _, started, _ in parts])
    stays = (stack.table == np.arange(len(stack.table))[:, None]).all(1).tolist()
    met = [parts[owner][2] and stay for owner, stay in zip(stack.owner, stays, strict=True)]
    counted = [any(keyword for _, keyword in branch) for branch in branches]

    def alive(states: set[int] | Threads) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for state in states:
            found.setdefault(parts[stack.owner[state]][0], []).append(state)
        return {index: own for index, own in found.items() if len(own) == len(branches[index])}

    def settle(states: set[int]) -> Threads:
        left = alive(states)
        scores = {index: sum(met[state] for state in own) for index, own in left.items()}
        best = max(scores.values(), default=0)
        return Threads(s for i, own in left.items() if scores[i] == best or not counted[i] for s in own)

    def ending(threads: Threads) -> list[int]:
        return [s for own in alive(threads).values() if all(stack.accept[s] for s in own) for s in own]

    union = stack.determinised(settle(set(stack.starts) - {0}), settle, ending)
    assert union
    return union
