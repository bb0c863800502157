"""`sequence`, which Python writes as `+`: a template of literal strings and constrained holes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from ...errors import InvalidRequest
from ...utils.fields import check_text
from ...utils.schemas import TEXT, array, either, ref
from .. import limits
from ..checker import Completion, Match
from ..literals import ample_tokens
from ..parse import Scope
from ..splitting import Splitter
from ..template_wording import worded
from ..tree import All, Constraint, Hints, JsonField, Started, conjuncts, is_prose, prose_parts, rewritten

Piece = str | Constraint
_MEANING = "Literal strings and constraints. The completion is one piece for each, in order."
_RUNS_ON = re.compile(r"[,;.?!](?:\s|\Z)| [a-z]")  # a literal that goes on with a hole's sentence, or ends it
_LETTERS = r"[^\x00-/:-@\[-`{-\xbf\u2000-\u206f]+"  # of any script, with digits
_WORD = rf"""[("“'‘$£#@]?{_LETTERS}(?:[-–—'’./&@]{_LETTERS}|[,:]\d+)*[%°)"”'’+]?|(?:[A-Z]\.){{2,3}}"""
_CLAUSE = rf"(?:,? )?(?:{_WORD})(?:(?:,| &)? (?:{_WORD}))*"  # whole words, with no end of a sentence
_SHORT = {"words": 25, "characters": 150, "sentences": 1}  # a longer hole may hold several sentences


@dataclass(frozen=True)
class Sequence(Constraint):
    pieces: tuple[Piece, ...]
    tidy: bool = False  # it is compiled with each hole held to its `layout`

    json_field = JsonField(
        "sequence", array(either(TEXT, ref("Constraints")), minItems=1), _MEANING, list[Any]
    )

    @classmethod
    def of(cls, *sides: Piece) -> Constraint:
        pieces = list[Piece]()
        for side in sides:
            parts = (side,) if isinstance(side, str) else conjuncts(side)
            pieces += parts[0].pieces if len(parts) == 1 and isinstance(parts[0], cls) else [side]
        return cls._checked(pieces, "constraints.sequence")

    @classmethod
    def read(cls, value: list[object], path: str, scope: Scope) -> list[Constraint]:
        if not value:
            raise InvalidRequest("needs at least one piece", path)
        limits.check(len(value), limits.PIECES, "pieces", path)
        for i, item in enumerate(value):
            if not isinstance(item, str | dict):
                raise InvalidRequest("must be a string or a constraint object", f"{path}[{i}]")
        pieces = [
            it if isinstance(it, str) else scope.nested(it, f"{path}[{i}]") for i, it in enumerate(value)
        ]
        return [cls._checked(pieces, path)]

    @classmethod
    def _checked(cls, pieces: list[Piece], path: str) -> Constraint:
        limits.check(len(pieces), limits.PIECES, "pieces", path)
        texts = [
            check_text(piece, f"{path}[{i}]") for i, piece in enumerate(pieces) if isinstance(piece, str)
        ]
        limits.check(
            sum(map(len, texts)), limits.TEMPLATE_CHARACTERS, "characters in a sequence's strings", path
        )
        return cls(tuple(pieces))

    def before(self, index: int) -> str:
        """The literal text between a piece and the hole before it. It stands in for that piece's prompt."""
        return "".join(reversed(_leading(reversed(self.pieces[:index]))))

    def after(self, index: int) -> str:
        return "".join(_leading(self.pieces[index + 1 :]))

    def layout(self, index: int) -> list[str]:
        """Regexes that keep a hole in its place in the template. They are no part of the meaning."""
        before, after, patterns = self.before(index), self.after(index), list[str]()
        opens_block = before.endswith("\n\n") or not index
        closes_block = after.startswith("\n\n") or index + 1 == len(self.pieces)
        if "\n" in self._literals and not (opens_block and closes_block):
            patterns.append(r"[^\n\r]*")
        if not _is_prose(self.pieces[index]):
            return patterns
        if _RUNS_ON.match(after) and _is_short(self.pieces[index]):
            patterns.append(_CLAUSE + ",?" * after[0].isspace())
        if before[-1:].isspace():
            patterns.append(r"(?s)(\S.*)?")
        elif index and not before:  # it follows another hole, whose last word it must leave whole
            patterns.append(r"(?s)(\s.*)?")
        return patterns + [r"(?s)(.*\S)?"] * after[:1].isspace()

    def check(self, completion: Completion, path: str) -> str | None:
        splitter, start = Splitter(self, completion, path), 0
        for piece in (pieces := splitter.split()) or []:
            completion.matches += [
                Match(m.path, m.text, start + m.start, start + m.end) for m in piece.matches
            ]
            start += len(piece.text)
        return None if pieces else splitter.fault

    def results(self, text: str, prompt: str) -> dict[str, Any]:
        return {
            "pieces": [piece.text for piece in Splitter(self, Completion(prompt, text), "").split() or []]
        }

    def compile_after(self, prompt: str, path: str) -> Started:
        from ..automata.sequences import sequence_dfa

        return sequence_dfa(self, prompt, path)

    def children(self) -> tuple[Constraint, ...]:
        return tuple(piece for piece in self.pieces if not isinstance(piece, str))

    def with_children(self, children: Iterable[Constraint]) -> Constraint:
        holes = iter(children)
        return replace(self, pieces=tuple(it if isinstance(it, str) else next(holes) for it in self.pieces))

    def narrowed(self) -> Constraint:
        return replace(self, tidy=True)

    def hints(self) -> Hints:
        return self._hints

    @cached_property
    def _hints(self) -> Hints:
        """`tokens` is room for the literal text alone. The HMM would rush to that text, so it is a format."""
        holes = tuple(rewritten(hole, _without_keywords) for hole in self.children())
        outline = (
            None
            if holes == tuple(All(conjuncts(it)) for it in self.children())
            else self.with_children(holes)
        )
        prose, tokens = _is_prose(self.pieces[-1]), ample_tokens(self._literals)
        inner = tuple(part for hole in self.children() for part in prose_parts(hole))
        after = tuple(piece for piece in self.pieces[1:] if isinstance(piece, str) and piece)
        return Hints(prose=prose, format=True, tokens=tokens, outline=outline, holes=inner, after_holes=after)

    def describe(self) -> str | None:
        holes = [(self.before(i), piece) for i, piece in enumerate(self.pieces) if not isinstance(piece, str)]
        return worded(holes) if holes else None

    @property
    def _literals(self) -> str:
        return "".join(piece for piece in self.pieces if isinstance(piece, str))


def _leading(pieces: Iterable[Piece]) -> list[str]:
    return [str(piece) for piece in takewhile(lambda piece: isinstance(piece, str), pieces)]


def _is_prose(piece: Piece) -> bool:
    return not isinstance(piece, str) and is_prose(piece)


def _is_short(piece: Piece) -> bool:
    parts = () if isinstance(piece, str) else conjuncts(piece)
    lengths = ((part.json_field.name, part.hints().length) for part in parts)
    return any(it and it.max is not None and it.max <= _SHORT[unit] for unit, it in lengths)


def _without_keywords(part: Constraint) -> Constraint:
    outline = All() if part.role in ("keyword", "order") else part.hints().outline
    return part if outline is None else outline
