"""Chooses the automata whose lookaheads, multiplied, stand for the constraint's.

One automaton for everything is exact. Past the budget, keywords go in small groups K_j, each together
with the shape S of the text (its length, ending and regex) where that fits:

    p(α) ≈ p(S) · Π_j p(K_j and S) / p(S)

What is still too large for the full HMM is looked ahead with its token frequencies alone.
"""

from dataclasses import dataclass

from ..constraints.tokens.automaton import TokenAutomaton, product, product_of
from ..constraints.tokens.byte_automaton import ByteAutomaton
from ..constraints.tree import Role

# Each budget is in table rows: states × max_tokens. A wide state's row has all the hidden states.
EXACT_WIDE_ROWS = 8_192
APPROXIMATE_WIDE_ROWS = 12_288
ROWS = 1_000_000
UNIGRAM_ROWS = 8_000_000
_GROUP_CELLS = 1_000_000


@dataclass(frozen=True)
class Factor:
    automaton: TokenAutomaton
    power: int = 1
    unigram: bool = False


def choose_factors(byte_dfa: ByteAutomaton, max_tokens: int) -> tuple[list[Factor], bool]:
    """The factors, and whether they are exact."""
    if byte_dfa.product and _fits([byte_dfa.product], max_tokens, EXACT_WIDE_ROWS):
        return [Factor(byte_dfa.product)], not byte_dfa.unlifted

    def in_role(*roles: Role) -> list[TokenAutomaton]:
        return [a for a in byte_dfa.automata if byte_dfa.parts[a.parts[0]].source.role in roles]

    keywords, bans, shapes = in_role("keyword", "order"), in_role("ban"), in_role("shape", "ending")
    shape = product_of(shapes, _GROUP_CELLS)
    for size in (5, 3, 2, 1):
        groups = _grouped(keywords, size, max_tokens)
        if groups is None:
            continue
        if shape and (joint := _each_with(groups, shape, max_tokens)):
            factors = [*map(Factor, joint + bans), Factor(shape, 1 - len(joint))]
        elif shape and size > 1:
            continue
        else:
            factors = [*map(Factor, groups + shapes + bans)]
        if _fits([factor.automaton for factor in factors], max_tokens, APPROXIMATE_WIDE_ROWS):
            return [factor for factor in factors if factor.power], False
    return _cheapest_first(keywords + bans + shapes, max_tokens), False


def _fits(automata: list[TokenAutomaton], max_tokens: int, wide_rows: int) -> bool:
    rows, wide = sum(len(a.table) for a in automata), sum(a.wide_states for a in automata)
    return rows * max_tokens <= ROWS and wide * max_tokens <= wide_rows


def _grouped(keywords: list[TokenAutomaton], size: int, max_tokens: int) -> list[TokenAutomaton] | None:
    if (len(keywords) // size << size) * max_tokens > APPROXIMATE_WIDE_ROWS:
        return None
    groups = [
        product_of(keywords[at : at + size], _GROUP_CELLS * size) for at in range(0, len(keywords), size)
    ]
    return [group for group in groups if group] if all(groups) else None


def _each_with(
    groups: list[TokenAutomaton], shape: TokenAutomaton, max_tokens: int
) -> list[TokenAutomaton] | None:
    joint: list[TokenAutomaton] = []
    for group in groups:
        both = product(group, shape, 4 * _GROUP_CELLS)
        if not both or not _fits([*joint, both, shape], max_tokens, APPROXIMATE_WIDE_ROWS):
            return None
        joint.append(both)
    return joint


def _cheapest_first(automata: list[TokenAutomaton], max_tokens: int) -> list[Factor]:
    full: list[TokenAutomaton] = []
    rough: list[TokenAutomaton] = []
    for automaton in sorted(automata, key=lambda automaton: automaton.wide_states):
        if _fits([*full, automaton], max_tokens, APPROXIMATE_WIDE_ROWS):
            full.append(automaton)
        elif sum(len(a.table) for a in [*rough, automaton]) * max_tokens <= UNIGRAM_ROWS:
            rough.append(automaton)
    return [*map(Factor, full), *(Factor(automaton, unigram=True) for automaton in rough)]
