"""`json_schema`: its automaton against plain `jsonschema`, its checker, and its refusals."""

import enum
import itertools
import json
import operator
import random
from datetime import date
from fractions import Fraction
from typing import Annotated, Literal

import pytest
from foreword.constraints import check, exclude, include, json_schema
from foreword.constraints.automata.compile import compile_whole
from foreword.constraints.schemas.formats import FORMATS
from foreword.constraints.schemas.validation import FORMAT_CHECKER
from foreword.errors import InvalidRequest, TooComplex, Unsatisfiable
from foreword.evaluation.schemas.walks import random_text, takes
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field
from random_schemas import VALUES, random_schema

DRAFT_4, DRAFT_7 = ({"$schema": f"http://json-schema.org/draft-0{n}/schema#"} for n in (4, 7))
STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def automaton(schema, prompt=""):
    return compile_whole(json_schema(schema), prompt, "constraints.")


def writes(started, value):
    return takes(started, json.dumps(value, ensure_ascii=False))


def walks(started, count, seed=0):
    rng = random.Random(seed)
    return [random_text(started, rng, rng.choice([2, 10, 60])) for _ in range(count)]


def test_every_walk_through_a_random_schema_is_valid():
    compiled = 0
    for seed in range(80):
        rng = random.Random(seed)
        schema = random_schema(rng, rng.choice([1, 1, 2]))
        validator = Draft202012Validator(schema)
        try:
            started = automaton(schema)
        except Unsatisfiable:
            assert not any(map(validator.is_valid, VALUES)), seed
            continue
        except (InvalidRequest, TooComplex):
            continue
        compiled += 1
        texts = walks(started, 10, seed)
        assert all(validator.is_valid(json.loads(text)) for text in texts), seed
        assert check(texts[0], json_schema(schema)).satisfied, seed
        assert all(validator.is_valid(value) for value in VALUES if writes(started, value)), seed
    assert compiled > 50


NUMBERS = [
    f"{sign}{whole}{fraction}"
    for sign in ("", "-")
    for whole in (0, 1, 2, 9, 10, 12, 99, 100, 101, 1000)
    for fraction in ("", ".0", ".05", ".07", ".2", ".25", ".250", ".251", ".5", ".99")
    if sign + str(whole) + fraction not in ("-0", "-0.0")
]
TESTS = {"minimum": operator.ge, "maximum": operator.le, "multipleOf": lambda a, b: a % b == 0}
TESTS |= {"exclusiveMinimum": operator.gt, "exclusiveMaximum": operator.lt}


@pytest.mark.parametrize("keyword", TESTS)
def test_numbers_are_exactly_those_that_arithmetic_allows(keyword):
    for bound in (
        (0.01, 0.25, 3, 100) if keyword == "multipleOf" else (-100, -1.25, -0.05, 0, 0.25, 10, 99.99)
    ):
        rule = json_schema({"type": "number", keyword: bound})
        started = compile_whole(rule, "", "")
        wanted = [text for text in NUMBERS if TESTS[keyword](Fraction(text), Fraction(str(bound)))]
        assert [text for text in NUMBERS if takes(started, text)] == wanted
        assert all(check(text, rule).satisfied == (text in wanted) for text in NUMBERS[::9])


def test_no_number_is_endless_or_rounds_onto_its_bound():
    assert not takes(automaton({"type": "number", "exclusiveMaximum": 1}), "0." + "9" * 20)
    started = automaton({"type": "number"})
    assert takes(started, "-1.5e-7") and takes(started, str(2**64))
    assert not any(takes(started, text) for text in ("1e999", "1" * 21, "01", "1.", "-", "-0"))


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_enforced_and_checked(name):
    assert name in FORMAT_CHECKER.checkers, "a package that checks it is missing"
    for text in walks(automaton({"type": "string", "format": name}), 40):
        assert FORMAT_CHECKER.conforms(json.loads(text), name), text


def test_dates_follow_the_calendar():
    started = automaton({"format": "date"})
    for year, month, day in itertools.product(
        (0, 1900, 2000, 2023, 2024), range(14), (0, 1, 28, 29, 30, 31, 32)
    ):
        text = f"{year:04}-{month:02}-{day:02}"
        assert writes(started, text) == FORMAT_CHECKER.conforms(text, "date"), text


