"""Judges finished text. It shares the tree and the spellings with the automata, and none of their code."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import re2

from ..utils.fields import check_text
from . import tree
from .parse import parse
from .regex_syntax import Anchor, Chars, Choice, Node, Repeat, Series, parse_regex
from .spellings import APOSTROPHES, UNSPACED, fold, ignores_case, spellings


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


def check(text: str, constraints: tree.Constraint | Mapping[str, Any] | None, prompt: str = "") -> Report:
    """Whether `text`, as a completion of `prompt`, meets the constraint."""
    matches, violations = _Text(check_text(prompt, "prompt"), check_text(text, "text")).judge(
        parse(constraints)
    )
    return Report(not violations, sorted(matches, key=lambda match: match.start), violations)


class _Text:
    def __init__(self, prompt: str, text: str) -> None:
        self.prompt, self.text = prompt, text
        self._folded: dict[bool, tuple[str, list[int]]] = {}

    def judge(self, constraint: tree.Constraint, prefix: str = "") -> tuple[list[Match], list[Violation]]:
        matches: list[Match] = []
        violations: list[Violation] = []
        for path, part in tree.named(constraint, prefix):
            if isinstance(part, tree.Clause):
                longest = dict(sorted(self._occurrences(part)))
                matches += [Match(path, self.text[start:end], start, end) for start, end in longest.items()]
                fault = None
                if len(longest) not in part.count:
                    where = f" at word {part.position}" if part.position else ""
                    fault = f"{part.texts[0]!r} appears {len(longest)} times{where}; wanted {part.count}"
            elif isinstance(part, tree.AnyOf):
                results = [self.judge(option, f"{path}[{i}].") for i, option in enumerate(part.options)]
                matches += [match for found, _ in results for match in found]
                fault = "none of the options holds" if all(broken for _, broken in results) else None
            else:
                fault = self._fault(part)
            if fault:
                violations.append(Violation(path, fault))
        return matches, violations

    def _fault(self, part: tree.Constraint) -> str | None:
        match part:
            case tree.Ban():
                found = next(self._banned(part), None)
                return None if found is None else f"{found!r} is banned"
            case tree.Ordered():
                return None if self._in_order(part) else "the clauses do not appear in order"
            case tree.Length(unit="sentences"):
                count, closed = _sentences(self.text)
                if not closed:
                    return "the text does not end at a sentence's end"
                return None if count in part.range else f"has {count} sentences; wanted {part.range}"
            case tree.Length():
                count = len(self.text) if part.unit == "characters" else sum(map(_is_word, self.text.split()))
                return None if count in part.range else f"has {count} {part.unit}; wanted {part.range}"
            case tree.EndsWith():
                return None if self.text.endswith(part.text) else f"does not end with {part.text!r}"
            case tree.Regex():
                pattern = _for_re2(parse_regex(part.pattern))
                return None if re2.fullmatch(pattern, self.text) else "does not match the regex"
            case tree.Not():
                return None if self.judge(part.inner)[1] else "the negated constraint holds"
        raise TypeError(part)

    def _in_order(self, ordered: tree.Ordered) -> bool:
        at = 0
        for clause in ordered.clauses:
            ends = [end for start, end in self._occurrences(clause) if start >= at]
            if not ends:
                return False
            at = min(ends)
        return True

    def _occurrences(self, clause: tree.Clause) -> Iterator[tuple[int, int]]:
        whole, offset = self.prompt + self.text, len(self.prompt)
        compared = "".join(fold(char, False, ignores_case(clause)) for char in self.text)
        for form in spellings(clause):
            left, right = _needs_boundaries(form) if clause.whole_word else (False, False)
            for start in _find_all(compared, form):
                end = start + len(form)
                if left and _joined_on_left(whole, offset + start):
                    continue
                if right and _joined_on_right(self.text[end : end + 4]):
                    continue
                if not clause.position or self._positions[start] in clause.position:
                    yield start, end

    def _banned(self, ban: tree.Ban) -> Iterator[str]:
        compared, source = self._for_bans(ignores_case(ban))
        offset = len(self.prompt)
        for form in spellings(ban):
            for start in _find_all(compared, form):
                end = start + len(form)
                left, right = _needs_boundaries(form) if ban.whole_word else (False, False)
                if source[end - 1] < offset:
                    continue
                if left and _touches_ban(_last_base(compared, start)):
                    continue
                if right and _touches_ban(compared[end : end + 1]):
                    continue
                at = source[start] - offset
                if not ban.position or (at >= 0 and self._positions[at] in ban.position):
                    yield (self.prompt + self.text)[source[start] : source[end - 1] + 1]

    def _for_bans(self, any_case: bool) -> tuple[str, list[int]]:
        """Prompt and text as bans read them, and where each character came from."""
        if any_case not in self._folded:
            chars: list[str] = []
            source: list[int] = []
            for at, original in enumerate(self.prompt + self.text):
                for char in fold(original, True, any_case):
                    if not (char == " " and chars[-1:] == [" "]):
                        chars.append(char)
                        source.append(at)
            self._folded[any_case] = "".join(chars), source
        return self._folded[any_case]

    @cached_property
    def _positions(self) -> list[int]:
        """For each character, one more than the number of words that end before its run."""
        positions, position, in_word = [], 1, False
        for char in self.text:
            if char.isspace():
                position, in_word = position + in_word, False
            in_word = in_word or _is_word(char)
            positions.append(position)
        return positions


def _find_all(text: str, form: str) -> Iterator[int]:
    at = -1
    while (at := text.find(form, at + 1)) >= 0:
        yield at


def _is(char: str, categories: str) -> bool:
    return bool(char) and unicodedata.category(char)[0] in categories


def _is_word(run: str) -> bool:
    return any(_is(char, "LN") for char in run)


def _touches_ban(char: str) -> bool:
    return _is(char, "LNM") and not UNSPACED.match(char)


def _last_base(text: str, end: int) -> str:
    while end and _is(text[end - 1], "M"):
        end -= 1
    return text[end - 1] if end else ""


def _needs_boundaries(form: str) -> tuple[bool, bool]:
    return _touches_ban(form[0]), _touches_ban(_last_base(form, len(form)))


def _joined_on_left(text: str, start: int) -> bool:
    second, first = text[max(start - 2, 0) : start].rjust(2)
    return _is(first, "LNM") or (first in APOSTROPHES and _is(second, "LNM") and _is(text[start], "L"))


def _joined_on_right(rest: str) -> bool:
    rest = rest.ljust(4)
    if rest[0] in APOSTROPHES and rest[1] in "sS":
        rest = rest[2:]
    return _is(rest[0], "LNM") or (rest[0] in APOSTROPHES and _is(rest[1], "L"))


def _sentences(text: str) -> tuple[int, bool]:
    """How many there are, and whether the text stops where one does."""
    count, has_word, closed = 0, False, False
    for run in text.split():
        core = run.rstrip(tree.CLOSERS)
        stems = (core.removesuffix(short) for short in tree.ABBREVIATIONS if core.endswith(short))
        abbreviated = any(not _is_word(stem[-1:]) for stem in stems)
        has_word = has_word or _is_word(run)
        closed = has_word and core.endswith((".", "?", "!")) and not abbreviated
        if closed:
            count, has_word = count + 1, False
    return count, not text or (closed and not text[-1].isspace())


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
