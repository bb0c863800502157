"""A list of banned words, as training asks about it: token by token, after many prompts."""

import numpy as np

from ...constraints.automata.compile import compile_parts
from ...constraints.tokens.byte_automaton import ByteAutomaton, State
from ...constraints.tokens.vocabulary import Vocabulary
from ..flags import ban_of


class Banned:
    def __init__(self, words: list[str], vocabulary: Vocabulary) -> None:
        self.constraint = ban_of(words)
        self.byte_dfa = ByteAutomaton(compile_parts(self.constraint, ""), vocabulary)
        self.vocabulary = vocabulary
        self.whole = vocabulary.writable & ~vocabulary.partial  # [V] tokens that are whole characters

    def after(self, prompt: str) -> State:
        """A list's automaton is the same after every prompt; only its start differs."""
        starts = [part.start for part in compile_parts(self.constraint, prompt)]
        return State((*starts, *self.byte_dfa.start.parts[len(starts) :]), b"")

    def is_clean(self, text: str) -> bool:
        return self.byte_dfa.accepts(self.byte_dfa.read(self.byte_dfa.start, text.encode()))

    def completing(self, state: State) -> np.ndarray:
        """[V]: the tokens that finish a listed word, even if more letters might yet make it another word."""
        needed = [self.byte_dfa.characters_needed(part, state) for part in range(len(self.byte_dfa.asked))]
        return self.whole & (np.maximum.reduce(needed) > 0)
