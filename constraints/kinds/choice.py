"""`choice`: the completion is one of a list of options."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ...errors import InvalidRequest
from ...utils.fields import check_text
from ...utils.schemas import PHRASE, array
from .. import limits
from ..checker import Completion
from ..literals import TemplateText, ample_tokens, spaced
from ..parse import Scope, parse
from ..tree import Constraint, Hints, JsonField, Started

_LONGEST_TOLD = 600  # characters; a longer list would crowd out the request


def choice(*options: str | Sequence[str]) -> Constraint:
    """The completion is exactly one option, after a space if the prompt needs one. One list will do too."""
    listed = len(options) == 1 and isinstance(options[0], list | tuple)
    return parse({"choice": list(options[0] if listed else options)})


@dataclass(frozen=True)
class Choice(Constraint):
    listed: tuple[str, ...]

    json_field = JsonField(
        "choice", array(PHRASE, minItems=1), "The completion is exactly one of these.", list[Any]
    )

    @classmethod
    def read(cls, value: list[object], path: str, scope: Scope) -> list[Constraint]:
        if not value:
            raise InvalidRequest("needs at least one option", path)
        limits.check(len(value), limits.OPTIONS, "options", path)
        found: dict[str, str] = {}
        for i, item in enumerate(value):
            if not (option := check_text(item, f"{path}[{i}]")):
                raise InvalidRequest("is empty", f"{path}[{i}]")
            if (first := found.setdefault(option.removeprefix(" "), option)) != option:
                raise InvalidRequest(f"differs from {first!r} only by a leading space", f"{path}[{i}]")
        limits.check(sum(map(len, found)), limits.LIST_CHARACTERS, "characters in all options", path)
        return [cls(tuple(found.values()))]

    def options(self, prompt: str) -> dict[str, str]:
        return dict(zip(self.listed, spaced(prompt, self.listed), strict=True))

    def completions(self, prompt: str) -> list[str]:
        """With no prompt the space is optional, since a text is often checked without its own."""
        unknown = not prompt and not isinstance(prompt, TemplateText)
        return spaced(prompt, self.listed) + (spaced("a", self.listed) if unknown else [])

    def check(self, completion: Completion, path: str) -> str | None:
        text, prompt = completion.text, completion.prompt
        near = tuple(self._set & {text, text.removeprefix(" ")})
        if text in Choice(near).completions(prompt):
            return None
        return "is not one of the options" if not near else f"should be {spaced(prompt, near)[0]!r} here"

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.dfa import built
        from ..automata.lists import list_dfa

        return built(list_dfa, tuple(self.completions(prompt)))

    def hints(self) -> Hints:
        return Hints(prose=False, format=True, tokens=self._tokens)

    def describe(self) -> str | None:
        said = ", ".join(f'"{option.strip()}"' for option in self.listed)
        return f"be exactly one of these: {said}" if len(said) <= _LONGEST_TOLD else None

    @cached_property
    def _set(self) -> frozenset[str]:
        return frozenset(self.listed)

    @cached_property
    def _tokens(self) -> int:
        return max(map(ample_tokens, self.listed))
