"""Random choices, templates, vocabularies and schemas, with a test that uses none of Foreword's code."""

import json
import re

import regex
from jsonschema import Draft202012Validator
from random_schemas import random_schema

WORDS = ["a", "b", "ab", "bb", "é", "aé"]


def words_of(text):
    return re.findall(r"[^\W_]+(?:['’][^\W_]+)*", text)


def holds_json(schema, text):
    try:
        return Draft202012Validator(schema).is_valid(json.loads(text))
    except ValueError:
        return False


def splits(pieces, text):
    if not pieces:
        return not text
    return any(pieces[0](text[:at]) and splits(pieces[1:], text[at:]) for at in range(len(text) + 1))


def random_rule(rng, kinds, space=""):
    """A constraint object, and a test of the text. `space` is what the prompt needs before an option."""
    listed, kind = rng.sample(WORDS, 3), rng.choice(kinds)
    if kind == "choice":
        return {kind: listed}, lambda text: text in [space + option for option in listed]
    if kind == "starts_with":
        return {kind: listed[0]}, lambda text: text.lstrip().startswith(listed[0])
    if kind == "vocabulary":
        return {kind: listed, "case": "exact"}, lambda text: set(words_of(text)) <= set(listed)
    if kind == "characters":
        return {kind: {"max": 4}}, lambda text: len(text) <= 4
    if kind == "json_schema":
        schema = random_schema(rng, rng.choice([1, 1, 2]))
        return {kind: schema}, lambda text: holds_json(schema, text)
    if kind == "json":  # one that is short enough to combine
        schema = rng.choice([{"type": "string"}, {"type": "integer"}, {"items": {"enum": listed}}])
        return {"json_schema": schema}, lambda text: holds_json(schema, text)
    if kind == "x-constraints":
        inner, holds = random_rule(rng, SIMPLE)
        return {"json_schema": {"type": "string", kind: inner}}, lambda text: holds(json.loads(text))
    if kind == "inflected":
        forms = {"run", "runs", "ran", "running"}
        source = {"vocabulary": ["run"], "inflect": True, "case": "exact", "words": {"min": 1}}
        return source, lambda text: bool(words_of(text)) and set(words_of(text)) <= forms
    if kind == "classes":
        pattern = r"\p{Lu}\p{Greek}{1,2}"
        return {"regex": pattern}, lambda text: bool(regex.fullmatch(pattern, text))
    if kind == "sequence":
        first, second = (random_rule(rng, [*SIMPLE, "json"], lead) for lead in (space, ""))
        literal = rng.choice([" ", ", ", "\n- "])
        tests = [first[1], literal.__eq__, second[1]]
        return {kind: [first[0], literal, second[0]]}, lambda text: splits(tests, text)
    (a, holds_a), (b, holds_b) = (random_rule(rng, [*SIMPLE, "sequence", "json"], space) for _ in range(2))
    if kind == "any_of":
        return {kind: [a, b]}, lambda text: holds_a(text) or holds_b(text)
    if kind == "not":
        return a | {kind: b}, lambda text: holds_a(text) and not holds_b(text)
    return a | {"any_of": [b]}, lambda text: holds_a(text) and holds_b(text)


SIMPLE = ["choice", "starts_with", "vocabulary", "characters"]
KINDS = [*SIMPLE[:3], "sequence", "json_schema", "any_of", "not", "both"]
KINDS += ["x-constraints", "inflected", "classes"]
