"""Judges finished text. Each kind checks itself, with none of the automata's code."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ..utils.fields import check_text
from .parse import parse
from .tree import Constraint, named


@dataclass(frozen=True)
class Match:
    """One occurrence of a clause. `start` and `end` count code points of the completion."""

    path: str
    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Violation:
    path: str
    message: str


@dataclass(frozen=True)
class Report:
    satisfied: bool
    matches: list[Match]
    violations: list[Violation]


def check(text: str, constraints: Constraint | Mapping[str, object] | None, prompt: str = "") -> Report:
    """Whether `text`, as a completion of `prompt`, meets the constraint."""
    completion = Completion(check_text(prompt, "prompt"), check_text(text, "text"))
    violations = completion.violations(parse(constraints))
    return Report(not violations, sorted(completion.matches, key=lambda match: match.start), violations)


class Completion:
    """The text under judgement. A kind's `check` may add to `matches`."""

    def __init__(self, prompt: str, text: str, around: "Completion | None" = None) -> None:
        """It may be a piece of the text `around` it."""
        self.prompt, self.text, self._around = prompt, text, around
        self.work = 0  # spent on its pieces, at any depth
        self.matches: list[Match] = []
        self.folded: dict[bool, tuple[str, list[int]]] = {}  # made once, for thousands of bans

    def violations(self, constraint: Constraint, prefix: str = "") -> list[Violation]:
        faults = ((path, part.check(self, path)) for path, part in named(constraint, prefix))
        return [Violation(path, fault) for path, fault in faults if fault]

    @property
    def outermost(self) -> "Completion":
        return self._around.outermost if self._around else self

    @cached_property
    def positions(self) -> list[int]:
        """For each character, one more than the number of words that end before its run."""
        positions, position, in_word = [], 1, False
        for char in self.text:
            if char.isspace():
                position, in_word = position + in_word, False
            in_word = in_word or is_word(char)
            positions.append(position)
        return positions


def in_category(char: str, categories: str) -> bool:
    return bool(char) and unicodedata.category(char)[0] in categories


def is_word(run: str) -> bool:
    return any(in_category(char, "LN") for char in run)
