"""A constraint compiled for one vocabulary, HMM and budget of tokens. Constraint states share it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ..constraints.automata.compile import Part, compile_parts
from ..constraints.tokens.byte_automaton import ByteAutomaton
from ..constraints.tokens.guarantee import Guarantee
from ..constraints.tokens.horizon import Horizon
from ..constraints.tokens.vocabulary import Vocabulary
from ..constraints.tree import All
from ..hmm.base import Hmm
from ..store.hmm_sources import find_hmm, read_hmm
from .guide import Guide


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
        self.kind: Literal["exact", "approximate"] = "approximate" if lengths else self.guide.kind
        self.table_seconds = time.perf_counter() - started


def load_hmm(source: str | Path, vocabulary: Vocabulary) -> Hmm:
    """`source` is a model's name or folder, an HMM file, or a Ctrl-G checkpoint."""
    return read_hmm(find_hmm(str(source)), vocabulary)


def prompt_text(vocabulary: Vocabulary, prompt: Sequence[int]) -> str:
    """Padding and other special tokens spell nothing, but they do part the words on either side."""
    return b"".join(vocabulary.spellings[token] or b"\0" for token in prompt).decode(errors="replace")
