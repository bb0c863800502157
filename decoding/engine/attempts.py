"""Chooses the search, and spends effort only where it is needed: a forced text is written again."""

from typing import Any, Literal, NamedTuple

from ...constraints.tree import Constraint, conjuncts
from ..defaults import DRAWING, is_format
from ..request import Mode, Request
from ..search.base import Search, Watcher
from ..search.beam import BeamSearch
from ..search.expansion import Expander
from ..search.greedy import DraftedGreedy
from ..search.hypothesis import Hypothesis
from ..search.infilling import Infilling
from ..search.options import Options, OptionSearch
from ..search.sampling import Sampling, generators
from ..search.smc import Smc
from ..search.speller import Speller

_PARTICLES, _STREAMED = (4, 12), (8,)  # where a request names none; four rows cost a CPU little more than one
_MORE_BEAMS, _REPAIRING, _INFILLS, _MOST_ROWS = 24, 32, 16, 48
_SHORT = 64  # tokens; a longer text can step back to a sentence's end, and would be slow to write again
_FORCED, _ROUGH = (
    5.0,
    3.0,
)  # nats of `Expander.cost` and of `Expander.roughness` that call for another attempt
_A_TOKEN = 0.02  # nats more for each token, since a long text hides a push and is slow to write again


class Attempt(NamedTuple):
    mode: Mode | Literal["options", "infill"]
    rows: int


def plan(
    request: Request, constraint: Constraint, chat: bool, own_mode: bool, fitting: int, options: int
) -> list[Attempt]:
    """`own_mode` says that the model's defaults chose the search. `fitting` rows fit in the KV cache."""
    mode, n, most = request.decoding, request.n, min(_MOST_ROWS, fitting)
    if options:
        return [Attempt("options", min(options, most))]
    if request.suffix:
        return [Attempt("infill", max(request.particles or min(_INFILLS, most), n))]
    first = Attempt(mode, request.beams if mode == "beam" else n * (request.particles or 1))
    if request.particles or not conjuncts(constraint):
        return [first]
    if mode == "smc":
        # A model that is told nothing is always forced, so it starts as wide as a stream does.
        wanted = _PARTICLES if chat and not request.stream else _STREAMED
        counts = (max(min(count, most // n), 1) for count in wanted)
        return [Attempt(mode, n * count) for count in dict.fromkeys(counts)]
    if mode == "sample" or request.finish == "anywhere" or n > 1 or request.stream or is_format(constraint):
        return [first]
    wider = [Attempt(mode, _MORE_BEAMS)] if own_mode and mode == "beam" and first.rows < _MORE_BEAMS else []
    # The likeliest beginnings all lead to long sentences, so only sampling finds a short one.
    repairs = request.max_tokens <= _SHORT and (wider or mode == "greedy")
    repair = [Attempt("smc", _REPAIRING)] if repairs else []
    return [first, *(attempt for attempt in wider + repair if attempt.rows <= most)]


class Attempts:
    def __init__(
        self,
        expander: Expander,
        planned: list[Attempt],
        wanted: int,
        speller: Speller,
        options: Options | None,
    ) -> None:
        """Beam search looks for `wanted` texts."""
        self._expander, self.left, self._wanted = expander, list(planned), wanted
        self._speller, self._options = speller, options
        self._mode, self._rngs = expander.request.decoding, generators(expander.request)
        smc = expander.cost, _FORCED
        self._cost, self._limit = smc if self._mode == "smc" else (expander.roughness, _ROUGH)
        # Settling text as it goes changes SMC's result, so one that could be streamed always does.
        self._settles = self._mode == "smc" and len(planned) == 1 and not expander.request.particles
        self.best = list[Hypothesis]()

    def next(self, watch: Watcher | None) -> Search[Any]:
        expander, (mode, rows) = self._expander, self.left.pop(0)
        if self._options:
            return OptionSearch(
                self._options, expander.request, expander.start, rows, expander.scorer.penalties
            )
        if mode == "infill":
            drawing = {} if self._mode in ("sample", "smc") else DRAWING | {"seed": 0}
            sampler = expander.changed(decoding="sample", n=rows, **drawing)
            return Infilling(sampler, self._speller, expander.request.n)
        if mode != self._mode:  # seeded, since the mode that was asked for always gives the same text
            expander = expander.changed(decoding=mode, seed=0, **DRAWING)
            self._rngs = generators(expander.request)
        if mode == "smc":
            watch = watch or ((lambda *_: None) if self._settles else None)
            return Smc(expander, rows // len(self._rngs), bool(expander.request.particles), self._rngs, watch)
        if mode == "beam":
            return BeamSearch(expander, self._wanted, rows)
        if mode == "greedy" and expander.preferences.drafts:
            return DraftedGreedy(expander, watch)
        return Sampling(expander, watch)

    def keep(self, results: list[Hypothesis]) -> None:
        """Takes the better of each text into `best`, and drops from `left` what is no longer called for."""
        abruptness = self._expander.endings.abruptness
        pairs = zip(self.best, results, strict=False)
        better = [min(pair, key=lambda text: (abruptness(text), self._cost(text))) for pair in pairs]
        self.best = better or results
        if self.left and not any(map(abruptness, self.best)):
            forced = any(self._cost(text) > self._limit + _A_TOKEN * len(text.taken) for text in self.best)
            self.left = [attempt for attempt in self.left if forced and attempt.mode == self._mode]
