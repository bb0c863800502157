"""A constraint as parts that must all accept, each with the automaton that its kind gives."""

from collections.abc import Iterator
from dataclasses import dataclass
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


def compile_parts(constraint: Constraint, prompt: str) -> list[Part]:
    """Never empty: even with no constraint, the text must be whole characters."""
    return list(_parts(constraint, prompt, "constraints.")) or [Part("constraints", constraint, *_anything())]


def compile_whole(constraint: Constraint, prompt: str, prefix: str) -> Started:
    parts = [(part.dfa, part.start) for part in _parts(constraint, prompt, prefix)] or [_anything()]
    return reduce(lambda a, b: combined(a, b, both=True), parts)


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


def compile_cached(source: Constraint) -> Started:
    return built(_closed, source)


def _closed(source: Constraint) -> Started:
    return closed_before_filler(source.compile())


@cache
def _anything() -> Started:
    return closed_before_filler(build_dfa(0, lambda state, _: state, lambda _: True))
