"""A hypothesis: one text while it is being written."""

from typing import Literal, NamedTuple

from ...guidance import ConstraintState


class Taken(NamedTuple):
    """A chosen token and its log-probabilities."""

    token: int
    log_lm: float  # under the unguided model
    log_met: float  # log p_hmm(α | prefix, token)
    log_guided: float  # before temperature; NaN if it came from a shortlist, which `explain` never uses
    # In the draw that chose it: after temperature, top_k, top_p and any refusals. 0 if nothing was drawn.
    log_proposal: float


class Hypothesis(NamedTuple):
    state: ConstraintState  # of one row
    taken: tuple[Taken, ...] = ()
    spelled: bytes = b""
    score: float = 0.0  # what beams rank by
    history: float = 0.0  # the part of `score` that carries over to the next step
    finish: Literal["stop", "length"] | None = None
    end: Taken | None = None  # the end token, if it wrote one