def objects(*names, **more):
    return {"type": "object", "properties": dict.fromkeys(names, INTEGER), **more}


TREE = {"properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}, "required": ["kids"]}
EMPTY = STRING | {"minLength": 3, "maxLength": 2}
NAMED = {"id": "#n"} | INTEGER
CASES = {  # a schema, values that are written, and values that are not
    "optional": (objects("a", "ab", "c", required=["ab"]), [{"ab": 1}, {"a": 1, "ab": 2, "c": 3}], [{}]),
    "titled": ({"oneOf": [{"const": n, "title": "A"} for n in (*range(600), 1.0)]}, [0, 599], [1, 1.0]),
    "only listed": (objects("a"), [{}, {"a": 1}], [{"b": 1}, "text"]),
    "no parameters": (objects(), [{}], [{"a": 1}]),
    "additional": (objects("a", additionalProperties=STRING), [{"a": 1, "ab": "", "": ""}], [{"a": ""}]),
    "any object": ({"type": "object"}, [{"é\n": [{"b": {"c": [1.5, None]}}], "d": True}], [[]]),
    "anything": ({}, [1, "a", None, [[[[[]]]]]], [[[[[[[]]]]]]]),
    "counted": (objects("a", "b", "c", minProperties=2, maxProperties=2), [{"a": 1, "c": 1}], [{"b": 1}]),
    "by pattern": ({"patternProperties": {"^x": INTEGER}}, [{"x": 1, "xy": 2}], [{"x": ""}]),
    "names": ({"propertyNames": {"enum": ["a", "b"]}}, [{"b": 1}], [{"c": 1}]),
    "one of": (
        objects("r", "w", "h", oneOf=[{"required": ["r"]}, {"required": ["w", "h"]}]),
        [{"r": 1}, {"w": 1, "h": 1}],
        [{}, {"r": 1, "w": 1, "h": 1}],
    ),
    "overlap": ({"oneOf": [INTEGER, {"type": "number", "minimum": 2}]}, [1, 2.5], [3]),
    "all of": ({"allOf": [objects("a", required=["a"]), objects("b")]}, [{"a": 1, "b": 2}], [{"b": 2}]),
    "if": (
        objects("a", "b", **{"if": {"properties": {"a": {"const": 1}}}, "then": {"required": ["b"]}}),
        [{"a": 1, "b": 0}, {"a": 2}],
        [{"a": 1}],
    ),
    "dependencies": (objects("a", "b", dependencies={"a": ["b"]}), [{"b": 1}, {"a": 1, "b": 1}], [{"a": 1}]),
    "tuple": ({"prefixItems": [STRING, INTEGER], "items": False}, [["a"], ["a", 1]], [[1], ["a", 1, 1]]),
    "old tuple": (DRAFT_7 | {"items": [STRING], "additionalItems": INTEGER}, [["a", 1, 2]], [["a", "b"]]),
    "no tuple": (DRAFT_7 | {"items": True, "additionalItems": False}, [[1]], []),
    "contains": ({"items": INTEGER, "contains": {"const": 7}, "maxContains": 1}, [[1, 7, 2]], [[1], [7, 7]]),
    "unique": ({"items": {"enum": [1, 1.0, "a"]}, "uniqueItems": True}, [["a", 1]], [[1, 1.0], [1, 1]]),
    "length": ({"minLength": 2, "maxLength": 3}, ['"\\', "é😀\n"], ["a", "abcd"]),
    "long": ({"maxLength": 10**9}, ["a" * 2_000], ["a" * 2_001]),
    "pattern": ({"pattern": r"(?<year>\d{2})$", "maxLength": 4}, ["a 12"], ["12a", "abc12"]),
    "dialects": ({"pattern": r"^\W\S$"}, ["-x"], ["éé", "-\u00a0"]),
    "draft 4": (DRAFT_4 | {"minimum": 1, "exclusiveMinimum": True}, [1.5], [1]),
    "draft 4 id": (
        DRAFT_4 | {"items": {"$ref": "#n"}, "additionalProperties": False, "definitions": {"n": NAMED}},
        [[1]],
        [["a"]],
    ),
    "recursion": (TREE, [json.loads('{"kids": [' * 5 + "]}" * 5)], [json.loads('{"kids": [' * 6 + "]}" * 6)]),
    "annotations": (STRING | {"format": "colour", "title": "A", "x-order": 1}, ["red"], [1]),
}  # fmt: skip


@pytest.mark.parametrize(("schema", "written", "unwritten"), CASES.values(), ids=CASES)
def test_what_is_written(schema, written, unwritten):
    started = automaton(schema)
    assert [value for value in written if not writes(started, value)] == []
    assert [value for value in unwritten if writes(started, value)] == []
    assert all(check(json.dumps(value, indent=1), json_schema(schema)).satisfied for value in written)


def test_one_layout_is_written_and_any_is_checked():
    schema = objects("a", "b")
    for text in ('{"a":1}', '{"b": 1, "a": 2}', ' {"a": 1}', '{"a": 1}\n', '{"a": 1.0, "c": []}'):
        assert not takes(automaton(schema), text) and check(text, {"json_schema": schema}).satisfied
    assert takes(automaton(schema, "JSON:"), ' {"a": 1}') and not takes(automaton(schema, "JSON:"), "  {}")


@pytest.mark.parametrize("text", ["", "NaN", "1e999", "[1,]", "{} {}", '"\\ud800"', "9" * 5_000])
def test_what_is_not_json(text):
    [violation] = check(text, json_schema(True)).violations
    assert violation.path == "json_schema" and violation.message.startswith("is not JSON")


def test_a_violation_says_where():
    [violation] = check('{"a": [1, "x"]}', json_schema({"properties": {"a": {"items": INTEGER}}})).violations
    assert violation.message == "$.a[1]: 'x' is not of type 'integer'"


def test_checking_takes_no_exponential_time():
    assert not check(json.dumps("a" * 200 + "!"), json_schema({"pattern": "^(a+)+$"})).satisfied


class Colour(enum.Enum):
    RED = "red"


class Cat(BaseModel):
    kind: Literal["cat"]
    born: date


class Dog(BaseModel):
    kind: Literal["dog"]
    colours: set[Colour]
    friend: "Dog | None" = None


class Owner(BaseModel):
    age: int = Field(ge=0, lt=130)
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    scores: dict[str, float] = {}


def test_a_pydantic_model():
    pets = {type(Owner.model_validate_json(text).pet) for text in walks(automaton(Owner), 40)}
    assert pets == {Cat, Dog}


def test_text_constraints_judge_the_decoded_string():
    rule = {"include": ["lake"], "exclude": ["ice cream"], "words": {"max": 4}}
    schema = {"items": STRING | {"x-constraints": rule}}
    started = automaton(schema)
    for text, good in {
        'A\nlake "here"': True,
        "A\flake": True,
        "lakes": False,
        "lake ice\ncream": False,
    }.items():
        assert writes(started, [text]) == check(json.dumps([text]), json_schema(schema)).satisfied == good
    assert all(check(item, rule).satisfied for text in walks(started, 30) for item in json.loads(text))


def test_what_a_chat_model_is_told():
    def told(schema):
        return json_schema(schema).parts[0].describe()

    assert told({"type": "object"}) == "be a JSON object"
    counts = {"type": "object", "additionalProperties": INTEGER}
    assert told(counts) == "be a JSON object that maps each name to <integer>"
    assert told({"properties": {"n": counts, "next": {"$ref": "#"}, "b": {"items": {"enum": [1, "a"]}}}}) == (
        'be JSON with this shape: {"n": {"<name>": <integer>, ...}, "next": <as above>, "b": [1 or "a", ...]}'
    )
    title = {"title": "Title", "x-constraints": {"include": ["owl"]}}
    assert told({"title": "Book", "properties": {"title": title, "n": {"title": "Pages"}}}) == (
        'be JSON that is valid under this schema: {"properties": {"title": {}, "n": {"title": "Pages"}}}. '
        'The text of "title" must use "owl"'
    )


@pytest.mark.parametrize("schema", [{"title": "Any", "x-note": 1}, STRING | {"_maxLength": 0, "mine": 1}])
def test_annotations_and_switched_off_keywords_limit_nothing(schema):
    assert check('"a"', json_schema(schema)).satisfied


def test_combinations():
    both = compile_whole(json_schema(STRING) & include("owl") & exclude("cat"), "", "")
    assert [takes(both, text) for text in ('"an owl"', "an owl", '"owl cat"')] == [True, False, False]
    either = compile_whole(json_schema(STRING) | json_schema(INTEGER), "", "")
    assert [takes(either, text) for text in ('"a"', "1", "[]")] == [True, True, False]
    assert check("a", ~json_schema(INTEGER)).satisfied
    with pytest.raises(InvalidRequest, match="cannot hold a json_schema"):
        compile_whole(~json_schema(INTEGER), "", "")


@pytest.mark.parametrize(
    ("schema", "error", "path", "says"),
    [
        (
            {"items": {"unevaluatedProperties": False}},
            InvalidRequest,
            ".items.unevaluatedProperties",
            "enforced",
        ),
        ({"items": STRING, "uniqueItems": True}, InvalidRequest, ".uniqueItems", "enum"),
        ({"anyOf": [{"pattern": "(?!a)"}]}, InvalidRequest, ".anyOf[0].pattern", "lookahead"),
        ({"pattern": "a)(b"}, InvalidRequest, ".pattern", "not a valid regex"),
        ({"$ref": "other.json"}, InvalidRequest, ".$ref", "ever fetched"),
        ({"$ref": "#/$defs/gone"}, InvalidRequest, ".$ref", "not in this schema"),
        ({"$ref": "#/a", "a": {"minimum": "1"}}, InvalidRequest, ".a.minimum", "not valid JSON Schema"),
        ({"allOf": [{"$ref": "#"}]}, InvalidRequest, "", "refers to itself"),
        ({"properties": {"a": {"type": "text"}}}, InvalidRequest, ".properties.a.type", "one of .*string"),
        (DRAFT_4 | {"const": 1}, InvalidRequest, ".const", "not in the draft"),
        ({"$schema": "mine"}, InvalidRequest, ".$schema", "must name draft"),
        ({"format": "regex"}, InvalidRequest, ".format", "cannot be enforced"),
        (INTEGER | {"x-constraints": {}}, InvalidRequest, ".x-constraints", "string"),
        ({"items": {"maxlength": 3}}, InvalidRequest, ".items.maxlength", "did you mean 'maxLength'"),
        ({"min_items": 3}, InvalidRequest, ".min_items", "did you mean 'minItems'"),
        ({"name": "string", "title": "string"}, InvalidRequest, "", "'name' is no keyword.*'properties'"),
        ({"name": "pet", "schema": STRING}, InvalidRequest, "", "the value of 'schema' alone"),
        ({"x_constraints": {}}, InvalidRequest, ".x_constraints", "did you mean"),
        ({"x-constraints": {"includ": []}}, InvalidRequest, ".x-constraints.includ", "did you mean"),
        ({"const": float("nan")}, InvalidRequest, "", "not JSON"),
        ("{}", InvalidRequest, "", "must be an object"),
        ({"multipleOf": 0.123456789}, TooComplex, ".multipleOf", "digits"),
        ({"type": "object", "minProperties": 2}, TooComplex, "", "minProperties"),
        ({"type": "array", "items": INTEGER, "minItems": 10**9}, TooComplex, "", "limit"),
        ({"type": "object", "minProperties": 10**9}, TooComplex, "", "minProperties"),
        (
            objects(required=["a"], additionalProperties=EMPTY),
            Unsatisfiable,
            "",
            "meets .*additionalProperties",
        ),
        (DRAFT_4 | {"format": {}}, InvalidRequest, ".format", "string"),
        ({"$id": "urn:a", "items": {"$id": "http://["}}, InvalidRequest, ".items", "no URI"),
        (False, Unsatisfiable, "", "no value"),
        (INTEGER | {"minimum": 1.2, "maximum": 1.8}, Unsatisfiable, "", "no value"),
    ],
)
def test_refusals(schema, error, path, says):
    with pytest.raises(error, match=says) as raised:
        automaton(schema)
    assert raised.value.param == "constraints.json_schema" + path
