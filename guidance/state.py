"""The constraint state. Every search uses it, and so can any other engine."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self, SupportsInt

import numpy as np
import torch

from ..constraints import Constraint
from ..constraints.fitting import compile_fitted
from ..constraints.parse import parse
from ..constraints.tokens.forced import forced_bytes
from ..constraints.tokens.horizon import Horizon
from ..constraints.tokens.vocabulary import Vocabulary
from ..constraints.tokens.witness import Position
from ..errors import InvalidRequest
from ..hmm.base import Hmm
from ..utils.transfers import Array
from .compiled import CompiledConstraint, prompt_text
from .guide import GuideState

MAX_REFUSALS = 24  # for one row in one step; after that the witness's own token is taken
_CHECKED = 96  # classes of token that `allowed` finds a witness for, when it is told which matter
_SLACK = 4  # tokens beyond the fewest, so that a soft deadline forbids nothing
_FLOOR = -1e4  # of `scores`; it fits in float16


class Row(NamedTuple):
    position: Position
    guide_state: GuideState
    finished: bool
    witnessed: dict[int, Position]  # what `allowed` has found, by the numbers of `Guarantee.alike`


class Deadline(NamedTuple):
    """Tokens, the next one included, within which the lookahead wants the constraint met."""

    soft: float = math.inf  # it gives way, to leave a few more tokens than are needed
    hard: float = math.inf  # it gives way only to the fewest


NO_DEADLINE = Deadline()


class Lookahead(NamedTuple):
    """Each [B, V]."""

    log_next: Array  # log p_hmm(x | prefix)
    log_met: Array  # log p_hmm(α | prefix, x)
    paced: Array  # `log_met` as it should steer: see pacing.py


class ConstraintState:
    """Where B completions of one prompt stand against a constraint. Make one with `start`.

    It is immutable: `advance` returns a new state, so a search may branch or go back. Use the states
    that come from one `start` on one thread at a time, since they share caches.
    """

    __slots__ = ("compiled", "rows")

    def __init__(self, compiled: CompiledConstraint, rows: Sequence[Row]) -> None:
        self.compiled, self.rows = compiled, rows

    @classmethod
    def start(
        cls,
        vocabulary: Vocabulary,
        hmm: Hmm,
        constraints: Constraint | Mapping[str, Any] | None,
        prompt: Iterable[SupportsInt] = (),
        *,
        max_tokens: int,
        min_tokens: int = 0,
        rows: int = 1,
    ) -> Self:
        """Compiles the constraint for `rows` empty completions of `prompt`, which is token ids."""
        for name, value, least in (("max_tokens", max_tokens, 1), ("rows", rows, 1)):
            if value < least:
                raise InvalidRequest(f"must be at least {least}", name)
        if not 0 <= min_tokens <= max_tokens:
            raise InvalidRequest(f"must be from 0 to max_tokens ({max_tokens})", "min_tokens")
        tokens = _token_ids(prompt, vocabulary, "prompt")
        text, horizon = prompt_text(vocabulary, tokens), Horizon(min_tokens, max_tokens)
        compiled = compile_fitted(
            parse(constraints),
            text,
            vocabulary,
            max_tokens,
            lambda parts: CompiledConstraint(parts, vocabulary, hmm, horizon),
        )
        return cls(compiled, [*cls.of(compiled, tokens).rows] * rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def finished(self) -> list[bool]:
        """[B]: whether each text is complete. It then meets the constraint, and only end tokens follow."""
        return [row.finished for row in self.rows]

    def advance(self, tokens: Iterable[SupportsInt], parents: Iterable[SupportsInt] | None = None) -> Self:
        """The new row i is the old row `parents[i]`, by default row i, followed by `tokens[i]`."""
        tokens = _token_ids(tokens, self.compiled.vocabulary, "tokens")
        sources = range(len(self)) if parents is None else [int(parent) for parent in parents]
        if len(tokens) != len(sources):
            raise InvalidRequest(f"has {len(tokens)} tokens for {len(sources)} rows", "tokens")
        if not all(0 <= parent < len(self) for parent in sources):
            raise InvalidRequest(f"must be rows from 0 to {len(self) - 1}", "parents")
        rows = []
        for parent, token in zip(sources, tokens, strict=True):
            if (row := self._after(self.rows[parent], token)) is None:
                raise InvalidRequest(f"token {token} is not allowed in row {parent}", "tokens")
            rows.append(row)
        return type(self)(self.compiled, rows)

    def allowed(self, priority: np.ndarray | None = None) -> np.ndarray:
        """[B, V]: the tokens after which the constraint is sure to be met. Each row has at least one.

        Each class of tokens costs a search for a witness. Given `priority` [B, V], such as the scores that
        the next token will be drawn from, only the 96 best classes are tried and the rest are masked.
        A format alone needs no search, and nothing more is masked.
        """
        if priority is not None and np.shape(priority) != (
            shape := (len(self), len(self.compiled.vocabulary))
        ):
            raise InvalidRequest(f"has the shape {tuple(np.shape(priority))}, not {shape}", "priority")
        ranks = [None] * len(self) if priority is None else np.asarray(priority)
        return np.stack([self._allowed(row, its) for row, its in zip(self.rows, ranks, strict=True)])

    def scores(self) -> np.ndarray:
        """[B, V]: log p_hmm(α | prefix, x), to add to the model's logits. Finite; 0 once finished."""
        result = np.zeros((len(self), len(self.compiled.vocabulary)), np.float32)
        if running := [at for at, row in enumerate(self.rows) if not row.finished]:
            state = ConstraintState(self.compiled, [self.rows[at] for at in running])
            result[running] = np.fmax(state.lookahead().paced, _FLOOR)
        return result

    # The rest is for Foreword's own searches, which check only the tokens that they choose.

    @classmethod
    def of(cls, compiled: CompiledConstraint, prompt: Sequence[int]) -> Self:
        start = compiled.guarantee.start
        return cls(
            compiled, [Row(start, compiled.guide.begin(prompt), compiled.guarantee.must_end(start), {})]
        )

    @classmethod
    def join(cls, states: Sequence[Self]) -> Self:
        """They must come from one `start`."""
        return cls(states[0].compiled, [row for state in states for row in state.rows])

    def try_advance(self, token: int) -> Self | None:
        """`advance` for a state of one row. None if the token is refused."""
        row = self._after(self.rows[0], token)
        return row and type(self)(self.compiled, (row,))

    def candidates(self, row: int = 0, tokens: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Which of `tokens` are worth trying. It is quick, and holds all that `allowed` does."""
        return self.compiled.guarantee.candidates(self.rows[row].position, tokens)

    def safe_token(self, row: int = 0) -> int:
        """A token that is never refused."""
        return self.compiled.guarantee.safe_token(self.rows[row].position)

    def tokens_needed(self, row: int = 0) -> int:
        """So many more are sure to finish the text. Fewer may."""
        return len(self.rows[row].position.witness)

    def forced(self, row: int = 0) -> bytes:
        """What every accepted continuation starts with."""
        return forced_bytes(self.compiled.byte_dfa, self.rows[row].position.state)

    def closes(self, row: int = 0) -> bool:
        """Whether the text ends here because nothing is left to say."""
        return self.compiled.guarantee.closes(self.rows[row].position)

    def may_end(self, row: int = 0) -> bool:
        return self.compiled.guarantee.may_end(self.rows[row].position)

    def reopened(self) -> Self:
        """A state of one row that `closes`, free to go on after all, as "8." may to "8.5"."""
        [row] = self.rows
        spent = row.position.steps == self.compiled.guarantee.horizon.max_tokens
        return type(self)(self.compiled, (row._replace(finished=spent),))

    def lookahead(self, deadline: Deadline = NO_DEADLINE, device: torch.device | None = None) -> Lookahead:
        """On the host, or on `device`. No row may be finished."""
        guide, steps = self.compiled.guide, self._steps(deadline)
        states = [row.position.state for row in self.rows]
        log_next, log_met = guide.scores([row.guide_state for row in self.rows], states, steps, device)
        return Lookahead(log_next, log_met, guide.paced(log_met, steps))

    def can_shortlist(self) -> bool:
        return self.compiled.guide.can_shortlist([row.position.state for row in self.rows])

    def shortlist(
        self, logits: np.ndarray, offsets: np.ndarray, strength: float, count: int, deadline: Deadline
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `hmm.base.Lookahead.best_tokens`. Ask `can_shortlist` first."""
        guide_states, states = [r.guide_state for r in self.rows], [r.position.state for r in self.rows]
        steps = self._steps(deadline)
        return self.compiled.guide.best(guide_states, states, steps, logits, offsets, strength, count)

    def _steps(self, deadline: Deadline) -> int:
        """The step whose tables to read: a later one has fewer tokens left."""
        steps, last = max(row.position.steps for row in self.rows), self.compiled.guarantee.horizon.max_tokens
        if min(deadline) >= last - steps:
            return steps
        needed = max(self.compiled.guide.tokens_needed(row.guide_state) for row in self.rows)
        left = min(max(deadline.soft, needed + _SLACK), max(deadline.hard, needed, 1))
        return max(steps, last - int(left))

    def _after(self, row: Row, token: int) -> Row | None:
        guarantee = self.compiled.guarantee
        if row.finished:
            return row
        if token in self.compiled.vocabulary.end_tokens:
            return row._replace(finished=True) if guarantee.may_end(row.position) else None
        known = row.witnessed.get(int(guarantee.alike(row.position)[token])) if row.witnessed else None
        if (position := known or guarantee.advance(row.position, token)) is None:
            return None
        guide_state = self.compiled.guide.advance(row.guide_state, token, position.state)
        return Row(position, guide_state, guarantee.must_end(position), {})

    def _allowed(self, row: Row, priority: np.ndarray | None) -> np.ndarray:
        guarantee, vocabulary = self.compiled.guarantee, self.compiled.vocabulary
        if row.finished:
            return vocabulary.ending
        if guarantee.decides:
            return guarantee.candidates(row.position)
        classes, tokens = guarantee.alike(row.position), np.flatnonzero(guarantee.candidates(row.position))
        if priority is not None:
            tokens = tokens[priority[tokens] > -np.inf]
            tokens = tokens[np.argsort(-priority[tokens])]
        examples = tokens[np.sort(np.unique(classes[tokens], return_index=True)[1])].tolist()
        refusals, limited = 0, priority is not None
        for token in [guarantee.safe_token(row.position), *examples[: _CHECKED if limited else None]]:
            if token in vocabulary.end_tokens or int(classes[token]) in row.witnessed:
                continue
            if position := guarantee.advance(row.position, token):
                row.witnessed[int(classes[token])] = position
            elif (refusals := refusals + 1) == MAX_REFUSALS and limited:
                break
        allowed = np.isin(classes, list(row.witnessed)) & vocabulary.writable
        allowed[vocabulary.end_tokens] = guarantee.may_end(row.position)
        return allowed


def _token_ids(tokens: Iterable[SupportsInt], vocabulary: Vocabulary, param: str) -> list[int]:
    try:
        ids = None if isinstance(tokens, str) else [int(token) for token in tokens]
    except (TypeError, ValueError, RuntimeError):
        ids = None
    if ids is None or not all(0 <= token < len(vocabulary) for token in ids):
        raise InvalidRequest(f"must be a flat list of token ids below {len(vocabulary)}", param)
    return ids
