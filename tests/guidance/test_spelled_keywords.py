"""Many keywords that the vocabulary can only spell letter by letter, or byte by byte."""

import re

import numpy as np
import pytest
import tiny
from foreword.constraints import check
from foreword.constraints.tokens import byte_automaton
from foreword.errors import Unsatisfiable
from foreword.guidance import ConstraintState
from foreword.guidance.compiled import least_tokens

RUSSIAN = ["зима", "озеро", "сад", "дорога", "солнце", "книга", "город", "окно", "музыка", "дерево"]
WORDS = tiny.vocabulary([*(bytes([byte]) for byte in range(256)), *"оаеир", b" \xd0", b"\xd0\xbe\xd0"])


@pytest.mark.parametrize("count", [{"min": 1}, {"min": 1, "max": 1}], ids=["present", "once"])
def test_they_are_all_written_within_the_least_tokens_and_with_room(count, monkeypatch):
    monkeypatch.setattr(byte_automaton, "product_of", lambda automata: None)  # as with a real vocabulary
    rule, hmm = (
        {"include": [{"text": word, "count": count} for word in RUSSIAN]},
        tiny.random_hmm(0, len(WORDS)),
    )
    least, noise = least_tokens(WORDS, rule), np.random.default_rng(0)
    assert least <= len(" ".join(RUSSIAN).encode())
    with pytest.raises(Unsatisfiable, match=re.escape(f"max_tokens of {least} would do")):
        ConstraintState.start(WORDS, hmm, rule, max_tokens=8)
    for most in (least, least + 20):
        state, tokens = ConstraintState.start(WORDS, hmm, rule, max_tokens=most), []
        while not state.may_end():
            tried = [int(noise.choice(state.candidates().nonzero()[0]))] * (len(tokens) < 20)
            token, state = next(
                (t, after) for t in [*tried, state.safe_token()] if (after := state.try_advance(t))
            )
            tokens.append(token)
        assert len(tokens) <= most and check(WORDS.spell(tokens).decode(), rule).satisfied
