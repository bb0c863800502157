"""`regex`: a pattern for the whole completion."""

from dataclasses import dataclass
from functools import cached_property

from ...utils.fields import check_text
from ...utils.schemas import TEXT
from ..checker import Completion
from ..parse import Scope, parse
from ..regex_matching import fullmatch
from ..regex_syntax import Node, parse_regex
from ..tree import Constraint, Hints, JsonField, Started


def regex(pattern: str) -> Constraint:
    r"""The whole completion, with its leading space, matches. Python's syntax; \w is ASCII, \p{L} is not."""
    return parse({"regex": pattern})


@dataclass(frozen=True)
class Regex(Constraint):
    pattern: str

    json_field = JsonField("regex", TEXT, "The whole completion, with its leading space, matches.")

    @classmethod
    def read(cls, value: object, path: str, scope: Scope) -> list[Constraint]:
        parse_regex(pattern := check_text(value, path), path)
        return [cls(pattern)]

    def check(self, completion: Completion, path: str) -> str | None:
        return None if fullmatch(self._tree, completion.text) else "does not match the regex"

    @cached_property
    def _tree(self) -> Node:
        return parse_regex(self.pattern)

    def hints(self) -> Hints:
        return Hints(prose=False)

    def compile(self) -> Started:
        from ..automata.regexes import regex_dfa

        return regex_dfa(self.pattern)
