"""Guides the keywords inside a format, such as those of one JSON string, without guiding the format.

A format's *outline* is the same format without its keywords. With c the cost in nats of the likeliest way
to finish, by token frequencies alone, what the keywords still add is

    −log p(keywords | format) ≈ c(format) − c(outline)

The tokens that the format dictates cost the same in both, so nothing hurries the text towards them.
"""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from ..constraints.automata.dfa import Dfa
from ..constraints.tokens.graph import TokenGraph, cost_graph
from ..constraints.tokens.vocabulary import Vocabulary
from ..constraints.tree import Started
from ..hmm.base import Hmm
from ..utils.caches import bounded
from .pacing import Wait

_SHARE = 0.7  # of a keyword's cost; the many places where it could stand make up for the rest
_RAREST, _LITTLE = 1e-9, 0.01


class Progress(NamedTuple):
    places: tuple[int, int]  # in the graphs of the format and of its outline
    wait: Wait = Wait()


@dataclass(frozen=True, eq=False)
class _Surprisals:
    """Stands for an HMM in the cache of graphs, which must not keep one alive."""

    nats: np.ndarray  # [V]


_surprisals = WeakKeyDictionary[Hmm, _Surprisals]()


class InnerKeywords:
    def __init__(self, whole: Started, outline: Started, vocabulary: Vocabulary, hmm: Hmm) -> None:
        if hmm not in _surprisals:
            _surprisals[hmm] = _Surprisals(-np.log(hmm.unigram().clip(_RAREST, 0.5)).astype(np.float32))
        self._graphs = [_graph(dfa, vocabulary, _surprisals[hmm]) for dfa, _ in (whole, outline)]
        self.start = Progress((whole[1], outline[1]))
        self._rows = LRUCache[tuple[int, int], np.ndarray](16)

    def after(self, progress: Progress, token: int) -> Progress:
        (whole, outline), before = progress.places, self._owed(progress.places)
        places = self._graphs[0].after(whole, token), self._graphs[1].after(outline, token)
        if not before:
            return Progress(places)
        passed_over = bool(self._owed_after(progress.places).min() < before - _LITTLE)
        return Progress(places, progress.wait.after(self._owed(places), passed_over))

    def log_met(self, progress: Progress) -> np.ndarray | np.float32:
        """[V]"""
        share = _SHARE * progress.wait.urge
        return -share * self._owed_after(progress.places) if self._owed(progress.places) else np.float32(0)

    def _owed(self, places: tuple[int, int]) -> float:
        """What the keywords still add, in nats. It is 0 where the outline has lost its way."""
        owed = self._graphs[0].cost(places[0]) - self._graphs[1].cost(places[1])
        return owed if _LITTLE < owed < np.inf else 0.0

    def _owed_after(self, places: tuple[int, int]) -> np.ndarray:
        """[V]: never more than before, or an optional piece that holds keywords would be shunned."""
        if (row := self._rows.get(places)) is None:
            both = (graph.moves(at) for graph, at in zip(self._graphs, places, strict=True))
            costs = [it.spread(np.where(it.costs < np.inf, it.costs, np.nan), np.nan) for it in both]
            row = self._rows[places] = np.fmin(costs[0] - costs[1], self._owed(places)).clip(0)
        return row


@bounded(24, size=lambda graph: graph.nbytes + 32_768)
def _graph(dfa: Dfa, vocabulary: Vocabulary, surprisals: _Surprisals) -> TokenGraph:
    return cost_graph(dfa, vocabulary, surprisals.nats)
