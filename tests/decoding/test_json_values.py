"""Where the schema rules out what the model would write after a value, the value still ends."""

import numpy as np
import pytest
import tiny
from foreword.constraints import json_schema

PIECES = [*'{}":, ax1', '{"', '":', ' "', '",', '"}']


@pytest.mark.parametrize(
    ("kind", "wanted", "text"),
    [("string", '{"a": "a", "x"', '{"a": "a"}'), ("integer", '{"a": 1, "x"', '{"a": 1}')],
)
def test_a_wish_for_another_property_ends_the_value(kind, wanted, text):
    words = tiny.vocabulary(PIECES)

    def logits_of(tokens):
        rest = wanted.encode()[len(words.spell(tokens)) :]
        best = max((it for it in words.spellings if rest.startswith(it)), key=len)
        return np.array([20.0 if it == best else 5.0 * it.isalnum() for it in words.spellings])

    rule = json_schema({"properties": {"a": {"type": kind}}, "required": ["a"]})
    assert tiny.generator(PIECES, logits_of).generate("", rule, decoding="greedy").choices[0].text == text
