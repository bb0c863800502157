"""Formulas as trees."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import InvalidRequest

MOST_ATOMS = 100_000  # in a rule, once its sets and definitions are written out


@dataclass(frozen=True)
class Variable:
    name: str  # as written, then '#' and a number that makes it unique
    offset: int = 0

    def __str__(self) -> str:
        return self.name.partition("#")[0] + (f"{self.offset:+}" if self.offset else "")


Index = Variable | int | str  # a string is a label


class Formula:
    """Joined by `&`, `|` and `~`."""

    def __invert__(self) -> "Formula":
        return Not(self)

    def __and__(self, other: "Formula") -> "Formula":
        return And((*(self.parts if isinstance(self, And) else [self]), _formula(other)))

    def __or__(self, other: "Formula") -> "Formula":
        return Or((*(self.parts if isinstance(self, Or) else [self]), _formula(other)))

    def implies(self, other: "Formula") -> "Formula":
        return Implies(self, _formula(other))

    def iff(self, other: "Formula") -> "Formula":
        return Iff(self, _formula(other))

    def __bool__(self) -> bool:
        raise InvalidRequest("a formula is neither true nor false; write &, | and ~ for and, or and not")


def _formula(other: object) -> Formula:
    if not isinstance(other, Formula):
        raise InvalidRequest(f"a formula can only be joined with a formula, not with {other!r:.40}")
    return other


@dataclass(frozen=True)
class Atom(Formula):
    name: str
    indices: tuple[Index, ...] = ()
    primed: bool = False  # the neuron after its rules, and not before
    is_set: bool = False  # it follows `in`, so it is 0 or 1, and with one axis it applies to each index
    place: str = field(default="", compare=False)

    def __str__(self) -> str:
        indices = f"[{','.join(map(str, self.indices))}]" if self.indices else ""
        return self.name + "'" * self.primed + indices

    def fault(self, message: str) -> InvalidRequest:
        return InvalidRequest(f"{self.place}: {message}" if self.place else message, "rules")


@dataclass(frozen=True)
class Not(Formula):
    part: Formula


@dataclass(frozen=True)
class And(Formula):
    parts: tuple[Formula, ...]


@dataclass(frozen=True)
class Or(Formula):
    parts: tuple[Formula, ...]


@dataclass(frozen=True)
class Implies(Formula):
    left: Formula
    right: Formula


@dataclass(frozen=True)
class Iff(Formula):
    left: Formula
    right: Formula


@dataclass(frozen=True)
class Range:
    """Variables that run over the axes they index, or over the part of them that `within` marks."""

    variables: tuple[str, ...]
    within: Atom | None = None

    @property
    def sets(self) -> list[Atom]:
        return [] if self.within is None else [self.within]


@dataclass(frozen=True)
class Quantified(Formula):
    universal: bool
    over: Range
    body: Formula


@dataclass(frozen=True)
class Scan(Formula):
    """A state machine reads the truth values of one group after another, and must end in an accepted state.

    It states a count or a path, which written out as a tree would be exponentially large.
    """

    groups: tuple[tuple[Formula, ...], ...]
    start: Any
    step: Callable[[Any, int, tuple[int, ...]], Any]  # (state, group's number, values) → state; None rejects
    accepts: Callable[[Any], bool]


def atoms(formula: Formula) -> Iterator[Atom]:
    match formula:
        case Atom():
            yield formula
        case Not(part):
            yield from atoms(part)
        case And(parts) | Or(parts):
            for part in parts:
                yield from atoms(part)
        case Implies(left, right) | Iff(left, right):
            yield from atoms(left)
            yield from atoms(right)
        case Quantified(_, over, body):
            yield from over.sets
            yield from atoms(body)
        case Scan(groups):
            yield from atoms(And(tuple(part for group in groups for part in group)))


def rewritten(formula: Formula, change: Callable[[Atom], Formula]) -> Formula:
    """With `change(atom)` in each atom's place."""
    match formula:
        case Atom():
            return change(formula)
        case Not(part):
            return Not(rewritten(part, change))
        case And(parts) | Or(parts):
            return type(formula)(tuple(rewritten(part, change) for part in parts))
        case Implies(left, right) | Iff(left, right):
            return type(formula)(rewritten(left, change), rewritten(right, change))
        case Quantified(universal, over, body):
            return Quantified(universal, over, rewritten(body, change))
    raise InvalidRequest("a count or a path can constrain outputs, but cannot be part of a rule", "rules")


def substituted(formula: Formula, values: Mapping[str, Index]) -> Formula:
    """With each variable in `values` replaced. Offsets add up."""

    def put(index: Index, atom: Atom) -> Index:
        if not isinstance(index, Variable) or index.name not in values:
            return index
        value = values[index.name]
        if isinstance(value, Variable):
            return Variable(value.name, value.offset + index.offset)
        if isinstance(value, str) and index.offset:
            raise atom.fault(f"{index} has an offset, but {value!r} is a label and no quantified position")
        return value if isinstance(value, str) else value + index.offset

    return rewritten(formula, lambda atom: replace(atom, indices=tuple(put(i, atom) for i in atom.indices)))
