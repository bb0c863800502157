"""Keeps words whole. A model would glue them to dodge a ban ("provenly") or a count ("haveaccess")."""

import numpy as np

from ...constraints.kinds.sequence import prose_holes
from ...guidance.compiled import CompiledConstraint
from .hypothesis import Hypothesis
from .token_sets import token_sets

PENALTY = 12.0  # nats. It is finite, so a preference gives way where the constraint leaves no other token.
_PLAUSIBLE = 6.0  # nats below the likeliest token, within which the model itself may go on inside a word


class WholeWords:
    def __init__(self, compiled: CompiledConstraint) -> None:
        self._byte_dfa, self._sets = compiled.byte_dfa, token_sets(compiled.vocabulary)
        sources = [part.source for part in self._byte_dfa.asked]
        self._bans = [index for index, source in enumerate(sources) if source.role == "ban"]
        sources = [part for source in sources for part in prose_holes(source) or [source]]
        hints = [source.hints() for source in sources]
        limited = any(each.length and each.length.max is not None for each in hints)
        # A regex may want any characters together.
        free = all(each.prose or source.role == "ending" for each, source in zip(hints, sources, strict=True))
        self.active = bool(self._bans) or (limited and free)
        self._shuns_joins, self._limited = free, limited
        asked = [form for each in hints for forms in [[each.literal], *each.whole_words] for form in forms]
        self._asked = {word for form in asked for word in form.split()} if self.active else set[str]()
        self._starts = [
            token for word in self._asked for token in self._sets.prefixes_of(f" {word}".encode())
        ]
        self._completing: dict[tuple[int, int], np.ndarray] = {}

    def penalise(self, hypothesis: Hypothesis, logits: np.ndarray, bias: np.ndarray) -> None:
        """Lowers `bias` [V] for tokens that complete a banned word, or that the model would not join on."""
        text, state = hypothesis.text, hypothesis.state.rows[0].position.state
        word = "" if text[-1:].isspace() else "".join(text.split()[-1:])
        rests = [asked[len(word) :].encode() for asked in self._asked if word and asked.startswith(word)]
        spared = self._starts + [token for rest in rests for token in self._sets.prefixes_of(rest)]
        kept, pressed = bias[spared], self._limited
        for index in self._bans:  # after such a token, only more letters could save the text
            if (key := (index, state.parts[index])) not in self._completing:
                self._completing[key] = np.flatnonzero(self._byte_dfa.characters_needed(index, state))
            bias[self._completing[key]] -= PENALTY
            pressed |= bool(len(self._completing[key]))
        if word and pressed and self._shuns_joins and not state.pending:
            bias -= np.float32(PENALTY) * (self._sets.joining_mask & (logits < logits.max() - _PLAUSIBLE))
        bias[spared] = kept
