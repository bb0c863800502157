"""Where the schema rules out what the model would write after a value, the value still ends."""

import json

import numpy as np
import pytest
import tiny
from foreword.constraints import json_schema

PIECES = [*'{}[]":,. \nax01Z', '{"', '":', ' "', '",', '"}', '"]']
STRINGS = {"items": {"type": "string"}}


def written(schema, wanted, prompt="", liked=None):
    """The model wants the next piece of `wanted`. Failing that, it likes letters and digits."""
    words = tiny.vocabulary(PIECES)

    def logits_of(tokens):
        rest = wanted.encode()[len(words.spell(tokens)) - len(prompt) :]
        best = max((it for it in words.spellings if rest.startswith(it)), key=len)
        return np.array(
            [20.0 if it == best else max(5 * it.isalnum(), 16 * (it == liked)) for it in words.spellings]
        )

    generator = tiny.generator(PIECES, logits_of)
    return generator.generate(prompt, json_schema(schema), decoding="greedy").choices[0].text


@pytest.mark.parametrize(
    ("kind", "wanted", "text"),
    [("string", '{"a": "a", "x"', '{"a": "a"}'), ("integer", '{"a": 1, "x"', '{"a": 1}')],
)
def test_a_wish_for_another_property_ends_the_value(kind, wanted, text):
    assert written({"properties": {"a": {"type": kind}}, "required": ["a"]}, wanted) == text


def test_a_wish_for_an_item_of_another_type_does_not_leave_the_list_empty():
    assert written(STRINGS, '[1a"]', liked=b"]") == '["a"]'
    assert written(STRINGS, "[]") == "[]"


def test_a_time_without_a_zone_gets_no_fraction():
    assert written({"format": "time"}, '"10:10:00""', liked=b".") == '"10:10:00Z"'


def test_a_list_that_repeats_itself_ends_unless_its_items_are_labels():
    wanted = '["a", "ax", "x", "a", "x", "a"]'
    assert written(STRINGS, wanted, liked=b'"]') == '["a", "ax", "x", "a"]'
    assert written(STRINGS, wanted) == wanted
    assert written(STRINGS, wanted, "a x\n", liked=b'"]') == wanted
    assert written(STRINGS | {"minItems": 6}, wanted, liked=b'"]') == wanted
    assert written(STRINGS, json.dumps(["a"] * 12), "a\n") == json.dumps(["a"] * 9)
