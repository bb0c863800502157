"""Free text inside a format reads as prose does: no glued, lengthened or chopped words."""

import numpy as np
import pytest
import tiny
from foreword.constraints import include, json_schema, words
from foreword.decoding.search.flaws import Flaws

WORDS = ["we", "saw", "two", "big", "cat", "dog", "run", "off"]
PIECES = [*WORDS, *(f" {word}" for word in WORDS), *'{}":, as.*\n', '{"', '":', ' "', '"}']


def talker(*script):
    """Writes the script. Where it may not, it would rather glue, lengthen or write symbols than stop."""
    vocabulary = tiny.vocabulary(PIECES)

    def logits_of(tokens):
        whole = vocabulary.spell(tokens).decode()
        text = whole.rpartition('"')[2]
        wish = script[min(sum(piece in text for piece in script), len(script) - 1)]
        wishes = {"*": 3, ",": 3, " dog": 3, "s": 4, wish.strip(): 4, wish: 11, '"}': 1, "\n": 1}
        if whole.endswith((":", ": ")):
            wishes = {' "': 15, '"': 10}
        elif text.endswith(("s", "dog")):
            wishes = {'"}': 15, "\n": 15}
        return np.array([wishes.get(it.decode(), -9.0) for it in vocabulary.spellings])

    return tiny.generator(PIECES, logits_of)


def in_string(keywords):
    return json_schema({"properties": {"a": {"type": "string", **keywords}}, "required": ["a"]})


def written(generator, keywords, **options):
    response = generator.generate("", in_string(keywords), decoding="greedy", max_tokens=60, **options)
    return response.choices[0].parsed["a"]


@pytest.mark.parametrize("limit", [{"x-constraints": {"words": {"max": 4}}}, {"maxLength": 16}])
@pytest.mark.parametrize("after", [(" cat", " run"), (",", " cat")])
def test_a_string_ends_with_the_last_whole_word_that_fits(limit, after):
    assert written(talker("we", " saw", " two", " big", *after), limit) == "we saw two big"


def test_a_banned_word_in_a_string_is_replaced_and_not_lengthened():
    text = written(talker("we", " saw", " cat"), {"x-constraints": {"exclude": ["cat"], "words": {"max": 3}}})
    assert text == "we saw dog"


def test_a_hole_ends_with_the_last_whole_word_that_fits():
    form = words(max=4) + "\nrun"
    generator = talker("we", " saw", " two", " big", " cat")
    assert generator.generate("", form, decoding="greedy").choices[0].text == "we saw two big\nrun"


@pytest.mark.parametrize(("text", "flawed"), [("Refund: it broke", True), ("It broke, so refund it", False)])
def test_a_string_should_not_open_with_a_keyword_that_the_model_was_told(text, flawed):
    flaws = Flaws(in_string({"x-constraints": {"include": ["refund"]}}), "Write a ticket.", True, True)
    assert bool(flaws(type("Written", (), {"text": f'{{"a": "{text}"}}'}))) == flawed


def follow(form, wishes, otherwise):
    """`wishes` has the logits after each text."""
    vocabulary = tiny.vocabulary(PIECES)

    def logits_of(tokens):
        liked = wishes.get(vocabulary.spell(tokens).decode(), {otherwise: 20})
        return np.array([liked.get(it.decode(), 0.0) for it in vocabulary.spellings])

    return tiny.generator(PIECES, logits_of).generate("", form, decoding="greedy", strength=0).choices[0].text


@pytest.mark.parametrize("literal", [", run", " run"])
def test_a_hole_ends_at_a_wish_for_a_stop_where_the_template_goes_on_with_its_sentence(literal):
    wishes = {"": {"we": 20}, "we": {".": 20, " dog": 17}, "we,": {" run": 20}}
    assert follow(words(max=6) + literal, wishes, "") == f"we{literal}"


def test_a_keyword_in_a_hole_is_not_lengthened_into_another_word():
    wishes = {"": {"cat": 20}, "cat": {"s": 20, " run": 17}}
    assert follow((include("cat") & words(max=8)) + "\nwe", wishes, "\n") == "cat run\nwe"
