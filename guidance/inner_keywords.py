"""Guides the keywords inside a format, such as those of one JSON string, without guiding the format.

A format's *outline* is the same format without its keywords. With c the cost in nats of the likeliest way
to finish, by token frequencies alone, what the keywords still add is

    −log p(keywords | format) ≈ c(format) − c(outline)

The tokens that the format dictates cost the same in both, so nothing hurries the text towards them.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import LRUCache

from ..constraints.automata.dfa import Dfa
from ..constraints.tokens.graph import TokenGraph, cost_graph
from ..constraints.tokens.vocabulary import Vocabulary
from ..constraints.tree import Started
from ..hmm.base import Hmm
from ..utils.caches import bounded

_SHARE = 0.75  # of a keyword's cost; the rest is made up for by the many places where it could stand
_RAREST = 1e-9
Places = tuple[int, int]  # in the graphs of the format and of its outline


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
        self.start: Places = whole[1], outline[1]
        self._rows = LRUCache[Places, np.ndarray](16)

    def after(self, places: Places, token: int) -> Places:
        return self._graphs[0].after(places[0], token), self._graphs[1].after(places[1], token)

    def log_met(self, places: Places) -> np.ndarray | np.float32:
        """[V]. No token scores below the text so far, or an optional piece with keywords would be shunned."""
        owed = self._graphs[0].cost(places[0]) - self._graphs[1].cost(places[1])
        if not 0.01 < owed < np.inf:
            return np.float32(0)
        if (row := self._rows.get(places)) is None:
            both = (graph.moves(at) for graph, at in zip(self._graphs, places, strict=True))
            costs = [
                moves.spread(np.where(moves.costs < np.inf, moves.costs, np.nan), np.nan) for moves in both
            ]
            row = self._rows[places] = np.float32(-_SHARE) * np.fmin(costs[0] - costs[1], owed).clip(0)
        return row


@bounded(24, size=lambda graph: graph.nbytes + 32_768)
def _graph(dfa: Dfa, vocabulary: Vocabulary, surprisals: _Surprisals) -> TokenGraph:
    return cost_graph(dfa, vocabulary, surprisals.nats)
