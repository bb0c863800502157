"""Adds a case's arrays to the automaton."""

import json
from collections.abc import Iterator

from ...errors import InvalidRequest
from .. import limits
from .cases import Case, Goal, goal_of, of_kind, size_range
from .facts import TYPES, Term
from .nfa import DEAD
from .validation import canonical
from .values import Values

_CONTAINS = 6
_ANY_ORDER = 6  # more unique values than this keep the order in which the schema lists them
# Items so far, as far as their number matters; for each `contains`, its matches; the unique values used up.
Progress = tuple[int, tuple[int, ...], frozenset[int]]


def add_array(values: Values, case: Case, then: int) -> int:
    return _Array(values, case).add(then)


class _Array:
    def __init__(self, values: Values, case: Case) -> None:
        self.values, (self.least, self.most) = values, size_range(case)
        self.items = [fact.value for fact in of_kind(case, "items")]
        self.contains = [fact.value for fact in of_kind(case, "contains")]
        limits.check(len(self.contains), _CONTAINS, "uses of contains for one array")
        # From this item on, all are treated alike.
        self.alike = max([0, *(end or first for first, end, _ in self.items), *(c[0] for c in self.contains)])
        if self.most is not None:
            needed = max(self.least, self.alike) + sum(least for _, _, least, _ in self.contains)
            self.most = min(self.most, needed + values.room.items)
        self.unique: list[str] | None = None
        for fact in of_kind(case, "unique")[: self.most is None or self.most > 1]:
            self.unique = self._listed(fact.path)

    def add(self, then: int) -> int:
        nfa, close = self.values.nfa, self.values.nfa.text("]", then)
        start: Progress = 0, (0,) * len(self.contains), frozenset()
        after: dict[Progress, int] = {}  # the state after the item that led there
        first, waiting = nfa.fork(), list[Progress]()

        def item(progress: Progress) -> int:
            entries = []
            for goal, text, reached in self._moves(progress):
                if reached not in after:
                    after[reached] = nfa.fork()
                    waiting.append(reached)
                entries.append(
                    nfa.text(text, after[reached]) if text else self.values.value(goal, after[reached])
                )
            return nfa.either(entries)

        nfa.join(first, [close if self._may_end(start) else DEAD, item(start)])
        for progress in waiting:
            more = nfa.text(", ", item(progress))
            nfa.join(after[progress], [close if self._may_end(progress) else DEAD, more])
        return nfa.text("[", first)

    def _may_end(self, progress: Progress) -> bool:
        found = zip(progress[1], self.contains, strict=True)
        return progress[0] >= self.least and all(count >= least for count, (_, _, least, _) in found)

    def _moves(self, progress: Progress) -> Iterator[tuple[Goal, str | None, Progress]]:
        """The next item's goal, its text if it is one of the unique values, and the progress after it."""
        index, found, used = progress
        if index == self.most:
            return
        following = index + 1 if self.most is not None else min(index + 1, max(self.least, self.alike))
        for terms, counts in self._matches(index, found):
            goal = goal_of([*self._terms(index), *terms])
            if self.unique is None:
                yield goal, None, (following, counts, used)
            for i, text in enumerate(self.unique or ()):
                if i not in used and self.values.solver.meets(goal, json.loads(text)):
                    spent = used | {i} if len(self.unique or ()) <= _ANY_ORDER else frozenset(range(i + 1))
                    yield goal, text, (following, counts, spent)

    def _matches(self, index: int, found: tuple[int, ...]) -> list[tuple[list[Term], tuple[int, ...]]]:
        """Each way for an item to count, or not, towards each `contains`."""
        ways: list[tuple[list[Term], tuple[int, ...]]] = [([], ())]
        for count, (first, term, least, most) in zip(found, self.contains, strict=True):
            options = [([] if most is None or index < first else [~term], count)]
            if index >= first and count < (least if most is None else most):
                options.append(([term], count + 1))
            ways = [(terms + more, (*counts, new)) for terms, counts in ways for more, new in options]
        return ways

    def _terms(self, index: int) -> list[Term]:
        return [term for first, end, term in self.items if first <= index and (end is None or index < end)]

    def _listed(self, path: str) -> list[str]:
        """The values that an item can have, without those that JSON Schema counts as equal."""
        distinct: dict[str, str] = {}
        for index in range(self.alike + 1 if self.most is None else min(self.alike + 1, self.most)):
            goal = goal_of(self._terms(index))
            for case in (case for type_ in TYPES for case in self.values.solver.cases(goal, type_)):
                if not (enums := of_kind(case, "enum")):
                    why = "can be enforced only where the items come from an enum"
                    raise InvalidRequest(f"the keyword uniqueItems {why}", path)
                for text in enums[0].value:
                    distinct.setdefault(canonical(text), text)
        return list(distinct.values())
