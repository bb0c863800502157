"""A JSON value closes within `max_tokens`, whatever the model wants."""

import json

import numpy as np
import pytest
import tiny
from foreword.constraints import json_schema
from foreword.errors import Unsatisfiable
from foreword.guidance.compiled import least_tokens
from jsonschema import Draft202012Validator, FormatChecker

PIECES = [bytes([byte]) for byte in range(256)] + ['{"', '": ', '", "', '"}', "[[", "99", '\\"', "é"]
SCHEMAS = {
    "any object": {"type": "object"},
    "record": {
        "properties": {
            "a": {"type": "string", "minLength": 2},
            "b": {"type": "array", "items": {"type": "number", "exclusiveMinimum": 5}, "minItems": 2},
            "c": {"type": "string", "format": "date"},
        },
        "required": ["a", "b", "c"],
    },
    "tree": {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"type": "string", "maxLength": 3}]}},
    "keyword": {"type": "string", "x-constraints": {"include": ["ab"], "exclude": ["a"]}},
}
WISHES = [b" ", b"\n", b"[", b"9", b"\\", b'"', b"a", b"\xf0", b""]  # the last is the end token
SEARCHES = [{"decoding": "greedy"}, {"seed": 1}, {"beams": 2}, {"particles": 2, "seed": 2}]


@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=SCHEMAS)
def test_hostile_models_write_valid_values(schema):
    generator, rule = tiny.generator(PIECES), json_schema(schema)
    least, validator = (
        least_tokens(generator.vocabulary, rule),
        Draft202012Validator(schema, format_checker=FormatChecker()),
    )
    for i, wish in enumerate(WISHES):
        noise, liked = (
            tiny.random_logits(i, len(PIECES) + 1),
            np.array(generator.vocabulary.spellings, object) == wish,
        )
        generator._model.lm.logits_of = lambda tokens, noise=noise, liked=liked: noise(tokens) + 40 * liked
        for budget in (least, least + 3 + 2 * i):
            [choice] = generator.generate("", rule, max_tokens=budget, **SEARCHES[i % 4]).choices
            assert validator.is_valid(json.loads(choice.text)) and len(choice.token_ids) <= budget
            assert choice.parsed == json.loads(choice.text)


def test_too_few_tokens_are_refused_before_decoding():
    generator, rule = tiny.generator(PIECES, logits_of=pytest.fail), json_schema(SCHEMAS["record"])
    with pytest.raises(Unsatisfiable):
        generator.generate("", rule, max_tokens=least_tokens(generator.vocabulary, rule) - 1)


def test_the_default_budget_fits_what_the_schema_asks_for():
    schema = {"type": "array", "items": {"enum": [1, 2]}, "minItems": 100}  # 300 tokens here
    assert len(tiny.generator(PIECES).generate("", json_schema(schema), seed=0).choices[0].parsed) >= 100
