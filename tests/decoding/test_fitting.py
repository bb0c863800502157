"""A constraint is fitted to its request, and a template's holes end well."""

import random

import numpy as np
import pytest
import tiny
from foreword.constraints import characters, check, include, regex, sentences, words
from foreword.constraints.automata.compile import compile_parts
from foreword.constraints.parse import parse
from foreword.constraints.tree import rewritten
from foreword.errors import Unsatisfiable
from reading import accepts

PIECES = [*"abcdefghijklmnopqrstuvwxyz .-\n", " word", " a"]
PAIRS = [(first + "x", first + "y") for first in "abcdefgh"]
BRANCHES = {"any_of": [{"include": list(pair)} for pair in PAIRS]}


def written(rule, logits_of=None, **fields):
    seed = {} if fields.get("decoding") == "greedy" else {"seed": 0}
    return tiny.generator(PIECES, logits_of).generate("", rule, **seed, **fields).choices[0]


def liking(**logits):
    row = np.array([logits.get("end", 0), *(logits.get(piece, 0) for piece in PIECES)], float)
    return lambda _: row


@pytest.mark.parametrize("bound", [characters(max=10**9), words(max=10**6)])
def test_a_bound_that_cannot_bind_changes_nothing(bound):
    assert written(include("ab") & bound, max_tokens=12).text == written(include("ab"), max_tokens=12).text


def test_a_dropped_bound_still_counts_in_a_refusal():
    with pytest.raises(Unsatisfiable, match="no text meets"):
        written(regex("a{20}") & characters(max=10), max_tokens=1)


def test_a_large_any_of_stays_small_and_adds_no_text():
    narrow, rng = rewritten(parse(BRANCHES), lambda part: part.narrowed()), random.Random(0)
    assert (
        len(compile_parts(narrow, "")[0].dfa.table) < 400
    )  # the exact one has a state for each of 3**8 sets
    for first, second in PAIRS:
        assert accepts(narrow, "", f"{second} and {first}") and not accepts(narrow, "", f"{first} {first}")
    for _ in range(200):
        text = " ".join(rng.choices([word for pair in PAIRS[:3] for word in pair], k=3))
        assert accepts(narrow, "", text) <= check(text, BRANCHES).satisfied
    assert check(written(BRANCHES, max_tokens=12).text, BRANCHES).satisfied
    assert check(written({"not": BRANCHES}, max_tokens=12).text, {"not": BRANCHES}).satisfied


def test_the_whole_constraint_is_tried_where_the_narrow_one_has_no_text():
    choice = written((words(1) + "\n" + words(1)) & regex("a\nb\nc"))
    assert choice.pieces == ["a", "\n", "b\nc"]


def test_a_stop_may_end_a_hole():
    rule = sentences(1, 1) + "\n" + sentences(1, 1)
    choice = written(rule, liking(**{" a": 20, ".": 18}), decoding="sample", max_tokens=200)
    assert len(choice.pieces[0]) < 100


def test_a_wish_for_a_new_line_ends_the_last_hole():
    choice = written(words(1) + "\n" + words(1), liking(**{"a": 20, "\n": 30}), decoding="greedy")
    assert choice.pieces == ["a", "\n", "a"]


def test_a_hole_ends_before_its_limit_if_the_model_nearly_would():
    rule, model = words(1, 6) + "." + regex(""), liking(**{" word": 20, ".": 18})
    assert written(rule, model, decoding="greedy").text.count("word") == 4
    assert written(rule, model, decoding="greedy", finish="anywhere").text.count("word") == 6
