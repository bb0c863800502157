"""The whole constraint as one automaton over bytes, whose states are worked out as they are met."""

import codecs
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ...errors import TooComplex
from .. import tree
from ..automata.compile import Part
from ..automata.dfa import combined
from .automaton import TokenAutomaton, lifted, product_of
from .effects import word_targets
from .vocabulary import END_UNIT, Vocabulary

_ROWS_KEPT, _MOVES_KEPT = 128, 2_048
_MERGED_STATES = 100_000


class State(NamedTuple):
    parts: tuple[int, ...]  # each part's state, after the last whole character
    pending: bytes  # the first bytes of the next character


class ByteAutomaton:
    """It reads every character exactly, and has the last word on what is accepted."""

    def __init__(self, parts: list[Part], vocabulary: Vocabulary) -> None:
        self.asked, self.vocabulary = parts, vocabulary
        hints = [part.source.hints() for part in parts]
        self.formats = [index for index, each in enumerate(hints) if each.format]  # these need no token table
        automata = {i: lifted(part, i, vocabulary) for i, part in enumerate(parts) if i not in self.formats}
        self.automata = [automaton for automaton in automata.values() if automaton]
        self.unlifted = [index for index, automaton in automata.items() if not automaton]
        self.product = product_of(self.automata)
        # Characters are measure enough for bans and counts. Other shapes are measured by a token graph.
        shapes = [i for i in self.unlifted if parts[i].source.role == "shape" and not hints[i].length]
        self.large = self.formats + shapes
        # Taken one by one, counts of words and sentences each look possible after one has ruled out
        # the other. Their intersection adds nothing to the meaning, but shows a search the dead ends.
        measured = self.large or (self.product and not self.unlifted)
        self.merged, implied = ([], None) if measured else _intersected(parts)
        self.parts = [*parts, implied] if implied else parts
        self.by_character = self.formats + self.unlifted + [len(parts)] * bool(implied)  # with no token table
        self.start = State(tuple(part.start for part in self.parts), b"")
        self._lookups = [part.dfa.table.item for part in self.parts]
        self._columns: dict[str, list[int]] = {}
        self._moves: dict[tuple[tuple[int, ...], str], tuple[int, ...]] = {}
        self._verdicts: dict[tuple[int, ...], tuple[bool, bool]] = {}
        self._rows: dict[tuple[int, int], np.ndarray] = {}
        self._letters: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def read(self, state: State, data: bytes) -> State | None:
        """None if the constraint is lost."""
        data = state.pending + data
        try:
            text, used = codecs.utf_8_decode(data, "strict", False)
        except UnicodeDecodeError:
            return None
        states = self._moves.get((state.parts, text)) or self._move(state.parts, text)
        return None if 0 in states else State(states, data[used:])

    def after(self, state: State, token: int) -> State | None:
        spelling = self.vocabulary.spellings[token]
        return self.read(state, spelling) if spelling else None

    def accepts(self, state: State | None) -> bool:
        return state is not None and not state.pending and self._verdict(state.parts)[0]

    def accepts_after(self, state: State, tokens: Iterable[int]) -> bool:
        return self.accepts(self.read(state, self.vocabulary.spell(tokens)))

    def closes(self, state: State) -> bool:
        return not state.pending and self._verdict(state.parts)[1]

    def follow(
        self, automata: Sequence[TokenAutomaton], states: Sequence[int], token: int, reached: State
    ) -> tuple[int, ...]:
        """Advances token automata. They only guess at a character split across tokens, so put them right."""
        guesses = [automaton.after(state, token) for automaton, state in zip(automata, states, strict=True)]
        if self.vocabulary.partial[token] and not reached.pending:
            return tuple(a.locate(reached.parts) or guess for a, guess in zip(automata, guesses, strict=True))
        return tuple(guesses)

    def targets(self, index: int, state: State) -> np.ndarray:
        """[V]: where each token leads a part. One that splits a character leaves it as it is."""
        key = index, state.parts[index]
        if key not in self._rows:
            if len(self._rows) == _ROWS_KEPT:
                self._rows.clear()
            if index not in self._letters:
                self._letters[index] = self._letters_for(self.parts[index])
            targets = word_targets(self.parts[index].dfa.table, *self._letters[index], key[1])
            self._rows[key] = np.where(self.vocabulary.partial, key[1], targets)
        return self._rows[key]

    def characters_needed(
        self, index: int, state: State, tokens: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """How far a part is from acceptance after each of `tokens`."""
        return self.parts[index].dfa.distance.take(self.targets(index, state)[tokens])

    def _move(self, states: tuple[int, ...], text: str) -> tuple[int, ...]:
        for char in set(text).difference(self._columns):
            self._columns[char] = [part.dfa.alphabet.column(char) for part in self.parts]
        reached, columns = list(states), [self._columns[char] for char in text]
        for index, (at, state) in enumerate(zip(self._lookups, states, strict=True)):
            for column in columns:
                state = at(state, column[index])
            reached[index] = state
        if len(self._moves) == _MOVES_KEPT:
            self._moves.clear()
        self._moves[states, text] = tuple(reached)
        return tuple(reached)

    def _verdict(self, states: tuple[int, ...]) -> tuple[bool, bool]:
        """Whether all parts accept, and whether one of them also closes."""
        if (verdict := self._verdicts.get(states)) is None:
            if len(self._verdicts) == _MOVES_KEPT:
                self._verdicts.clear()
            pairs = list(zip(self.parts, states, strict=True))
            accepts = all(part.dfa.accept[state] for part, state in pairs)
            verdict = accepts, accepts and any(part.dfa.closing[state] for part, state in pairs)
            self._verdicts[states] = verdict
        return verdict

    def _letters_for(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        units, letters = self.vocabulary.units, self.vocabulary.letters
        whole = ((units < END_UNIT) | (units >= 0xE000))[letters]
        ends = np.cumsum(whole, dtype=np.int32)[self.vocabulary.ends - 1]
        return part.dfa.alphabet.of(units)[0].astype(np.int32)[letters[whole]], ends


def _intersected(parts: list[Part]) -> tuple[list[int], Part | None]:
    """As many of the parts that shape the whole text as fit in one automaton, and that automaton."""
    shapes = [i for i, part in enumerate(parts) if part.source.role in ("shape", "ending")]
    merged, whole = [], None
    for index in sorted(shapes, key=lambda i: len(parts[i].dfa.table))[:6]:
        part = parts[index].dfa, parts[index].start
        if whole and len(whole[0].table) * len(part[0].table) > _MERGED_STATES:
            break
        try:
            whole = combined(whole, part, both=True) if whole else part
        except TooComplex:
            break
        merged.append(index)
    return (merged, Part("constraints", tree.All(), *whole)) if whole and len(merged) > 1 else ([], None)
