"""A constraint as parts that must all accept, each with the automaton that its kind gives."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, reduce

from ...errors import TooComplex
from ..tree import Constraint, Started, named
from .dfa import Dfa, build_dfa, built, check_size, closed_before_filler, combined


@dataclass(frozen=True, eq=False)
class Part:
    path: str
    source: Constraint
    dfa: Dfa
    start: int
    outline: Started | None = None  # the automaton of `Hints.outline`


def compile_parts(constraint: Constraint, prompt: str) -> list[Part]:
    """Never empty: even with no constraint, the text must be whole characters."""
    parts = compile_inner(constraint, prompt, "constraints.")
    return [replace(part, outline=_outline(part, prompt)) for part in parts]


def compile_inner(constraint: Constraint, prompt: str, prefix: str) -> list[Part]:
    """The parts of a constraint that stands inside another."""
    return list(_parts(constraint, prompt, prefix)) or [Part("constraints", constraint, *_anything())]


def compile_whole(constraint: Constraint, prompt: str, prefix: str) -> Started:
    return intersection((part.dfa, part.start) for part in compile_inner(constraint, prompt, prefix))


def intersection(automata: Iterable[Started]) -> Started:
    return reduce(lambda a, b: combined(a, b, both=True), automata)


def _parts(constraint: Constraint, prompt: str, prefix: str) -> Iterator[Part]:
    parts = list(named(constraint))
    for kind in dict.fromkeys(type(part) for _, part in parts):
        parts = kind.merge(parts)
    sources: dict[Constraint, str] = {}  # equal parts are compiled once
    for path, part in parts:
        sources.setdefault(part, prefix + path)
    work = 0
    for source, path in sources.items():
        try:
            dfa, start = source.compile_after(prompt, path)
            check_size(work := work + dfa.work)
        except TooComplex as error:
            raise TooComplex(error.message, error.param or path) from None
        yield Part(path, source, dfa, start)


def _outline(part: Part, prompt: str) -> Started | None:
    """It only guides, so one that is too large is left out."""
    outline = part.source.hints().outline
    try:
        return None if outline is None else compile_whole(outline, prompt, part.path)
    except TooComplex:
        return None


def compile_cached(source: Constraint) -> Started:
    return built(_closed, source)


def _closed(source: Constraint) -> Started:
    return closed_before_filler(source.compile())


@cache
def _anything() -> Started:
    return closed_before_filler(build_dfa(0, lambda state, _: state, lambda _: True))
