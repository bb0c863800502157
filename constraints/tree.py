"""A constraint as a tree: what is asked, apart from how it is compiled or checked."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Case = Literal["auto", "exact", "any"]
PartOfSpeech = Literal["noun", "verb", "adjective"]
Unit = Literal["words", "sentences", "characters"]

ABBREVIATIONS = ("Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "vs.", "e.g.", "i.e.")  # they end no sentence
CLOSERS = "\"'”’»)]}"  # may follow a sentence's last stop


class Constraint:
    """A statement about the completion's text. Combine with `&`, `|` and `~`."""

    def __and__(self, other: "Constraint") -> "Constraint":
        if not isinstance(other, Constraint):
            return NotImplemented
        return All((*conjuncts(self), *conjuncts(other)))

    def __or__(self, other: "Constraint") -> "Constraint":
        if not isinstance(other, Constraint):
            return NotImplemented
        sides = (side.options if isinstance(side, AnyOf) else (side,) for side in (self, other))
        return AnyOf(tuple(option for side in sides for option in side))

    def __invert__(self) -> "Constraint":
        return self.inner if isinstance(self, Not) else Not(self)

    def __bool__(self) -> bool:
        # `a and b` would silently drop one side.
        raise TypeError("combine constraints with &, | and ~, not with and, or and not")


@dataclass(frozen=True)
class Range:
    min: int = 0
    max: int | None = None

    def __contains__(self, value: int) -> bool:
        return self.min <= value and (self.max is None or value <= self.max)

    def __str__(self) -> str:
        if self.max is None:
            return f"at least {self.min}"
        return str(self.min) if self.min == self.max else f"{self.min} to {self.max}"


@dataclass(frozen=True)
class Keyword(Constraint):
    texts: tuple[str, ...]  # alternatives
    inflect: bool = False
    pos: PartOfSpeech | None = None
    case: Case = "auto"
    whole_word: bool = True
    position: Range | None = None


@dataclass(frozen=True)
class Clause(Keyword):
    count: Range = Range(1)


@dataclass(frozen=True)
class Ban(Keyword):
    pass


@dataclass(frozen=True)
class Ordered(Constraint):
    """The order alone. Each clause also stands beside it in the tree, for its count and its matches."""

    clauses: tuple[Clause, ...]


@dataclass(frozen=True)
class Length(Constraint):
    unit: Unit
    range: Range


@dataclass(frozen=True)
class EndsWith(Constraint):
    text: str


@dataclass(frozen=True)
class Regex(Constraint):
    pattern: str


@dataclass(frozen=True)
class All(Constraint):
    parts: tuple[Constraint, ...] = ()


@dataclass(frozen=True)
class AnyOf(Constraint):
    options: tuple[Constraint, ...]


@dataclass(frozen=True)
class Not(Constraint):
    inner: Constraint


_FIELDS = {Ordered: "ordered", EndsWith: "ends_with", Regex: "regex", AnyOf: "any_of", Not: "not"}


def conjuncts(constraint: Constraint) -> tuple[Constraint, ...]:
    return constraint.parts if isinstance(constraint, All) else (constraint,)


def named(constraint: Constraint, prefix: str = "") -> Iterator[tuple[str, Constraint]]:
    """The parts that must all hold, each with its path in the JSON form, such as `include[1]`."""
    seen: Counter[str] = Counter()
    for part in conjuncts(constraint):
        if isinstance(part, Keyword):
            field = "exclude" if isinstance(part, Ban) else "include"
            yield f"{prefix}{field}[{seen[field]}]", part
            seen[field] += 1
        else:
            yield prefix + (part.unit if isinstance(part, Length) else _FIELDS[type(part)]), part
