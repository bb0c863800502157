"""A text while it is being written."""

from typing import Literal, NamedTuple

from ...constraints.tokens.witness import Position
from ...guidance.guide import GuideState


class Taken(NamedTuple):
    token: int
    log_lm: float
    log_met: float
    log_guided: float  # NaN if it came from a shortlist, which `explain` never uses


class Text(NamedTuple):
    position: Position
    outlook: GuideState
    taken: tuple[Taken, ...] = ()
    spelled: bytes = b""
    score: float = 0.0  # what beams rank by
    history: float = 0.0  # the part of `score` that carries over to the next step
    finish: Literal["stop", "length"] | None = None
    ended: bool = False  # by an end token
