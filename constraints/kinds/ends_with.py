"""`ends_with`: the completion's last characters."""

from dataclasses import dataclass

from ...errors import InvalidRequest
from ...utils.fields import check_text
from ...utils.schemas import PHRASE
from .. import limits
from ..checker import Completion
from ..parse import Scope, parse
from ..tree import Constraint, Hints, JsonField, Started


def ends_with(text: str) -> Constraint:
    return parse({"ends_with": text})


@dataclass(frozen=True)
class EndsWith(Constraint):
    text: str

    role = "ending"
    json_field = JsonField("ends_with", PHRASE)

    @classmethod
    def read(cls, value: object, path: str, scope: Scope) -> list[Constraint]:
        if not (text := check_text(value, path)):
            raise InvalidRequest("is empty", path)
        limits.check(len(text), limits.SUFFIX_CHARACTERS, "characters in ends_with", path)
        return [cls(text)]

    def check(self, completion: Completion, path: str) -> str | None:
        return None if completion.text.endswith(self.text) else f"does not end with {self.text!r}"

    def hints(self) -> Hints:
        return Hints(self.text, prose=False)

    def describe(self) -> str:
        return f'end with the exact words "{self.text.strip()}"'

    def compile(self) -> Started:
        """The state is how much of the ending the text ends with (Knuth, Morris and Pratt)."""
        from ..automata.dfa import build_dfa

        moves: list[dict[str, int]] = [{}]
        fallback = 0
        for matched, char in enumerate(self.text):
            fallback = moves[fallback].get(char, 0)
            moves[matched][char] = matched + 1
            moves.append(dict(moves[fallback]))
        done = len(self.text).__eq__
        return build_dfa(0, lambda matched, symbol: moves[matched].get(symbol.char, 0), done, self.text, done)
