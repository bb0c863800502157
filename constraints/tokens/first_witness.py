"""Chooses the search for a constraint, and finds the first witness or refuses."""

from typing import NamedTuple

from .. import limits
from .automaton import TokenAutomaton
from .byte_automaton import ByteAutomaton
from .graph_search import GraphSearch
from .horizon import Horizon
from .proofs import exact_automaton, refusal, refuse_conflicts
from .witness import Search

_ROOMY = 16_384  # tokens


class _Outcome(NamedTuple):
    search: Search
    witness: tuple[int, ...] | None  # it may be too long
    exact: TokenAutomaton | None = None
    fewest: float = 0  # no text has fewer tokens


def first_witness(byte_dfa: ByteAutomaton, horizon: Horizon) -> tuple[Search, tuple[int, ...]]:
    """Raises `Unsatisfiable` or `TooComplex`. A `max_tokens` that the refusal names always works."""
    outcome = _outcome(byte_dfa, horizon)
    if outcome.witness is None or len(outcome.witness) > horizon.max_tokens:
        enough = None if outcome.witness is None else len(outcome.witness)
        raise refusal(byte_dfa, horizon, outcome.exact, enough, outcome.fewest)
    return outcome.search, outcome.witness


def enough_tokens(byte_dfa: ByteAutomaton) -> int:
    """What the refusal of too small a `max_tokens` advises."""
    witness = _outcome(byte_dfa, Horizon(0, 0)).witness
    return len(first_witness(byte_dfa, Horizon(0, _ROOMY))[1] if witness is None else witness)


def _outcome(byte_dfa: ByteAutomaton, horizon: Horizon) -> _Outcome:
    """Tries ever slower searches. The last ignores `max_tokens`, so its advice can be repeated."""
    search = GraphSearch(byte_dfa, horizon) if byte_dfa.large else Search(byte_dfa, horizon, byte_dfa.product)
    if (witness := _find(search)) is not None:
        return _Outcome(search, witness)
    refuse_conflicts(byte_dfa)
    if not byte_dfa.large and not search.whole:  # the other way to rank tokens has other blind spots
        search.focused = not search.focused
        if (witness := _find(search, limits.SEARCH_WORK // 8)) is not None:
            return _Outcome(search, witness)
        search.focused = not search.focused
    roomy = Horizon(horizon.min_tokens, horizon.min_tokens + _ROOMY)
    exact, fewest = None, 0.0
    if isinstance(search, GraphSearch):
        quick, search = search, GraphSearch(byte_dfa, horizon, thorough=True)
        if search.graph.exact and not quick.graph.exact and (witness := _find(search)) is not None:
            return _Outcome(search, witness)
        fewest = search.fewest
    # Either there is no witness, or it needs a character that the rough reading mistakes.
    settled = fewest > horizon.max_tokens or search.decides
    if not settled and (exact := exact_automaton(byte_dfa)):
        if (witness := _find(by_table := Search(byte_dfa, horizon, exact))) is not None:
            return _Outcome(by_table, witness)
        search = search if byte_dfa.large else by_table
    wider = (
        GraphSearch(byte_dfa, roomy, thorough=True)
        if byte_dfa.large
        else Search(byte_dfa, roomy, search.whole)
    )
    return _Outcome(search, _find(wider, limits.SEARCH_WORK // 2), exact, fewest)


def _find(search: Search, work: int = limits.SEARCH_WORK) -> tuple[int, ...] | None:
    return search.find(search.start, work // search.work_per_step)
