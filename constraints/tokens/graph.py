"""A large DFA over tokens, with no table: each state's cost to acceptance, and its tokens on demand."""

from string import ascii_letters
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ...errors import TooComplex
from ...utils.caches import bounded
from ..automata.dfa import Dfa
from ..automata.tables import FAR, distances
from .readers import reader_for, reads_past_ascii, trie_of, word_proxies
from .vocabulary import Vocabulary
from .walks import FIRST_RAW, Reader, costs_from, live_tokens, token_edges

# Limits on the nodes of the vocabulary's trie that are tried: some 400,000 take a millisecond.
QUICK_WORK, WORK = 4_000_000, 200_000_000
_NARROW = 12  # characters that may follow a state, up to which all its tokens are always tried
_Edges = tuple[np.ndarray, np.ndarray]  # from `token_edges`


class Moves(NamedTuple):
    """The tokens that keep a state alive, shortest first."""

    tokens: np.ndarray
    targets: np.ndarray
    costs: np.ndarray  # from each target to acceptance
    proxies: np.ndarray  # [V] the token that stands for each, among `tokens` if it is alive

    def spread(self, values: np.ndarray, dead: float) -> np.ndarray:
        """[V], from a value for each of `tokens`."""
        result = np.full(len(self.proxies), dead, values.dtype)
        result[self.tokens] = values
        return result.take(self.proxies)


class TokenGraph:
    """A cost is that of a real path, so it always suffices. If the graph is `exact`, no path is cheaper.

    A place `at` is a state of the DFA, or a pair as in `walks.py`. The dead state costs infinity.
    """

    def __init__(
        self, dfa: Dfa, vocabulary: Vocabulary, reader: Reader, found: _Edges, costs: np.ndarray, exact: bool
    ) -> None:
        self.dfa, self.vocabulary, self._reader, self.exact = dfa, vocabulary, reader, exact
        self.past_ascii, self._alike = (
            reads_past_ascii(dfa.table, reader, vocabulary),
            _treats_words_alike(dfa),
        )
        edges, pairs = found
        names = pairs[:, 0] + len(dfa.table) * pairs[:, 1].astype(np.int64)
        self._names = np.sort(names, kind="stable")  # [vertices] their places
        ranks = self._names.searchsorted(names).astype(np.int32)
        sources, targets, tokens = ranks[edges[:, 0]], ranks[edges[:, 1]], edges[:, 2]
        backwards = csr_array((costs[tokens].astype(float), (targets, sources)), shape=(len(names),) * 2)
        goals = np.flatnonzero(dfa.accept)
        total, nexts, _ = dijkstra(backwards, indices=goals, return_predecessors=True, min_only=True)
        self.costs, taken = total.astype(np.float32), nexts[sources] == targets  # [vertices], [edges]
        self._steps = np.full((len(names), 2), -1, np.int32)  # the cheapest path's next vertex and token
        self._steps[sources[taken]] = np.c_[targets[taken], tokens[taken]]
        singles = [vocabulary.byte_tokens.get(byte) for byte in vocabulary.loose_bytes if byte < 0xC0]
        self._byte_cost = max((np.inf if it is None else float(costs[it]) for it in singles), default=np.inf)
        self.nbytes = sum(each.nbytes for each in (dfa.table, self._names, self.costs, self._steps, *reader))

    def cost(self, at: int) -> float:
        return (self.costs[at] if at < len(self.dfa.table) else self._costs(np.array([at]))).item()

    def moves(self, at: int, every: bool = False) -> Moves:
        """Unless `every` token is wanted, a few words stand for all where only their length matters."""
        vocabulary, sampled = self.vocabulary, not every and at < len(self._alike) and self._alike[at]
        trie = trie_of(vocabulary, "few words") if sampled else trie_of(vocabulary)
        tokens, targets = live_tokens(trie, self._reader, self.dfa.table, self.past_ascii, at)
        return Moves(
            tokens, targets, self._costs(targets), word_proxies(vocabulary) if sampled else vocabulary.numbers
        )

    def after(self, at: int, token: int) -> int:
        (inside, state), vocabulary = divmod(at, len(self.dfa.table)), self.vocabulary
        end = vocabulary.ends.item(token)
        for letter in vocabulary.letters[end - vocabulary.lengths.item(token) : end].tolist():
            column = self._reader.columns.item(letter)
            if column <= FIRST_RAW and (step := self._reader.decoder.item(inside, FIRST_RAW - column)):
                column, inside = -1 - step, max(step, 0)
            elif column < 0 or inside:
                return 0
            if not inside and not (state := self.dfa.table.item(state, column)):
                return 0
        return state + len(self.dfa.table) * inside

    def path(self, at: int) -> tuple[int, ...]:
        """The cheapest tokens to acceptance. The cost must be finite."""
        tokens = list[int]()
        while at >= len(self.dfa.table):  # the graph need not hold every pair
            moves = self.moves(at)
            tokens.append(moves.tokens.item(best := int(moves.costs.argmin())))
            at = moves.targets.item(best)
        while (target := self._steps.item(at, 0)) >= 0:
            tokens.append(self._steps.item(at, 1))
            at = target
        return tuple(tokens)

    def _costs(self, places: np.ndarray) -> np.ndarray:
        return costs_from(self._reader, self.dfa.table, self._names, self.costs, self._byte_cost, places)


