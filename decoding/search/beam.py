"""Beam search. Length is not normalised away: the lookahead already prices what a text has left to do."""

import heapq

import numpy as np

from ...guidance.state import MAX_REFUSALS
from .base import Step
from .candidates import Candidates
from .expansion import Expander
from .hypothesis import Hypothesis

Extensions = list[tuple[int, Hypothesis]]  # each with its parent's row, best first


class BeamSearch:
    """Finds the best `wanted` different texts, or all that it meets if those are fewer."""

    def __init__(self, expander: Expander, wanted: int, width: int) -> None:
        self._expander, self._wanted, self._width = expander, wanted, width
        self._beams, self._finished = [expander.start], dict[bytes, Hypothesis]()
        self.results = list[Hypothesis]()

    def score(self, logits: np.ndarray) -> Extensions:
        expander = self._expander
        extensions, enough = self._best(expander.scorer.shortlist(self._beams, logits, 2 * self._width + 8))
        if enough:
            return extensions
        candidates = expander.scorer.all(self._beams, logits)
        extensions, _ = self._best(dict(enumerate(candidates)))
        return extensions or [(0, expander.extend_safely(self._beams[0], candidates[0]))]

    def choose(self, scores: Extensions) -> Step | None:
        finished = self._finished
        for _, beam in scores:
            if beam.finish and (beam.spelled not in finished or finished[beam.spelled].score < beam.score):
                finished[beam.spelled] = beam
        best = sorted(finished.values(), key=lambda beam: -beam.score)[: self._wanted]
        running = [(parent, beam) for parent, beam in scores if not beam.finish]
        if full := len(best) == self._wanted:  # `history` only falls, so these could never be among the best
            running = [(parent, beam) for parent, beam in running if beam.history >= best[-1].score]
        # A running beam's score estimates the sum over all its endings, so no single one should beat it.
        if not running or (full and running[0][1].score < best[-1].score):
            final = (self._expander.endings.final(beam) for beam in best)
            # Beams that step back may meet, and then all but the first stay as they are.
            for beam, whole in zip(best, final, strict=True):
                met = any(whole.spelled == other.spelled for other in [*self.results, *best])
                self.results.append(beam if met else whole)
            return None
        self._beams = [beam for _, beam in running]
        return Step([parent for parent, _ in running], [beam.last for beam in self._beams])

    def _best(self, candidates: dict[int, Candidates]) -> tuple[Extensions, bool]:
        """Up to `beams` running texts, with the finished ones among them; and if there were that many."""
        ranked, most = list[tuple[float, int, int]](), 2 * self._width + MAX_REFUSALS
        for parent, its_candidates in candidates.items():
            ranks = self._expander.rank(self._beams[parent], its_candidates)
            places = range(len(ranks))
            if len(ranks) > most:
                best = np.argpartition(-ranks, most - 1)[:most]
                ranks, places = ranks[best], best.tolist()
            pairs = zip(ranks.tolist(), places, strict=True)
            ranked += [(-rank, parent, at) for rank, at in pairs if rank > -np.inf]

        kept: dict[tuple[bytes, bool], tuple[int, Hypothesis]] = {}  # another tokenisation would waste a beam
        refusals, refused, counts = [0] * len(self._beams), 0, [0, 0]  # by parent, in all; running, finished
        flawed = dict[tuple[int, int], Hypothesis]()  # these wait again, at their lower rank
        heapq.heapify(ranked)
        while ranked:
            _, parent, at = heapq.heappop(ranked)
            if refusals[parent] == MAX_REFUSALS or refused == most:
                continue
            beam = flawed.get((parent, at)) or self._expander.extend(
                self._beams[parent], candidates[parent], at
            )
            if beam is None:
                refusals[parent], refused = refusals[parent] + 1, refused + 1
            elif (flaws := self._expander.flaws(beam)) > beam.flaws:
                drop = flaws - beam.flaws
                flawed[parent, at] = beam._replace(
                    score=beam.score - drop, history=beam.history - drop, flaws=flaws
                )
                heapq.heappush(ranked, (drop - beam.score, parent, at))
            elif (key := (beam.spelled, bool(beam.finish))) not in kept:
                kept[key] = parent, beam
                counts[bool(beam.finish)] += 1
                if self._width in counts:
                    return list(kept.values()), True
        return list(kept.values()), False
