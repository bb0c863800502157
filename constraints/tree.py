"""A constraint as a tree, and the interface that each kind in `kinds/` implements."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from ..utils.schemas import Schema

if TYPE_CHECKING:
    from .automata.dfa import Dfa
    from .checker import Completion
    from .parse import Scope

# A keyword stays met once it is written, and an order relates keywords. A ban is met until it is broken.
# An ending is undone by whatever follows it. Anything else is a shape, which is right for any kind.
Role = Literal["keyword", "order", "ban", "ending", "shape"]
Started = tuple["Dfa", int]  # an automaton and the state in which the completion starts
Named = list[tuple[str, "Constraint"]]


class JsonField(NamedTuple):
    name: str
    schema: Schema | None = None  # for OpenAPI; left out, it follows from `annotation`
    description: str | None = None
    annotation: object = Any  # pydantic checks this before `read` sees the value
    entries: tuple[int, str] | None = None  # for a list with a part for each entry: its limit, and of what
    definitions: Callable[[], dict[str, Schema]] = dict  # the schemas that `schema` refers to


class Hints(NamedTuple):
    """What the search and the lookahead may assume. The defaults assume nothing."""

    literal: str = ""  # what a keyword or an ending writes
    anywhere: bool = False  # a keyword may stand at any position
    repeatable: bool = False  # and any number of times
    fewest_words: int = 0
    whole_words: Iterable[tuple[str, ...]] = ()  # the text holds one spelling of each, between word edges
    length: "Range | None" = None  # it bounds the text's length, in the unit that its field names
    prose: bool = True  # it leaves the text free to end where a sentence does
    format: bool = False  # it only fixes a format, so the language model decides and needs no lookahead
    tokens: int = 0  # room for a text that it asks for, where the request leaves `max_tokens` out
    outline: "Constraint | None" = None  # of a format that holds keywords: the same without them
    json: bool = False  # the text is one JSON value
    holes: tuple["Constraint", ...] = ()  # of a format: the parts that hold for the prose inside it
    after_holes: tuple[str, ...] = ()  # and the literal texts that end that prose


class Longest(NamedTuple):
    """No completion within `max_tokens` has more of these."""

    characters: int
    words: int


class Constraint:
    """A statement about the completion's text. Combine with `&`, `|` and `~`, and join with `+`.

    A kind is a frozen dataclass with a `json_field`, `read`, `check` and `compile`. The rest has defaults.
    """

    json_field: ClassVar[JsonField]
    json_options: ClassVar[tuple[JsonField, ...]] = ()  # further fields, which nested objects inherit
    role: ClassVar[Role] = "shape"
    texts: tuple[str, ...] = ()  # a keyword's or a ban's alternatives, which count against the limits

    @classmethod
    def read(cls, value: Any, path: str, scope: "Scope") -> Iterable["Constraint"]:
        """The parts that the field's value asks for. A bad value raises `InvalidRequest(why, path)`."""
        raise NotImplementedError

    def check(self, completion: "Completion", path: str) -> str | None:
        """What is wrong with the finished text, if anything. It must use nothing from `automata/`."""
        raise NotImplementedError

    def compile(self) -> Started:
        """The automaton, usually from `automata.dfa.build_dfa`. Import that here, so `check` never does."""
        raise NotImplementedError

    def compile_after(self, prompt: str, path: str) -> Started:
        """Caches `compile`. A kind that depends on the prompt, or holds others, overrides this instead."""
        from .automata.compile import compile_cached

        return compile_cached(self)

    @classmethod
    def merge(cls, parts: Named) -> Named:
        """Rewrites the parts that stand beside one of this kind, so that fewer automata do their work."""
        return parts

    def beside(self, parts: tuple["Constraint", ...]) -> "Constraint":
        """Itself, as it is checked and compiled among these parts, which must all hold."""
        return self

    def children(self) -> tuple["Constraint", ...]:
        return ()

    def with_children(self, children: Iterable["Constraint"]) -> "Constraint":
        """With others in place of its `children`. Left as it is, it keeps them from the next two methods."""
        return self

    def within(self, longest: Longest) -> "Constraint":
        """Without any bound that so short a text cannot pass."""
        return self

    def narrowed(self) -> "Constraint":
        """One that allows fewer texts, and is smaller or reads better. It is tried first."""
        return self

    def hints(self) -> Hints:
        return Hints()

    def describe(self) -> str | None:
        """What a chat model is told, to follow "Your answer must". None if words would not help."""

    def options(self, prompt: str) -> dict[str, str]:
        """If it allows only listed texts: each option, with the completion that it is after `prompt`."""
        return {}

    def results(self, text: str, prompt: str) -> dict[str, Any]:
        """Fields of the response's choice, such as `parsed`, for a text that meets it."""
        return {}

    def __and__(self, other: "Constraint") -> "Constraint":
        return All(conjuncts(self) + conjuncts(other)) if isinstance(other, Constraint) else NotImplemented

    def __or__(self, other: "Constraint") -> "Constraint":
        from .kinds.combinations import AnyOf

        return AnyOf.of(self, other) if isinstance(other, Constraint) else NotImplemented

    def __add__(self, other: "Constraint | str") -> "Constraint":
        from .kinds.sequence import Sequence

        return Sequence.of(self, other) if isinstance(other, Constraint | str) else NotImplemented

    def __radd__(self, other: str) -> "Constraint":
        from .kinds.sequence import Sequence

        return Sequence.of(other, self) if isinstance(other, str) else NotImplemented

    def __invert__(self) -> "Constraint":
        from .kinds.combinations import Not

        return Not(self)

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
class All(Constraint):
    parts: tuple[Constraint, ...] = ()


def conjuncts(constraint: Constraint) -> tuple[Constraint, ...]:
    return constraint.parts if isinstance(constraint, All) else (constraint,)


def rewritten(constraint: Constraint, change: Callable[[Constraint], Constraint]) -> Constraint:
    """Changes each part, from the inside out."""
    parts = list[Constraint]()
    for part in conjuncts(constraint):
        parts += conjuncts(change(part.with_children(rewritten(child, change) for child in part.children())))
    return All(tuple(parts))


def described(constraint: Constraint) -> str:
    return " and ".join(filter(None, (part.describe() for part in conjuncts(constraint))))


def is_prose(constraint: Constraint) -> bool:
    parts = conjuncts(constraint)
    return all(part.hints().prose and all(map(is_prose, part.children())) for part in parts)


def prose_parts(hole: Constraint) -> tuple[Constraint, ...]:
    """What a hole adds to its format's `Hints.holes`."""
    if is_prose(hole):
        return conjuncts(hole) or (hole,)
    return tuple(inner for part in conjuncts(hole) for inner in part.hints().holes)


def named(constraint: Constraint, prefix: str = "") -> Iterator[tuple[str, Constraint]]:
    """The parts that must all hold, each with its path in the JSON form, such as `include[1]`."""
    seen: Counter[str] = Counter()
    for part in (parts := conjuncts(constraint)):
        name = part.json_field.name
        yield (
            f"{prefix}{name}[{seen[name]}]" if part.json_field.entries else prefix + name,
            part.beside(parts),
        )
        seen[name] += 1
