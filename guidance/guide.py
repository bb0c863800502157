"""The guidance: log p_hmm(α | prefix, x) for every next token x. It shapes the text, and no more."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch

from ..constraints.automata.tables import FAR, depths
from ..constraints.tokens.byte_automaton import ByteAutomaton, State
from ..constraints.tokens.horizon import Horizon
from ..hmm.base import Hmm
from ..hmm.sparse.hmm import SparseHmm
from ..utils.transfers import Array, beside
from .combining import log_sum, log_total
from .factors import choose_factors
from .inner_keywords import InnerKeywords, Progress
from .pacing import MIN_KEYWORDS, Pace, Wait

_NEVER = -1e30  # log 0, kept finite so that ratios of two such do not give NaN
# For a part with no table: log-odds against a token that leaves it unmet, and against each character
# that it then lacks. The first stops "years" from being written in the hope of growing into "yearsago".
_UNMET, _PER_CHARACTER = 6.0, 1.5
_WINDOW = 16  # spare tokens within which the keywords beside a format are always due
_LONG, _LONG_WINDOW = 1024, 128  # past this `max_tokens`, any constraint is always due within so many
Kind = Literal["exact", "approximate", "mask"]


class GuideState(NamedTuple):
    """The guide's state for one text."""

    belief: Array  # [H]
    states: tuple[int, ...]  # one for each factor
    inner: tuple[Progress, ...] = ()  # one for each format that holds keywords
    wait: Wait = Wait()  # of the keywords beside a format


