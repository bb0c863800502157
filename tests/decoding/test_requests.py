import numpy as np
import pytest
import tiny
from foreword.constraints import ends_with, include, regex, sentences, words
from foreword.decoding.engine import generation
from foreword.decoding.request import read_request, settle
from foreword.errors import InternalError, InvalidRequest, TooComplex, Unsatisfiable

DEFAULTS = {"decoding": "beam", "beams": 4, "strength": 0.5, "sample": {"top_p": 0.9}}
LETTERS = list("ab .\n")


def writes(text):
    """A generator whose model wants to write `text`, and then its last character for ever."""

    def logits_of(tokens):
        return np.array([0.0] + [40.0 * (char == text[min(len(tokens), len(text) - 1)]) for char in LETTERS])

    return tiny.generator(LETTERS, logits_of, defaults={"decoding": "greedy"})


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"decoding": "beam", "beams": 4, "strength": 0.5, "top_p": 1}),
        ({"seed": 1}, {"decoding": "sample", "top_p": 0.9}),
        ({"temperature": 0}, {"decoding": "greedy"}),
        ({"n": 9}, {"decoding": "beam", "beams": 9}),
        ({"weight": 0.4}, {"combine": "geometric"}),
        ({"beams": None, "top_k": 5}, {"decoding": "sample"}),
    ],
)
def test_the_mode_follows_from_the_fields_then_the_model(given, expected):
    settled = settle(read_request(given), DEFAULTS)
    assert {name: getattr(settled, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("given", "param"),
    [
        ({"decoding": "greedy", "top_p": 0.5}, "top_p"),
        ({"decoding": "sample", "beams": 2}, "beams"),
        ({"beams": 2, "seed": 1}, "seed"),
        ({"beams": 2, "n": 3}, "n"),
        ({"decoding": "greedy", "n": 2}, "n"),
        ({"combine": "bayes", "weight": 0.3}, "weight"),
        ({"min_tokens": 33, "max_tokens": 32}, "min_tokens"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": "9"}, "max_tokens"),
        ({"stop": [""]}, "stop"),
        ({"model": "other"}, "model"),
    ],
)
def test_a_field_that_cannot_be_honoured_is_refused(given, param):
    with pytest.raises(InvalidRequest) as caught:
        tiny.generator().generate(**given)
    assert caught.value.param == param


def test_a_refusal_comes_before_the_model_runs():
    with pytest.raises(Unsatisfiable, match="max_tokens of 3 would do"):
        tiny.generator(LETTERS, logits_of=pytest.fail).generate("", include("a", "b"), max_tokens=2)


def test_a_request_that_would_exhaust_memory_is_refused():
    with pytest.raises(TooComplex, match="tokens held"):
        tiny.generator().generate(beams=256, max_tokens=1000)


def test_a_seed_repeats():
    def texts(seed):
        return [choice.text for choice in tiny.generator().generate("", include("b"), seed=seed, n=3).choices]

    assert texts(5) == texts(5) != texts(6)


def test_a_stop_string_waits_for_the_constraint():
    [choice] = writes("a. b. a.").generate("", include("b"), stop=". ", strength=0).choices
    assert (choice.text, choice.finish_reason, len(choice.token_ids)) == ("a. b", "stop", 4)
    assert (
        writes("a. b. a. b").generate("", include("b"), stop=". ", strength=0, min_tokens=5).choices[0].text
        == "a. b. a"
    )


@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (ends_with("b a"), "a. b a"),
        (sentences(max=2), "a. b ab."),
        (words(3, 3), "a. b ab."),
        (regex(r"a. b[. ]*"), "a. b"),
        (regex(""), ""),
    ],
)
def test_a_text_ends_once_nothing_is_left_to_say(constraint, text):
    [choice] = writes("a. b ab. a b a").generate("", constraint, strength=0).choices
    assert (choice.text, choice.finish_reason) == (text, "stop")


def test_greedy_decoding_does_not_wait_in_white_space_unless_it_must():
    assert "\n" * 4 not in writes("\n").generate("", include("a")).choices[0].text
    assert writes("\n").generate("", regex(r"\n{6}a")).choices[0].text == "\n" * 6 + "a"


def test_repetition_penalty_discourages_used_tokens():
    generator = tiny.generator(LETTERS, lambda tokens: np.array([-9.0, 5, 4, 0, 0, 0]))
    assert generator.generate("", decoding="greedy", max_tokens=2).choices[0].text == "aa"
    assert (
        generator.generate("", decoding="greedy", max_tokens=2, repetition_penalty=2).choices[0].text == "ab"
    )


def test_a_model_that_gives_the_keyword_no_chance_still_writes_it():
    generator = tiny.generator(
        LETTERS, lambda tokens: np.array([-np.inf, 0, -np.inf, -np.inf, -np.inf, -np.inf])
    )
    for fields in ({"seed": 0}, {"beams": 2}):
        assert generator.generate("", include("b"), max_tokens=4, **fields).choices[0].matches


def test_a_faulty_automaton_is_caught_by_the_last_check(monkeypatch):
    compile_fitted = generation.compile_fitted
    monkeypatch.setattr(generation, "compile_fitted", lambda _, *rest: compile_fitted(include("a"), *rest))
    with pytest.raises(InternalError, match="last check"):
        writes("a a").generate("", include("b"))


def test_the_smallest_top_p_is_greedy():
    generator = tiny.generator()
    assert (
        generator.generate(top_p=5e-324).choices[0].text == generator.generate(temperature=0).choices[0].text
    )


def test_a_conflict_names_the_field_that_chose_the_search():
    with pytest.raises(InvalidRequest, match="here it is 'beam', which length_penalty selects"):
        tiny.generator().generate("", None, length_penalty=1, seed=0)
