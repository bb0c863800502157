"""Formulas as trees."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import InvalidRequest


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