class Guide:
    def __init__(self, hmm: Hmm, byte_dfa: ByteAutomaton, horizon: Horizon) -> None:
        self.hmm, self.byte_dfa = hmm, byte_dfa
        formats = [byte_dfa.asked[index] for index in byte_dfa.formats]
        self._inner = [
            InnerKeywords((part.dfa, part.start), part.outline, byte_dfa.vocabulary, hmm)
            for part in formats
            if part.outline
        ]
        others = [part.source.role for part in byte_dfa.asked if part not in formats]
        self._unguided = bool(formats) and set(others) <= {"ban"}  # so the HMM is never run
        self._skipped = self._settled = 0
        if set(others) <= {"keyword", "order", "ban"} and not all(p.source.hints().prose for p in formats):
            horizon = self._shortened(horizon)
        elif horizon.max_tokens > _LONG:
            horizon = self._windowed(horizon)
        factors, exact = ([], False) if self._unguided else choose_factors(byte_dfa, horizon.max_tokens)
        self.kind: Kind = "mask" if formats else "exact" if exact and not self._skipped else "approximate"
        self._factors = sorted(factors, key=lambda factor: factor.unigram)
        self._automata = [factor.automaton for factor in self._factors]
        self._joint = any(factor.power < 0 for factor in factors)
        self._full = sum(not factor.unigram for factor in factors)  # these come first
        full, rough = self._automata[: self._full], self._automata[self._full :]
        self._tables = hmm.lookahead(full, byte_dfa.vocabulary, horizon) if full else None
        self.nbytes = self._tables.nbytes if self._tables else 0
        if rough:
            unigram = SparseHmm.of_unigram(np.maximum(hmm.unigram(), 1e-20))
            self._rough_tables = unigram.lookahead(rough, byte_dfa.vocabulary, horizon)
            self.nbytes += self._rough_tables.nbytes
            self._rough_next = unigram.log_next(unigram.initial[None])
        self._pace = None if exact or self._skipped else self._choose_pace(horizon)

    def _shortened(self, horizon: Horizon) -> Horizon:
        """A format may close its last free text at any time, so its keywords cannot wait for `max_tokens`.

        The tables are read no later than the step `_settled`, until the real deadline comes nearer.
        """
        needed = sum(automaton.distance.item(automaton.start) for automaton in self.byte_dfa.automata)
        if horizon.max_tokens <= 2 * (needed + _WINDOW):
            return horizon
        self._settled = needed + _WINDOW
        self._skipped = horizon.max_tokens - 2 * self._settled
        return Horizon(0, 2 * self._settled)

    def _windowed(self, horizon: Horizon) -> Horizon:
        """Clients ask for thousands of tokens by habit. Tables of that length would be slow to fill, and in
        no hurry for a keyword. By the step `_settled`, every state can have been reached, and can finish.
        """
        spans = (np.append(depths(a.table, a.start), a.distance) for a in self.byte_dfa.automata)
        ahead = sum(span[span < FAR].max().item() for span in spans) + _LONG_WINDOW
        if horizon.max_tokens <= horizon.min_tokens + 2 * ahead:
            return horizon
        self._settled = horizon.min_tokens + ahead
        self._skipped = horizon.max_tokens - self._settled - ahead
        return Horizon(horizon.min_tokens, self._settled + ahead)

    def _table_step(self, steps: int) -> int:
        return max(min(steps, self._settled), steps - self._skipped)

    @property
    def only_a_format(self) -> bool:
        """Whether a pattern leaves few tokens at every step, and nothing else has to be worked in.

        The lookahead would then only overrate the cost of the tokens that are dictated.
        """
        sources = [part.source for part in self.byte_dfa.asked if part.source.role != "ban"]
        patterns = all(source.role == "shape" and not source.hints().prose for source in sources)
        narrow = bool(sources) and patterns and not any(a.wide_states for a in self._automata)
        return (narrow or self._unguided) and not self._inner

    def _choose_pace(self, horizon: Horizon) -> Pace | None:
        """Only for a text that is free to run to `max_tokens`, with keywords free to come anywhere."""
        sources = [part.source for part in self.byte_dfa.asked if part.source.role != "ban"]
        if len(sources) < MIN_KEYWORDS or not all(source.hints().anywhere for source in sources):
            return None
        log_met = log_sum(np.add(*self.scores([self.begin([])], [self.byte_dfa.start], 0)))
        return Pace(len(sources), horizon.max_tokens, log_met) if -np.inf < log_met < -1 else None

    def paced(self, log_met: Array, steps: int) -> Array:
        """What steers, given the log p_hmm(α | prefix, x) of `scores`."""
        return self._pace(log_met, steps) if self._pace else log_met

    def tokens_needed(self, guide_state: GuideState) -> int:
        """About the fewest that would meet the constraint from there."""
        return sum(a.distance.item(at) for a, at in zip(self._automata, guide_state.states, strict=True))

    def begin(self, prompt: Sequence[int]) -> GuideState:
        # The HMM knows single texts, so it reads only what follows the last special token.
        spellings = self.byte_dfa.vocabulary.spellings
        start = max((at + 1 for at, token in enumerate(prompt) if not spellings[token]), default=0)
        belief = self.hmm.belief_after([] if self._unguided else prompt[start:])
        states = tuple(automaton.start for automaton in self._automata)
        return GuideState(belief, states, tuple(inner.start for inner in self._inner))

    def advance(self, guide_state: GuideState, token: int, reached: State) -> GuideState:
        belief, states, progress, wait = guide_state
        if self._skipped:  # a token that starts with a space is mostly in free text
            wait = wait.after(
                self.tokens_needed(guide_state), self.byte_dfa.vocabulary.texts[token][0] == " "
            )
        return GuideState(
            belief if self._unguided else self.hmm.after(belief, token),
            self.byte_dfa.follow(self._automata, states, token, reached),
            tuple(inner.after(at, token) for inner, at in zip(self._inner, progress, strict=True)),
            wait,
        )

    def scores(
        self,
        guide_states: Sequence[GuideState],
        states: Sequence[State],
        steps: int,
        device: torch.device | None = None,
    ) -> tuple[Array, Array]:
        """log p_hmm(x | prefix) and log p_hmm(α | prefix, x), each [B, V], on the host or on `device`."""
        beliefs = self.hmm.stack([guide_state.belief for guide_state in guide_states])
        shape, steps = (len(beliefs), len(self.byte_dfa.vocabulary)), self._table_step(steps)
        log_met: Array = torch.zeros(shape, device=device) if device else np.zeros(shape, np.float32)
        if self._unguided:
            log_next = log_met - math.log(shape[1])
        else:
            log_next = self.hmm.log_next_on(device, beliefs) if device else self.hmm.log_next(beliefs)
            log_next = log_next.clip(_NEVER)
        for index, factor in enumerate(self._factors):
            at = [guide_state.states[index] for guide_state in guide_states]
            term = self._log_joint(index, beliefs, at, steps, device)
            term -= beside(term, self._rough_next) if factor.unigram else log_next
            for row, state in enumerate(states):
                if self._too_early(factor.automaton.parts, state):
                    anew = self._log_joint(index, beliefs[row, None], [factor.automaton.start], steps, device)
                    term[row] = log_total(anew)
            # A divisor is zero only where the factors that contain it are.
            log_met += term if factor.power == 1 else factor.power * term.clip(_NEVER)
        for row, guide_state in zip(log_met, guide_states, strict=True) if self.byte_dfa.formats else ():
            row *= guide_state.wait.urge
            for inner, at in zip(self._inner, guide_state.inner, strict=True):
                row += beside(row, inner.log_met(at))
        for row, state in zip(log_met, states, strict=True) if self.byte_dfa.unlifted else ():
            row -= beside(row, self._penalty(state, slice(None)))
        return log_next, log_met

    def can_shortlist(self, states: Sequence[State]) -> bool:
        """Whether one table decides."""
        if not self._tables or len(self._factors) > 1 or self._pace or self.byte_dfa.formats:
            return False
        return not any(self._too_early(self._automata[0].parts, state) for state in states)

    def best(
        self,
        guide_states: Sequence[GuideState],
        states: Sequence[State],
        steps: int,
        logits: np.ndarray,
        offsets: np.ndarray,
        strength: float,
        count: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`Lookahead.best_tokens`, with the values that `scores` gives. Ask `can_shortlist` first."""
        assert self._tables
        steps = self._table_step(steps)
        beliefs, at = (
            self.hmm.stack([guide_state.belief for guide_state in guide_states]),
            [g.states[0] for g in guide_states],
        )
        rows, tokens, log_met = self._tables.best_tokens(beliefs, at, steps, logits, offsets, strength, count)
        if self.byte_dfa.unlifted and len(rows):  # a penalised token may fall below some that were left out
            ranks = logits[rows, tokens] + offsets[rows] + strength * log_met
            penalties = np.concatenate(
                [self._penalty(states[row], tokens[rows == row]) for row in np.unique(rows)]
            )
            kept = ranks - strength * penalties >= ranks.min()
            rows, tokens, log_met = rows[kept], tokens[kept], (log_met - penalties)[kept]
        return rows, tokens, log_met

    def _penalty(self, state: State, tokens: np.ndarray | slice) -> np.ndarray:
        needs = (self.byte_dfa.characters_needed(index, state, tokens) for index in self.byte_dfa.unlifted)
        return np.array(
            [_UNMET * (needed > 0) + _PER_CHARACTER * needed for needed in needs], np.float32
        ).sum(0)

    def _log_joint(
        self, index: int, beliefs: Array, states: list[int], steps: int, device: torch.device | None
    ) -> Array:
        tables = self._tables
        if not tables or index >= self._full:
            tables, index = self._rough_tables, index - self._full
            beliefs = np.ones((len(states), 1), np.float32)
        asked = index, beliefs, states, steps
        return tables.log_joint_on(device, *asked) if device else tables.log_joint(*asked)

    def _too_early(self, members: tuple[int, ...], state: State) -> bool:
        """Whether a factor is an ending on its own, while other parts still have much to write.

        It would take every "The end." for the end, and have it written again and again.
        """
        parts = self.byte_dfa.asked
        ending = parts[members[0]].source
        if len(members) > 1 or ending.role != "ending" or self._joint:
            return False
        slack = len(ending.hints().literal) + 2
        return any(
            part.dfa.distance[at] > (0 if part.source.role == "keyword" else slack)
            for part, at in zip(parts, state.parts, strict=False)
        )
