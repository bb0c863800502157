"""A new kind needs its class and its registration, and nothing else."""

from dataclasses import dataclass

import pytest
import tiny
from foreword.app.service.schemas import components
from foreword.constraints import Constraint, check, kinds
from foreword.constraints.automata.dfa import build_dfa
from foreword.constraints.parse import field_names, parse
from foreword.constraints.tree import JsonField
from foreword.errors import InvalidRequest, Unsatisfiable
from reading import accepts


@dataclass(frozen=True)
class Stops(Constraint):
    count: int

    json_field = JsonField("stops", description="Exactly this many full stops.", annotation=int)

    @classmethod
    def read(cls, value, path, scope):
        if value < 0:
            raise InvalidRequest("must be 0 or more", path)
        return [cls(value)]

    def check(self, completion, path):
        found = completion.text.count(".")
        return None if found == self.count else f"has {found} full stops"

    def compile(self):
        def step(seen, symbol):
            seen += symbol.char == "."
            return seen if seen <= self.count else None

        return build_dfa(0, step, lambda seen: seen == self.count, chars=".")


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", (*kinds.KINDS, Stops))


@pytest.mark.parametrize(
    ("source", "good", "bad"),
    [
        ({"stops": 2}, "a. b.", "a."),
        ({"not": {"stops": 2}}, "a.", "a. b."),
        ({"any_of": [{"stops": 3}, {"stops": 1, "include": ["b"]}]}, "b.", "a."),
        ({"stops": 3, "include": ["ab"], "exclude": ["a"]}, "ab...", "ab a..."),
    ],
)
def test_it_is_checked_compiled_and_generated(source, good, bad):
    for text in (good, bad):
        assert check(text, source).satisfied == accepts(parse(source), "", text) == (text == good)
    for settings in ({"seed": 0, "n": 4}, {"beams": 3}):
        for choice in tiny.generator().generate("", constraints=source, max_tokens=6, **settings).choices:
            assert check(choice.text, source).satisfied


def test_its_faults_are_named_with_its_path():
    (violation,) = check("a.", {"stops": 2}).violations
    assert (violation.path, violation.message) == ("stops", "has 1 full stops")
    for value, says in (("2", "integer"), (-1, "0 or more")):
        with pytest.raises(InvalidRequest, match=says) as caught:
            parse({"any_of": [{"stops": value}]})
        assert caught.value.param == "constraints.any_of[0].stops"
    with pytest.raises(Unsatisfiable, match="ends_with and stops"):
        tiny.generator().generate("", constraints={"stops": 0, "ends_with": "."})


def test_it_is_among_the_fields_and_in_the_schema():
    assert field_names()[-2:] == ["not", "stops"]
    assert components()["Constraints"]["properties"]["stops"] == {
        "anyOf": [{"type": "integer"}, {"type": "null"}],
        "description": "Exactly this many full stops.",
    }