@bounded(48, size=lambda graph: graph.nbytes + 32_768)
def distance_graph(dfa: Dfa, vocabulary: Vocabulary, thorough: bool = False) -> TokenGraph:
    """Costs in tokens. They are exact if that is quick, or if `thorough` and within the limit."""
    if thorough and (usual := distance_graph(dfa, vocabulary)).exact:
        return usual
    reader, ones = reader_for(dfa.alphabet, vocabulary), np.ones(len(vocabulary), np.float32)
    if len(dfa.table) * trie_of(vocabulary).ascii_units < (work := WORK if thorough else QUICK_WORK):
        tries = trie_of(vocabulary), trie_of(vocabulary, "few words")
        past_ascii, alike = reads_past_ascii(dfa.table, reader, vocabulary), _treats_words_alike(dfa)
        if len((found := token_edges(tries, reader, dfa.table, past_ascii, alike, ones, work))[1]):
            return TokenGraph(dfa, vocabulary, reader, found, ones, exact=True)
    return distance_graph(dfa, vocabulary) if thorough else cost_graph(dfa, vocabulary, ones, reader)


def cost_graph(
    dfa: Dfa, vocabulary: Vocabulary, costs: np.ndarray, reader: Reader | None = None
) -> TokenGraph:
    """For positive `costs` [V]. Of many next characters, only those that bring the end nearer are tried."""
    reader = reader or reader_for(dfa.alphabet, vocabulary)
    sizes = np.bincount(reader.columns[reader.columns >= 0], minlength=dfa.table.shape[1]).astype(np.int32)
    sizes[reader.below] = np.maximum(sizes[reader.below], 1)
    table = dfa.table * (sizes > 0)  # no token spells the other columns
    distance, wide = distances(table, dfa.accept), np.flatnonzero((table != 0) @ sizes > _NARROW)
    table[wide] *= distance.take(table[wide]) < distance[wide, None]
    singles = dfa.alphabet.read("".join(chr(byte) for byte in vocabulary.byte_tokens if byte < 0x80))
    past_ascii = reads_past_ascii(table, reader, vocabulary)
    past_ascii[wide] &= ~table[wide][:, np.unique(singles)].any(1)
    # Where most words still come nearer, as under a least length, a sample of the tokens does as well.
    letters, counts = np.unique(dfa.alphabet.read(ascii_letters), return_counts=True)
    sample = (table[:, letters] != 0) @ counts > _NARROW
    sample |= sample.take(table[:, [*letters, dfa.alphabet.column(" ")]]).any(1)
    tries = trie_of(vocabulary), trie_of(vocabulary, "few tokens")
    if not len((found := token_edges(tries, reader, table, past_ascii, sample, costs, WORK))[1]):
        raise TooComplex(
            f"passes the limit of {WORK:,} steps to measure the automaton in tokens", "constraints"
        )
    return TokenGraph(dfa, vocabulary, reader, found, costs, exact=False)


def _treats_words_alike(dfa: Dfa) -> np.ndarray:
    """[S]: whether only its length, and a space before it, decide where a word of ASCII letters leads."""
    targets = dfa.table[:, np.unique(dfa.alphabet.read(ascii_letters))]
    alike = distances(targets[:, :1].copy(), (targets != targets[:, :1]).any(1)) == FAR
    return alike & alike[dfa.table[:, dfa.alphabet.column(" ")]]
