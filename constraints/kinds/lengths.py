"""`words`, `sentences` and `characters`: how long the completion is."""

import re
from dataclasses import dataclass, replace

from ...utils.schemas import ref
from ..checker import Completion, in_category, is_word
from ..parse import Scope, parse, read_range
from ..punctuation import ABBREVIATIONS, CLOSERS, LINE_BREAKS, STOPS, WEEKDAYS
from ..spellings import APOSTROPHES
from ..tree import All, Constraint, Hints, JsonField, Longest, Range, Started

WordState = tuple[int, bool, bool]  # words begun, inside one, the last one allowed is over


def words(min: int | None = None, max: int | None = None) -> Constraint:
    return parse({"words": {"min": min, "max": max}})


def sentences(min: int | None = None, max: int | None = None) -> Constraint:
    """The completion also ends at a sentence's end."""
    return parse({"sentences": {"min": min, "max": max}})


def characters(min: int | None = None, max: int | None = None) -> Constraint:
    """Counts code points, the leading space among them."""
    return parse({"characters": {"min": min, "max": max}})


@dataclass(frozen=True)
class Length(Constraint):
    range: Range

    @classmethod
    def read(cls, value: object, path: str, scope: Scope) -> list[Constraint]:
        return [cls(read_range(value, path, 0))]

    def hints(self) -> Hints:
        return Hints(length=self.range)

    def within(self, longest: Longest) -> Constraint:
        most = longest.characters if isinstance(self, Characters) else longest.words  # a sentence holds one
        if self.range.max is None or self.range.max < most:
            return self
        return (
            replace(self, range=Range(self.range.min))
            if self.range.min or isinstance(self, Sentences)
            else All()
        )

    def describe(self) -> str | None:
        low, high, unit = self.range.min, self.range.max, self.json_field.name
        if high is None:
            return f"be at least {low} {unit} long" if low > 1 else None
        if high == 1:
            return f"be one {unit.removesuffix('s')}"
        return f"be {self.range} {unit} long" if low > 1 else f"be at most {high} {unit} long"

    def _fault(self, count: int) -> str | None:
        return None if count in self.range else f"has {count} {self.json_field.name}; wanted {self.range}"

    def _counted(self, count: int) -> int | None:
        """The count as far as it matters, or None once it is too high."""
        if self.range.max is None:
            return min(count, self.range.min)
        return count if count <= self.range.max else None


class Characters(Length):
    json_field = JsonField("characters", ref("Range"))

    def check(self, completion: Completion, path: str) -> str | None:
        return self._fault(len(completion.text))

    def compile(self) -> Started:
        from ..automata.dfa import build_dfa

        return build_dfa(0, lambda count, _: self._counted(count + 1), self.range.__contains__)


class Words(Length):
    json_field = JsonField("words", ref("Range"))

    def check(self, completion: Completion, path: str) -> str | None:
        return self._fault(sum(map(is_word, completion.text.split())))

    def hints(self) -> Hints:
        return Hints(fewest_words=self.range.min, length=self.range)

    def compile(self) -> Started:
        from ..automata.alphabet import LETTER, SPACE, Symbol
        from ..automata.dfa import build_dfa

        def step(state: WordState, symbol: Symbol) -> WordState | None:
            count, inside, _ = state
            begun = self._counted(count + (symbol.kind >= LETTER and not inside))
            if begun is None:
                return None
            inside = symbol.kind != SPACE and (inside or symbol.kind >= LETTER)
            return begun, inside, begun == self.range.max and (not inside or symbol.char in STOPS)

        start = (0, False, self.range.max == 0)
        return build_dfa(start, step, lambda state: state[0] in self.range, STOPS, lambda state: state[2])


class Sentences(Length):
    json_field = JsonField("sentences", ref("Range"))

    def check(self, completion: Completion, path: str) -> str | None:
        count, has_word, closed = 0, False, False
        runs = re.findall(r"(\S+)(\s*)", completion.text)
        for at, (run, space) in enumerate(runs, 1):
            core = run.rstrip(CLOSERS)
            stems = (core.removesuffix(short) for short in ABBREVIATIONS if core.endswith(short))
            abbreviated = any(not is_word(stem[-1:]) for stem in stems)
            has_word = has_word or is_word(run)
            closed = has_word and core.endswith(STOPS) and not abbreviated
            if closed and at < len(runs) and _ends_in_initialism(run):
                closed = any(char in LINE_BREAKS for char in space) or _starts_after_time(run, runs[at][0])
            if closed:
                count, has_word = count + 1, False
        if completion.text and (not closed or completion.text[-1].isspace()):
            return "the text does not end at a sentence's end"
        return self._fault(count)

    def hints(self) -> Hints:
        return Hints(fewest_words=self.range.min, length=self.range)

    def compile(self) -> Started:
        from ..automata.sentences import sentences_dfa

        return sentences_dfa(self.range, self._counted)


def _ends_in_initialism(run: str) -> bool:
    """Two letters with a stop after each, the first of which starts a word or is that of "9a.m."."""
    before, pairs = run[:-4], run[-4:]
    if pairs[1::2] != ".." or not all(in_category(letter, "L") for letter in pairs[::2]):
        return False
    joined = in_category(before.rstrip(APOSTROPHES)[-1:], "LNM")
    return not joined or (in_category(before[-1], "N") and pairs[0] in "aApP")


def _starts_after_time(initialism: str, following: str) -> bool:
    is_time = initialism[-4:].lower() in ("a.m.", "p.m.") and not _ends_in_initialism(initialism[:-2])
    return is_time and "A" <= following[0] <= "Z" and not following.startswith(WEEKDAYS)
