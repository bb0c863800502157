"""`any_of` and `not`, which Python writes as `|` and `~`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from ...errors import InvalidRequest
from ...utils.schemas import array, ref
from .. import limits
from ..checker import Completion
from ..parse import Scope
from ..tree import All, Constraint, Hints, JsonField, Named, Started, conjuncts, described

_FEW_SUBSETS = 100  # of keywords; with more, the lookahead would be approximate


@dataclass(frozen=True)
class AnyOf(Constraint):
    branches: tuple[Constraint, ...]
    commits: bool = False  # it is compiled so that a text keeps to the branches whose keywords it has

    json_field = JsonField("any_of", array(ref("Constraints"), minItems=1), annotation=list[Any])

    @classmethod
    def of(cls, *sides: Constraint) -> Constraint:
        return cls(tuple(o for side in sides for o in (side.branches if isinstance(side, cls) else (side,))))

    @classmethod
    def read(cls, value: list[object], path: str, scope: Scope) -> list[Constraint]:
        if not value:
            raise InvalidRequest("needs at least one constraint", path)
        limits.check(len(value), limits.CLAUSES, "clauses", path)
        return [cls(tuple(scope.nested(option, f"{path}[{i}]") for i, option in enumerate(value)))]

    def check(self, completion: Completion, path: str) -> str | None:
        broken = [completion.violations(option, f"{path}[{i}].") for i, option in enumerate(self.branches)]
        return "none of the options holds" if all(broken) else None

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.compile import compile_inner, compile_whole
        from ..automata.dfa import built, closed_before_filler, combined
        from ..automata.subsets import leading_union

        if self.commits:
            each = (compile_inner(option, prompt, f"{path}[{i}].") for i, option in enumerate(self.branches))
            parts = (tuple(((p.dfa, p.start), p.source.role == "keyword") for p in own) for own in each)
            return built(leading_union, tuple(parts))
        options = (compile_whole(option, prompt, f"{path}[{i}].") for i, option in enumerate(self.branches))
        return closed_before_filler(reduce(lambda a, b: combined(a, b, both=False), options))

    def children(self) -> tuple[Constraint, ...]:
        return self.branches

    def with_children(self, children: Iterable[Constraint]) -> Constraint:
        return replace(self, branches=tuple(children))

    def narrowed(self) -> Constraint:
        """The exact automaton remembers which keywords of every branch have been written."""
        keywords = (sum(part.role == "keyword" for part in conjuncts(option)) for option in self.branches)
        return replace(self, commits=math.prod(max(2**count - 1, 1) for count in keywords) > _FEW_SUBSETS)

    def hints(self) -> Hints:
        hints = [[part.hints() for part in conjuncts(option)] for option in self.branches]
        return Hints(
            format=all(own and all(each.format for each in own) for own in hints),
            json=all(any(each.json for each in own) for own in hints),
        )

    def describe(self) -> str | None:
        options = list(map(described, self.branches))
        return "either " + ", or ".join(options) if all(options) else None

    def options(self, prompt: str) -> dict[str, str]:
        """Where each branch is a list and no more, they make one list."""
        lists = [own[0].options(prompt) if len(own) == 1 else {} for own in map(conjuncts, self.branches)]
        named = {text: name for listed in lists for name, text in listed.items()} if all(lists) else {}
        return {name: text for text, name in named.items()}

    def results(self, text: str, prompt: str) -> dict[str, Any]:
        """Those of the first branch that holds."""
        holding = (option for option in self.branches if not Completion(prompt, text).violations(option))
        return {
            k: v for part in conjuncts(next(holding, All())) for k, v in part.results(text, prompt).items()
        }


@dataclass(frozen=True)
class Not(Constraint):
    inner: Constraint

    json_field = JsonField("not", ref("Constraints"))

    @classmethod
    def read(cls, value: object, path: str, scope: Scope) -> list[Constraint]:
        return [cls(scope.nested(value, path))]

    def check(self, completion: Completion, path: str) -> str | None:
        kept = len(completion.matches)
        broken = completion.violations(self.inner)
        del completion.matches[kept:]
        return None if broken else "the negated constraint holds"

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.compile import compile_whole
        from ..automata.dfa import closed_before_filler, negated

        return closed_before_filler(negated(compile_whole(self.inner, prompt, f"{path}."), path))

    @classmethod
    def merge(cls, parts: Named) -> Named:
        """None of several is each one's negation, and those automata need not be multiplied."""
        split: Named = []
        for path, part in parts:
            inner = conjuncts(part.inner) if isinstance(part, cls) else ()
            if len(inner) == 1 and isinstance(inner[0], AnyOf):
                split += [(path, cls(option)) for option in inner[0].branches]
            else:
                split.append((path, part))
        return split

    def children(self) -> tuple[Constraint, ...]:
        return (self.inner,)

    def __invert__(self) -> Constraint:
        return self.inner
