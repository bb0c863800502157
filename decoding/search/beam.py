"""Beam search. Without a `length_penalty` it seeks the likeliest text, which tends to be short."""

import heapq

import numpy as np
import torch

from ...guidance.state import MAX_REFUSALS
from ...utils.transfers import Array
from .base import Step
from .candidates import Candidates
from .device_scores import DeviceScores
from .expansion import Expander
from .hypothesis import Hypothesis

Extensions = list[tuple[int, Hypothesis]]  # each with its parent's row, best first


class BeamSearch:
    """Finds the best `wanted` different texts, or all that it meets if those are fewer."""

    def __init__(self, expander: Expander, wanted: int, width: int) -> None:
        self._expander, self._wanted, self._width = expander, wanted, width
        self._beams, self._finished = [expander.start], dict[bytes, Hypothesis]()
        self.results, self.needs_host = list[Hypothesis](), expander.preferences.needs_host
        self._exponent = expander.request.length_penalty
        self._most = 2 * width + MAX_REFUSALS  # tokens that are tried after one beam

    def score(self, logits: Array) -> Extensions:
        expander, beams = self._expander, self._beams
        if isinstance(logits, torch.Tensor):
            candidates = DeviceScores(expander.scorer, beams, logits).best(self._most)()
        else:
            extensions, enough = self._best(expander.scorer.shortlist(beams, logits, 2 * self._width + 8))
            if enough:
                return extensions
            candidates = dict(enumerate(expander.scorer.all(beams, logits)))
        extensions, _ = self._best(candidates)
        return extensions or [(0, expander.extend_safely(beams[0], candidates[0]))]

    def choose(self, scores: Extensions) -> Step | None:
        finished = self._finished
        for _, beam in scores:
            if beam.finish and (beam.spelled not in finished or finished[beam.spelled].score < beam.score):
                finished[beam.spelled] = beam
        best = sorted(finished.values(), key=lambda beam: -self._merit(beam))[: self._wanted]
        running = [(parent, beam) for parent, beam in scores if not beam.finish]
        if full := len(best) == self._wanted:  # `history` only falls, so these could never be among the best
            least = self._merit(best[-1]) * self._expander.request.max_tokens**self._exponent
            running = [(parent, beam) for parent, beam in running if beam.history >= least]
        # A running beam's score estimates the sum over all its endings, so no single one should beat it.
        if not running or (full and self._merit(running[0][1]) < self._merit(best[-1])):
            final = (self._expander.endings.final(beam) for beam in best)
            # Beams that step back may meet, and then all but the first stay as they are.
            for beam, whole in zip(best, final, strict=True):
                met = any(whole.spelled == other.spelled for other in [*self.results, *best])
                self.results.append(beam if met else whole)
            return None
        self._beams = [beam for _, beam in running]
        return Step([parent for parent, _ in running], [beam.last for beam in self._beams])

    def _merit(self, beam: Hypothesis) -> float:
        return beam.normalised(beam.score, self._exponent)

    def _best(self, candidates: dict[int, Candidates]) -> tuple[Extensions, bool]:
        """Up to `beams` running texts, with the finished ones among them; and whether a shortlist was enough.

        It was if there are that many, and none that a flaw has sunk below the tokens that were left out.
        """
        ranked, most = list[tuple[float, int, int]](), self._most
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
        worst = max(ranked, default=(0.0,))[0]
        heapq.heapify(ranked)
        while ranked:
            cost, parent, at = heapq.heappop(ranked)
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
                    return list(kept.values()), cost <= worst
        return list(kept.values()), False
