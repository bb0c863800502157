"""Splits a text into a sequence's pieces, by trying each place at which a piece could end."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from . import limits
from .checker import Completion
from .kinds.keywords import find_all
from .literals import TemplateText
from .tree import Constraint, conjuncts

if TYPE_CHECKING:
    from .kinds.sequence import Sequence

_CALL = 40  # characters that take as long to judge as a check takes to begin


class Splitter:
    """Each piece is as short as the rest allows, and laid out as Foreword writes it if the text is."""

    def __init__(self, sequence: "Sequence", completion: Completion, path: str) -> None:
        self._sequence, self._pieces, self._whole, self._path = sequence, sequence.pieces, completion, path
        self._fault = -1, ""
        self._judged: dict[tuple[int, int, int], Completion | None] = {}

    @property
    def fault(self) -> str:
        """What is wrong with the furthest piece that was reached."""
        return self._fault[1]

    def split(self) -> list[Completion] | None:
        loose = self._rest(0, 0, False, set())
        return loose and (self._rest(0, 0, True, set()) or loose)

    def _rest(
        self, index: int, start: int, tidy: bool, failed: set[tuple[int, int]]
    ) -> list[Completion] | None:
        piece, text = self._pieces[index], self._whole.text
        layout = self._sequence.layout(index) if tidy and not isinstance(piece, str) else []
        for end in self._ends(index, start):
            self._spend(1 + len(layout) * (end - start) // _CALL)
            if (index + 1, end) in failed or not all(re.fullmatch(each, text[start:end]) for each in layout):
                continue
            found = Completion("", piece) if isinstance(piece, str) else self._hole(piece, index, start, end)
            if found and index + 1 == len(self._pieces):
                return [found]
            if found and (rest := self._rest(index + 1, end, tidy, failed)):
                return [found, *rest]
        failed.add((index, start))
        return None

    def _ends(self, index: int, start: int) -> Iterable[int]:
        text, piece, later = self._whole.text, self._pieces[index], self._pieces[index + 1 :]
        if isinstance(piece, str):
            if not text.startswith(piece, start):
                self._note(index, f"lacks {piece!r} at character {start}")
            elif later or start + len(piece) == len(text):
                return [start + len(piece)]
            else:
                self._note(index, f"goes on after {piece!r}")
            return []
        if not (following := self._sequence.after(index)):
            return range(start if later else len(text), len(text) + 1)
        if all(isinstance(each, str) for each in later):
            ends = [len(text) - len(following)] * text.endswith(following, start)
            why = f"does not end with {following!r}"
        else:
            ends = [start + at for at in find_all(text[start:], following)]
            why = f"lacks {following!r} after character {start}"
        if not ends:
            self._note(index, why)
        return ends

    def _hole(self, hole: Constraint, index: int, start: int, end: int) -> Completion | None:
        if (key := (index, start, end)) not in self._judged:
            self._spend(
                (_CALL + end - start) * min(len(conjuncts(hole)), limits.CLAUSES) + len(conjuncts(hole))
            )
            prompt = TemplateText(self._sequence.before(index)) if index else self._whole.prompt
            piece = Completion(prompt, self._whole.text[start:end], self._whole)
            faults = piece.violations(hole, f"{self._path}[{index}].")
            self._judged[key] = None if faults else piece
            if faults:
                self._note(index, f"{faults[0].path}: {faults[0].message}")
        return self._judged[key]

    def _note(self, index: int, fault: str) -> None:
        if index > self._fault[0]:
            self._fault = index, fault

    def _spend(self, work: int) -> None:
        self._whole.outermost.work += work
        what = "characters read in splitting a text into its pieces"
        limits.check(self._whole.outermost.work, limits.SPLITTING_WORK, what, "text")
