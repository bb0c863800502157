"""`regex`: a pattern for the whole completion."""

from dataclasses import dataclass

import re2

from ...utils.fields import check_text
from ...utils.schemas import TEXT
from ..checker import Completion
from ..parse import Scope, parse
from ..regex_syntax import Anchor, Chars, Choice, Node, Repeat, Series, parse_regex
from ..tree import Constraint, Hints, JsonField, Started


def regex(pattern: str) -> Constraint:
    """The whole completion, with its leading space, matches. Python's syntax, ASCII classes."""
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
        pattern = _for_re2(parse_regex(self.pattern))
        return None if re2.fullmatch(pattern, completion.text) else "does not match the regex"

    def hints(self) -> Hints:
        return Hints(prose=False)

    def compile(self) -> Started:
        from ..automata.regexes import regex_dfa

        return regex_dfa(self.pattern)


_ANCHORS = {
    "start": r"\A",
    "end": r"\z",
    "line_start": "(?m:^)",
    "line_end": "(?m:$)",
    "boundary": r"\b",
    "inside": r"\B",
}


def _for_re2(node: Node) -> str:
    """RE2 matches in linear time, where `re` may backtrack for ever."""
    match node:
        case Chars(spans):
            members = "".join(f"\\x{{{low:x}}}-\\x{{{high - 1:x}}}" for low, high in spans)
            return f"[{members}]" if spans else r"[^\x00-\x{10ffff}]"
        case Anchor(name):
            return _ANCHORS[name]
        case Series(items):
            return "".join(map(_for_re2, items))
        case Choice(items):
            return f"(?:{'|'.join(map(_for_re2, items))})"
        case Repeat(item, low, high):
            return f"(?:{_for_re2(item)}){{{low},{'' if high is None else high}}}"
