"""Formulas over outputs: `Y`, counts, all-different and label hierarchies."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from ...errors import InvalidRequest
from ..formulas import And, Atom, Formula, Index, Quantified, Range, Scan, Variable

Place = int | str | tuple[int | str, ...]  # an index into one example's logits; a string is a label
Part = Formula | Place
T = TypeVar("T")


class _Outputs:
    """`Y[i]` says that sigmoid output i is 1. `Y[i, k]` says that softmax output i has the value k."""

    __iter__ = None  # or `list(Y)` would never end

    def __getitem__(self, place: Place) -> Formula:
        return Atom("Y", _indices(place))


Y = _Outputs()


def exactly_one(parts: Iterable[Part]) -> Formula:
    return exactly(1, parts)


def exactly(k: int, parts: Iterable[Part]) -> Formula:
    return _count(whole(k, "k"), k, parts)


def at_most(k: int, parts: Iterable[Part]) -> Formula:
    return _count(0, whole(k, "k"), parts)


def at_least(k: int, parts: Iterable[Part]) -> Formula:
    return _count(whole(k, "k"), None, parts)


def all_different(outputs: Iterable[Place]) -> Formula:
    """No two of these softmax outputs have one value."""
    value = Variable("value#")
    parts = [Atom("Y", (*_indices(place), value)) for place in _listed(outputs, "outputs")]
    return Quantified(True, Range((value.name,)), at_most(1, parts)) if parts else And(())


def hierarchy(parents: Mapping[Any, Any]) -> Formula:
    """A label implies its parent, or each of a list of parents. A root's parent may be None."""
    if not isinstance(parents, Mapping):
        raise InvalidRequest("must map each label to its parent, or to a list of them", "parents")
    above = {
        child: list(its) if isinstance(its, list | set | frozenset) else [] if its is None else [its]
        for child, its in parents.items()
    }
    try:
        downward, below = list(TopologicalSorter(above).static_order()), defaultdict(list)
    except CycleError as error:
        raise InvalidRequest(f"has a cycle: {' -> '.join(map(str, error.args[1]))}", "parents") from None
    for child in downward:
        for parent in above.get(child, ()):
            below[parent].append(child)
    # Depth first, since the order in which outputs are first named decides the circuit's size.
    waiting, seen, parts = [label for label in downward if not above.get(label)], set(), []
    while waiting:
        if (label := waiting.pop()) not in seen:
            seen.add(label)
            parts += [Y[parent] | ~Y[label] for parent in above.get(label, ())]
            waiting += below[label]
    return And(tuple(parts))


def whole(number: Any, name: str, least: int = 0) -> int:
    if not hasattr(number, "__index__") or number < least:
        raise InvalidRequest(f"must be a whole number from {least} up, not {number!r:.40}", name)
    return operator.index(number)


def _count(least: int, most: int | None, parts: Iterable[Part]) -> Formula:
    def step(count: int, _: int, values: tuple[int, ...]) -> int | None:
        count += values[0]
        return min(count, least) if most is None else count if count <= most else None

    groups = tuple((it if isinstance(it, Formula) else Y[it],) for it in _listed(parts, "parts"))
    return Scan(groups, 0, step, lambda count: count >= least)


def _listed(items: Iterable[T], name: str) -> list[T]:
    if not isinstance(items, Iterable) or isinstance(items, str):
        raise InvalidRequest(f"must be several, as in range(5) or [Y[0], Y[2]], not {items!r:.40}", name)
    return list(items)


def _indices(place: Place) -> tuple[Index, ...]:
    try:
        indices = place if isinstance(place, tuple | list) else (place,)
        return tuple(index if isinstance(index, str) else operator.index(index) for index in indices)
    except TypeError:
        raise InvalidRequest(f"an output's index is a whole number or a label, not {place!r:.40}") from None
