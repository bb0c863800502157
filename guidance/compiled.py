"""A constraint compiled for one vocabulary, HMM and budget of tokens. Constraint states share it."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..constraints.automata.compile import Part, compile_parts
from ..constraints.fitting import compile_fitted
from ..constraints.parse import parse
from ..constraints.tokens.byte_automaton import ByteAutomaton
from ..constraints.tokens.first_witness import enough_tokens
from ..constraints.tokens.guarantee import Guarantee
from ..constraints.tokens.horizon import Horizon
from ..constraints.tokens.vocabulary import Vocabulary
from ..constraints.tree import All, Constraint
from ..hmm.base import Hmm
from ..store.hmm_sources import find_hmm, read_hmm
from .guide import Guide, Kind


class CompiledConstraint:
    """Making one is the slow part of a request. It raises `Unsatisfiable` or `TooComplex`."""

    def __init__(
        self, parts: list[Part], vocabulary: Vocabulary, hmm: Hmm, horizon: Horizon, with_lengths: bool = True
    ) -> None:
        """Unless `with_lengths`, the lookahead leaves counts of words and the like to the search."""
        lengths = [] if with_lengths else [part for part in parts if part.source.hints().length]
        guided = [part for part in parts if part not in lengths] or compile_parts(All(), "")
        # The guide's parts come first, so that it can read the states of the whole.
        self.vocabulary, self.byte_dfa = vocabulary, ByteAutomaton(guided + lengths, vocabulary)
        self.guarantee, started = Guarantee(self.byte_dfa, horizon), time.perf_counter()
        self.guide = Guide(hmm, ByteAutomaton(guided, vocabulary) if lengths else self.byte_dfa, horizon)
        self.kind: Kind = "approximate" if lengths and self.guide.kind == "exact" else self.guide.kind
        self.table_seconds = time.perf_counter() - started


def least_tokens(
    vocabulary: Vocabulary, constraints: Constraint | Mapping[str, Any], prompt: str = ""
) -> int:
    """The smallest `max_tokens` that is known to work. It raises what any `max_tokens` would."""

    def enough(parts: list[Part]) -> int:
        # The search may depend on the order of the parts, of which `CompiledConstraint` has two.
        orders = {tuple(parts), tuple(sorted(parts, key=lambda part: bool(part.source.hints().length)))}
        return max(enough_tokens(ByteAutomaton(list(order), vocabulary)) for order in orders)

    constraint, least = parse(constraints), 1
    # A bound that is dropped under one `max_tokens` may bind under the next.
    while (needed := compile_fitted(constraint, prompt, vocabulary, least, enough)) > least:
        least = needed
    return least


def load_hmm(source: str | Path, vocabulary: Vocabulary) -> Hmm:
    """`source` is a model's name or folder, an HMM file, or a Ctrl-G checkpoint."""
    return read_hmm(find_hmm(str(source)), vocabulary)


def prompt_text(vocabulary: Vocabulary, prompt: Sequence[int]) -> str:
    """Padding and other special tokens spell nothing, but they do part the words on either side."""
    return b"".join(vocabulary.spellings[token] or b"\0" for token in prompt).decode(errors="replace")
