"""`include` and `ordered`: words and phrases that must appear."""

from collections.abc import Iterator
from dataclasses import dataclass

from .. import limits
from ..checker import Completion, Match, in_category
from ..parse import Scope, parse, read_range
from ..spellings import APOSTROPHES, fold, ignores_case, spellings
from ..tree import Constraint, Hints, JsonField, Named, Range, Started
from .keywords import Case, Entry, Keyword, entries_field, find_all, needs_boundaries, read_entry

_PRESENT = Range(1)  # the usual count


def include(*clauses: Entry, ordered: bool = False, inflect: bool = False, case: Case = "auto") -> Constraint:
    """Every clause appears. A clause is a word or phrase, a list of alternatives, or a dict as in JSON."""
    return parse({"include": list(clauses), "ordered": ordered, "inflect": inflect, "case": case})


@dataclass(frozen=True)
class Clause(Keyword):
    count: Range = _PRESENT

    role = "keyword"
    json_field = entries_field(
        "include", "Every clause appears. A list inside it gives alternatives.", limits.CLAUSES, "clauses"
    )

    @classmethod
    def read(cls, value: list[object], path: str, scope: Scope) -> Iterator[Constraint]:
        for i, entry in enumerate(value):
            options, count = read_entry(entry, f"{path}[{i}]", scope)
            wanted = _PRESENT if count is None else read_range(count, f"{path}[{i}].count", 1)
            yield cls(**options, count=wanted)

    def check(self, completion: Completion, path: str) -> str | None:
        longest = dict(sorted(self.occurrences(completion)))
        completion.matches += [Match(path, completion.text[at:end], at, end) for at, end in longest.items()]
        if len(longest) not in self.count:
            where = f" at word {self.position}" if self.position else ""
            return f"{self.texts[0]!r} appears {len(longest)} times{where}; wanted {self.count}"

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.clauses import clause_dfa, started

        return started(clause_dfa, self, prompt)

    def hints(self) -> Hints:
        whole = map(spellings, [self] if self.whole_word and self.count.min and self.case != "any" else [])
        return Hints(self.texts[0], not self.position, self.count.max is None, whole_words=whole)

    def describe(self) -> str | None:
        if not self.count.min:
            return None
        times = f" {self.count} times" if self.count.min > 1 else ""
        return "use " + " or ".join(f'"{text}"' for text in self.texts[:3]) + times

    def occurrences(self, completion: Completion) -> Iterator[tuple[int, int]]:
        whole, offset = completion.prompt + completion.text, len(completion.prompt)
        compared = "".join(fold(char, False, ignores_case(self)) for char in completion.text)
        for form in spellings(self):
            left, right = needs_boundaries(form) if self.whole_word else (False, False)
            for start in find_all(compared, form):
                end = start + len(form)
                if left and _joined_on_left(whole, offset + start):
                    continue
                if right and _joined_on_right(completion.text[end : end + 4]):
                    continue
                if not self.position or completion.positions[start] in self.position:
                    yield start, end


@dataclass(frozen=True)
class Ordered(Constraint):
    """The order alone. Each clause also stands beside it in the tree, for its count and its matches."""

    clauses: tuple[Clause, ...]

    role = "order"
    json_field = JsonField("ordered", None, "The clauses match in the order given.", bool)

    @classmethod
    def read(cls, value: bool, path: str, scope: Scope) -> list[Constraint]:
        required = tuple(part for part in scope.parts if isinstance(part, Clause) and part.count.min)
        return [cls(required)] if value and len(required) > 1 else []

    def check(self, completion: Completion, path: str) -> str | None:
        at = 0
        for clause in self.clauses:
            ends = [end for start, end in clause.occurrences(completion) if start >= at]
            if not ends:
                return "the clauses do not appear in order"
            at = min(ends)

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.clauses import ordered_dfa, started

        return started(ordered_dfa, self, prompt)

    @classmethod
    def merge(cls, parts: Named) -> Named:
        """A clause that only has to appear needs no automaton beside that of its order."""
        met = {c for _, part in parts if isinstance(part, cls) for c in part.clauses if c.count == _PRESENT}
        return [(path, part) for path, part in parts if not (isinstance(part, Clause) and part in met)]

    def hints(self) -> Hints:
        return Hints(whole_words=(forms for clause in self.clauses for forms in clause.hints().whole_words))

    def describe(self) -> str:
        return "have them in that order"


def _joined_on_left(text: str, start: int) -> bool:
    second, first = text[max(start - 2, 0) : start].rjust(2)
    return in_category(first, "LNM") or (
        first in APOSTROPHES and in_category(second, "LNM") and in_category(text[start], "L")
    )


def _joined_on_right(rest: str) -> bool:
    rest = rest.ljust(4)
    if rest[0] in APOSTROPHES and rest[1] in "sS":
        rest = rest[2:]
    return in_category(rest[0], "LNM") or (rest[0] in APOSTROPHES and in_category(rest[1], "L"))
