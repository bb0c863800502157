"""`starts_with`: the completion's first characters."""

from dataclasses import dataclass

from ...errors import InvalidRequest
from ...utils.fields import check_text
from ...utils.schemas import PHRASE
from .. import limits
from ..checker import Completion
from ..literals import ample_tokens
from ..parse import Scope, parse
from ..tree import Constraint, Hints, JsonField, Started

_REST = 32  # tokens for what follows the opening


def starts_with(text: str) -> Constraint:
    """The completion begins with this text, leading white space apart."""
    return parse({"starts_with": text})


@dataclass(frozen=True)
class StartsWith(Constraint):
    text: str

    json_field = JsonField("starts_with", PHRASE, "The completion begins with this, white space apart.")

    @classmethod
    def read(cls, value: object, path: str, scope: Scope) -> list[Constraint]:
        if not (text := check_text(value, path).lstrip()):
            raise InvalidRequest("is blank", path)
        limits.check(len(text), limits.SUFFIX_CHARACTERS, "characters in starts_with", path)
        return [cls(text)]

    def check(self, completion: Completion, path: str) -> str | None:
        return (
            None if completion.text.lstrip().startswith(self.text) else f"does not start with {self.text!r}"
        )

    def hints(self) -> Hints:
        return Hints(tokens=ample_tokens(self.text) + _REST)

    def describe(self) -> str:
        return f'start with the exact words "{self.text.strip()}"'

    def compile(self) -> Started:
        """The state is how much of the text has been written."""
        from ..automata.alphabet import SPACE, Symbol
        from ..automata.dfa import build_dfa

        def step(matched: int, symbol: Symbol) -> int | None:
            if matched == len(self.text) or (not matched and symbol.kind == SPACE):
                return matched
            return matched + 1 if symbol.char == self.text[matched] else None

        return build_dfa(0, step, len(self.text).__eq__, self.text)
