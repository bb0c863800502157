"""A hypothesis: one text while it is being written."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from ...guidance import ConstraintState


class Lazy:
    """A number that is worked out when it is first wanted. That frees what its function held."""

    def __init__(self, source: float | Callable[[], float]) -> None:
        self._source = source

    def __call__(self) -> float:
        if callable(self._source):
            self._source = self._source()
        return self._source


class Taken(NamedTuple):
    """A chosen token and its log-probabilities."""

    token: int
    log_lm: float  # under the unguided model
    log_met: float  # log p_hmm(α | prefix, token)
    guided: float  # its unnormalised score before temperature
    total: Lazy  # the log-sum of those over the vocabulary
    # In the draw that chose it: after temperature, top_k, top_p and any refusals. 0 if nothing was drawn.
    log_proposal: float = 0.0

    @property
    def log_guided(self) -> float:
        return min(self.guided - self.total(), 0.0)

    def spelled_as(self, tokens: list[int]) -> tuple["Taken", ...]:
        """The first token stands for the choice, and the others are certain."""
        certain = Taken(self.token, 0.0, self.log_met, 0.0, Lazy(0.0))
        return tuple((certain if at else self)._replace(token=token) for at, token in enumerate(tokens))


class Hypothesis(NamedTuple):
    state: ConstraintState  # of one row
    taken: tuple[Taken, ...] = ()
    spelled: bytes = b""
    score: float = 0.0  # what beams rank by
    history: float = 0.0  # the part of `score` that carries over to the next step
    finish: Literal["stop", "length"] | None = None
    end: Taken | None = None  # the end token, if it wrote one
    last: int = -1  # the token that the language model reads next; -1 before the first
    fallback: "Hypothesis | None" = None  # where it could have ended well, in case it now cannot
    flaws: float = 0.0  # the nats that a beam's `history` has lost to them

    @property
    def text(self) -> str:
        return self.spelled.decode(errors="ignore")

    @property
    def settled(self) -> bytes:
        """What is sure to stay, even if the text steps back."""
        return self.fallback.spelled if self.fallback and not self.finish else self.spelled

    def normalised(self, log: float, length_penalty: float) -> float:
        """A log-probability of this text, as it is ranked against those of other lengths."""
        return log / max(len(self.taken), 1) ** length_penalty

    @property
    def forcing(self) -> float:
        steps = (*self.taken, self.end) if self.end else self.taken
        return sum(max(step.log_guided, -1e4) - max(step.log_lm, -1e4) for step in steps)
