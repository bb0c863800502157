"""`words`, `sentences` and `characters`: how long the completion is."""

from dataclasses import dataclass

from ...utils.schemas import ref
from ..checker import Completion, is_word
from ..parse import Scope, parse, read_range
from ..tree import Constraint, Hints, JsonField, Range, Started

ABBREVIATIONS = ("Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "vs.", "e.g.", "i.e.")  # they end no sentence
CLOSERS = "\"'”’»)]}"  # may follow a sentence's last stop
_STOPS = {".", "?", "!"}
_CLOSERS = set(CLOSERS)
_STEMS = {short[:end] for short in ABBREVIATIONS for end in range(1, len(short) + 1)}
WordState = tuple[int, bool, bool]  # words begun, inside one, the last one allowed is over
# Sentences before this one, it holds a word, it could end here, the last character was a letter or
# digit, the abbreviations that may be under way. The empty text has a state of its own, a string.
SentenceState = tuple[int, bool, bool, bool, tuple[str, ...]]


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
        return Hints(fewest_words=self.range.min)

    def compile(self) -> Started:
        from ..automata.alphabet import LETTER, SPACE, Symbol
        from ..automata.dfa import build_dfa

        def step(state: WordState, symbol: Symbol) -> WordState | None:
            count, inside, _ = state
            begun = self._counted(count + (symbol.kind >= LETTER and not inside))
            if begun is None:
                return None
            inside = symbol.kind != SPACE and (inside or symbol.kind >= LETTER)
            return begun, inside, begun == self.range.max and (not inside or symbol.char in _STOPS)

        start = (0, False, self.range.max == 0)
        return build_dfa(start, step, lambda state: state[0] in self.range, _STOPS, lambda state: state[2])


class Sentences(Length):
    json_field = JsonField("sentences", ref("Range"))

    def check(self, completion: Completion, path: str) -> str | None:
        count, has_word, closed = 0, False, False
        for run in completion.text.split():
            core = run.rstrip(CLOSERS)
            stems = (core.removesuffix(short) for short in ABBREVIATIONS if core.endswith(short))
            abbreviated = any(not is_word(stem[-1:]) for stem in stems)
            has_word = has_word or is_word(run)
            closed = has_word and core.endswith((".", "?", "!")) and not abbreviated
            if closed:
                count, has_word = count + 1, False
        if completion.text and (not closed or completion.text[-1].isspace()):
            return "the text does not end at a sentence's end"
        return self._fault(count)

    def hints(self) -> Hints:
        return Hints(fewest_words=self.range.min)

    def compile(self) -> Started:
        from ..automata.alphabet import LETTER, SPACE, Symbol
        from ..automata.dfa import build_dfa

        def step(state: SentenceState | str, symbol: Symbol) -> SentenceState | None:
            count, has_word, ending, in_word, stems = (
                (0, False, False, False, ()) if isinstance(state, str) else state
            )
            if symbol.kind == SPACE:
                counted = self._counted(count + ending)
                return None if counted is None else (counted, has_word and not ending, False, False, ())
            grown = (stem + symbol.char for stem in (stems if in_word else (*stems, "")) if symbol.char)
            stems = tuple(stem for stem in grown if stem in _STEMS)
            if symbol.char in _STOPS:
                ending = has_word and not any(stem in ABBREVIATIONS for stem in stems)
            elif symbol.char not in _CLOSERS:
                ending = False
            return count, has_word or symbol.kind >= LETTER, ending, symbol.kind >= LETTER, stems

        def accept(state: SentenceState | str) -> bool:
            return 0 in self.range if isinstance(state, str) else state[2] and state[0] + 1 in self.range

        def closing(state: SentenceState | str) -> bool:
            return not isinstance(state, str) and state[0] + 1 == self.range.max

        return build_dfa("empty", step, accept, {*_STOPS, *CLOSERS, *"".join(ABBREVIATIONS)}, closing)
