"""Keeps words whole. A model would glue them to dodge a ban ("provenly") or a count ("haveaccess")."""

import numpy as np

from ...constraints.tokens.byte_automaton import State
from ...guidance.compiled import CompiledConstraint
from .hypothesis import Hypothesis
from .logit_terms import PENALTY, Term, penalty_if_implausible
from .token_sets import token_sets


class WholeWords:
    def __init__(self, compiled: CompiledConstraint) -> None:
        self._byte_dfa, self._sets = compiled.byte_dfa, token_sets(compiled.vocabulary)
        sources = [part.source for part in self._byte_dfa.asked]
        self._bans = [index for index, source in enumerate(sources) if source.role == "ban"]
        holes = [source.hints().holes for source in sources]
        self._inner_bans = [index for index, its in enumerate(holes) if any(it.role == "ban" for it in its)]
        # A regex may want any characters together.
        self._free = all(source.hints().prose or source.role == "ending" for source in sources) and not any(
            holes
        )
        hints = [part.hints() for source, its in zip(sources, holes, strict=True) for part in its or [source]]
        limited = any(each.length and each.length.max is not None for each in hints)
        self.active = bool(self._bans or self._inner_bans) or (limited and (self._free or any(holes)))
        self._limited = limited
        asked = [form for each in hints for forms in [[each.literal], *each.whole_words] for form in forms]
        self._asked = {word for form in asked for word in form.split()} if self.active else set[str]()
        self._starts = [
            token for word in self._asked for token in self._sets.prefixes_of(f" {word}".encode())
        ]
        self._completing: dict[tuple[int, int], np.ndarray] = {}

    def penalise(self, hypothesis: Hypothesis, in_hole: bool, bias: np.ndarray) -> list[Term]:
        """Lowers `bias` [V] for completing a banned word, and by its terms for an implausible join."""
        text, state = hypothesis.text, hypothesis.state.rows[0].position.state
        word = "" if text[-1:].isspace() else "".join(text.split()[-1:])
        rests = [asked[len(word) :].encode() for asked in self._asked if word and asked.startswith(word)]
        spared = self._starts + [token for rest in rests for token in self._sets.prefixes_of(rest)]
        kept, pressed = bias[spared], self._limited
        for index in self._bans + self._inner_bans * in_hole:
            if (key := (index, state.parts[index])) not in self._completing:
                self._completing[key] = self._banned(index, state)
            bias[self._completing[key]] -= PENALTY
            pressed |= bool(len(self._completing[key]))
        bias[spared] = kept
        if not (word and pressed and (self._free or in_hole)) or state.pending:
            return []
        joining = self._sets.joining_mask.copy()
        joining[spared] = False
        return [penalty_if_implausible(joining)]

    def _banned(self, index: int, state: State) -> np.ndarray:
        """The tokens after which only more letters could save the text."""
        if index in self._bans:
            return np.flatnonzero(self._byte_dfa.characters_needed(index, state))
        dfa, targets = self._byte_dfa.parts[index].dfa, self._byte_dfa.targets(index, state)
        ends, letters = (dfa.table[:, list(map(dfa.alphabet.column, chars))] for chars in (' ."', "qé"))
        return np.flatnonzero(letters[targets].all(1) & ~ends[targets].any(1))
