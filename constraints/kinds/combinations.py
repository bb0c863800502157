"""`any_of` and `not`, which Python writes as `|` and `~`."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

from ...errors import InvalidRequest
from ...utils.schemas import array, ref
from .. import limits
from ..checker import Completion
from ..parse import Scope
from ..tree import Constraint, JsonField, Started, conjuncts


@dataclass(frozen=True)
class AnyOf(Constraint):
    options: tuple[Constraint, ...]

    json_field = JsonField("any_of", array(ref("Constraints"), minItems=1), annotation=list[Any])

    @classmethod
    def of(cls, *sides: Constraint) -> Constraint:
        return cls(tuple(o for side in sides for o in (side.options if isinstance(side, cls) else (side,))))

    @classmethod
    def read(cls, value: list[object], path: str, scope: Scope) -> list[Constraint]:
        if not value:
            raise InvalidRequest("needs at least one constraint", path)
        limits.check(len(value), limits.CLAUSES, "clauses", path)
        return [cls(tuple(scope.nested(option, f"{path}[{i}]") for i, option in enumerate(value)))]

    def check(self, completion: Completion, path: str) -> str | None:
        broken = [completion.violations(option, f"{path}[{i}].") for i, option in enumerate(self.options)]
        return "none of the options holds" if all(broken) else None

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.compile import compile_whole
        from ..automata.dfa import closed_before_filler, combined

        options = (compile_whole(option, prompt, f"{path}[{i}].") for i, option in enumerate(self.options))
        return closed_before_filler(reduce(lambda a, b: combined(a, b, both=False), options))

    def children(self) -> tuple[Constraint, ...]:
        return self.options

    def describe(self) -> str | None:
        options = [" and ".join(filter(None, (p.describe() for p in conjuncts(o)))) for o in self.options]
        return "either " + ", or ".join(options) if all(options) else None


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

        return closed_before_filler(negated(compile_whole(self.inner, prompt, f"{path}.")))

    def children(self) -> tuple[Constraint, ...]:
        return (self.inner,)

    def __invert__(self) -> Constraint:
        return self.inner
