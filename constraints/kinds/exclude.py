"""`exclude`: words and phrases that must not appear."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from ...errors import InvalidRequest
from .. import limits
from ..checker import Completion
from ..parse import Scope, parse
from ..spellings import HYPHENS, ban_pieces, fold, ignores_case, spellings
from ..tree import Constraint, Named, Started
from . import keywords
from .keywords import Case, Entry, Keyword, find_all, last_base, needs_boundaries, touches_ban

_GAP = re.compile(f"[{HYPHENS} ]+")
_NO_COUNT = 'a ban has no count; to cap a word, include it with a count such as {"min": 0, "max": 2}'


def exclude(*entries: Entry, inflect: bool = False, case: Case = "auto") -> Constraint:
    """No entry appears."""
    return parse({"exclude": list(entries), "inflect": inflect, "case": case})


@dataclass(frozen=True)
class Ban(Keyword):
    role = "ban"
    json_field = keywords.entries_field("exclude", "No entry appears.", limits.BANS, "bans")
    json_options = keywords.OPTIONS

    @classmethod
    def read(cls, value: list[object], path: str, scope: Scope) -> Iterator[Constraint]:
        for i, entry in enumerate(value):
            options, count = keywords.read_entry(entry, f"{path}[{i}]", scope)
            if count is not None:
                raise InvalidRequest(_NO_COUNT, f"{path}[{i}].count")
            yield cls(**options)

    def check(self, completion: Completion, path: str) -> str | None:
        if not self.inflect and all(text.isascii() and text.isalnum() for text in self.texts):
            lowered = _folded(completion, True)[0]  # a quick way past most of a long list
            if not any(text.lower() in lowered for text in self.texts):
                return None
        compared, source = _folded(completion, ignores_case(self))
        offset = len(completion.prompt)
        for form in spellings(self):
            for start, end in _spans(compared, form):
                left, right = needs_boundaries(form) if self.whole_word else (False, False)
                if source[end - 1] < offset:
                    continue
                if left and touches_ban(last_base(compared, start)):
                    continue
                if right and touches_ban(compared[end : end + 1]):
                    continue
                at = source[start] - offset
                if not self.position or (at >= 0 and completion.positions[at] in self.position):
                    found = (completion.prompt + completion.text)[source[start] : source[end - 1] + 1]
                    return f"{found!r} is banned"

    @classmethod
    def merge(cls, parts: Named) -> Named:
        """Bans that agree in their options share an automaton, which comes after the other parts."""
        lists: dict[object, list[Ban]] = defaultdict(list)
        for _, part in parts:
            if isinstance(part, cls):
                lists[ignores_case(part), part.whole_word, part.position].append(part)
        others = [(path, part) for path, part in parts if not isinstance(part, cls)]
        return others + [(cls.json_field.name, Bans(tuple(bans))) for bans in lists.values()]


@dataclass(frozen=True)
class Bans(Constraint):
    bans: tuple[Ban, ...]

    role, json_field = Ban.role, Ban.json_field

    def check(self, completion: Completion, path: str) -> str | None:
        return next(filter(None, (ban.check(completion, path) for ban in self.bans)), None)

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.bans import started

        return started(self.bans, prompt)


def _spans(text: str, form: str) -> Iterator[tuple[int, int]]:
    """Where a ban's spelling stands in folded text."""
    first, *others = ban_pieces(form)
    for start in find_all(text, first):
        end = start + len(first)
        for piece in others:
            gap = _GAP.match(text, end)
            if not gap or not text.startswith(piece, gap.end()):
                break
            end = gap.end() + len(piece)
        else:
            yield start, end


def _folded(completion: Completion, any_case: bool) -> tuple[str, list[int]]:
    """Prompt and text as bans read them, and where each character came from."""
    if any_case not in completion.folded:
        chars: list[str] = []
        source: list[int] = []
        for at, original in enumerate(completion.prompt + completion.text):
            for char in fold(original, True, any_case):
                if not (char == " " and chars[-1:] == [" "]):
                    chars.append(char)
                    source.append(at)
        completion.folded[any_case] = "".join(chars), source
    return completion.folded[any_case]
