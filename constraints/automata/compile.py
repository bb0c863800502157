"""A constraint as parts that must all accept. Only `any_of` and `not` multiply automata here."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from ...errors import TooComplex
from ...utils.caches import bounded
from .. import tree
from .bans import BanList, ban_list, options_of
from .clauses import clause_dfa, context_after, ordered_dfa
from .dfa import Dfa, Started, check_size, closed_before_filler, combined, negated
from .lengths import characters_dfa, sentences_dfa, suffix_dfa, words_dfa
from .regexes import regex_dfa

_COUNTERS = {"words": words_dfa, "sentences": sentences_dfa, "characters": characters_dfa}


@dataclass(frozen=True, eq=False)
class Part:
    path: str
    source: tree.Constraint  # for a list of bans, its first
    dfa: Dfa
    start: int
    bans: tuple[tree.Ban, ...] = ()


def compile_parts(constraint: tree.Constraint, prompt: str) -> list[Part]:
    """Never empty: even with no constraint, the text must be whole characters."""
    return list(_parts(constraint, prompt, "constraints.")) or [Part("constraints", constraint, *_anything())]


def _parts(constraint: tree.Constraint, prompt: str, prefix: str) -> Iterator[Part]:
    named = list(tree.named(constraint, prefix))
    chained = {clause for _, node in named if isinstance(node, tree.Ordered) for clause in node.clauses}
    ban_lists: dict[Any, list[tree.Ban]] = defaultdict(list)
    sources: dict[Any, str] = {}  # equal parts are compiled once
    for path, node in named:
        if isinstance(node, tree.Ban):
            ban_lists[options_of(node)].append(node)
        elif not (isinstance(node, tree.Clause) and node in chained and node.count == tree.Range(1)):
            sources.setdefault(node, path)
    sources |= {tuple(bans): f"{prefix}exclude" for bans in ban_lists.values()}
    work = 0
    for source, path in sources.items():
        try:
            dfa, start = _started(source, prompt, path)
            check_size(work := work + dfa.work)
        except TooComplex as error:
            raise TooComplex(error.message, error.param or path) from None
        yield (
            Part(path, source[0], dfa, start, source)
            if isinstance(source, tuple)
            else Part(path, source, dfa, start)
        )


def _started(source: Any, prompt: str, path: str) -> Started:
    match source:
        case tuple():
            bans: BanList = _built(ban_list, source)
            return bans.dfa, bans.start_after(prompt)
        case tree.Clause() | tree.Ordered():
            dfa, starts = _built(clause_dfa if isinstance(source, tree.Clause) else ordered_dfa, source)
            return dfa, int(starts[context_after(prompt)])
        case tree.AnyOf():
            options = (_whole(option, prompt, f"{path}[{i}].") for i, option in enumerate(source.options))
            dfa, start = reduce(lambda a, b: combined(a, b, both=False), options)
        case tree.Not():
            dfa, start = negated(_whole(source.inner, prompt, f"{path}."))
        case _:
            return _built(_shape, source)
    return closed_before_filler(dfa), start


def _whole(constraint: tree.Constraint, prompt: str, prefix: str) -> Started:
    parts = [(part.dfa, part.start) for part in _parts(constraint, prompt, prefix)] or [_anything()]
    return reduce(lambda a, b: combined(a, b, both=True), parts)


def _shape(node: tree.Length | tree.EndsWith | tree.Regex) -> Started:
    if isinstance(node, tree.Length):
        dfa, start = _COUNTERS[node.unit](node.range)
    else:
        dfa, start = suffix_dfa(node.text) if isinstance(node, tree.EndsWith) else regex_dfa(node.pattern)
    return closed_before_filler(dfa), start


def _anything() -> Started:
    return _built(_shape, tree.Length("characters", tree.Range()))


def _bytes(built: BanList | tuple[Dfa, Any]) -> int:
    dfa, extra = (built.dfa, built.scanner.nbytes) if isinstance(built, BanList) else (built[0], 0)
    return dfa.table.nbytes + 3 * dfa.alphabet.starts.nbytes + extra + 4096


@bounded(20, size=_bytes)
def _built(build: Callable[[Any], Any], source: Any) -> Any:
    return build(source)
