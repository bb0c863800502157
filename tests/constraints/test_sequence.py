import random

import pytest
from foreword.constraints import check, choice, include, json_schema, regex, sentences, words
from foreword.constraints.parse import parse
from foreword.constraints.tree import conjuncts, rewritten
from foreword.decoding.telling import description
from foreword.errors import InvalidRequest, TooComplex
from random_constraints import PLAIN, PLAIN_CHARS, random_pieces, random_text
from reading import accepts

BULLETS = "- " + (include("cat") & words(max=4)) + "\n- " + include("dog")


def narrowed(constraint):
    return rewritten(constraint, lambda part: part.narrowed())


def pieces(constraint, text, prompt=""):
    return conjuncts(constraint)[0].results(text, prompt)["pieces"]


def test_plus_is_the_json_form():
    holes = {"include": ["cat"], "words": {"max": 4}}, {"include": ["dog"]}
    assert conjuncts(parse({"sequence": ["- ", holes[0], "\n- ", holes[1]]})) == (BULLETS,)
    assert ("a" + words(1)) + ("b" + words(2)) == "a" + words(1) + "b" + words(2)
    with pytest.raises(TypeError):
        words(1) + 2
    with pytest.raises(InvalidRequest, match="surrogate"):
        words(1) + "\ud800"


@pytest.mark.parametrize(
    ("rule", "split"),
    [
        (BULLETS, ["- ", "a cat", "\n- ", "the dog"]),
        (regex(".*b") + "-" + regex("c"), ["a-b", "-", "c"]),
        (words(2, 2) + " " + words(1, 1), ["a b", " ", "c"]),
        (words(1, 2) + words(1, 1), ["one two", " three"]),
        (sentences(1, 1) + sentences(1, 1), ["It cost 3.5 million.", " So?"]),
        ("id-" + choice("a", "b") + "v" + choice("1") + choice("2"), ["id-", "b", "v", "1", "2"]),
        ("```\n" + json_schema({"type": "array"}) + "\n```", ["```\n", "[1]", "\n```"]),
        ("<" + ("(" + words(1, 1) + ")" | choice("x")) + ">", ["<", "(a)", ">"]),
    ],
)
def test_the_pieces(rule, split):
    text = "".join(split)
    assert check(text, rule).satisfied and accepts(rule, "", text) and pieces(rule, text) == split


def test_only_the_first_hole_sees_the_prompt():
    rule = choice("a") + ":" + choice("b")
    assert [check(text, rule, "Q").satisfied for text in (" a:b", "a:b", " a: b")] == [True, False, False]
    assert not check("hotdog", "hot" + include("dog")).satisfied


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("* a cat\n- dog", "lacks '- ' at character 0"),
        ("- a cat, dog", r"lacks '\n- ' after character 2"),
        ("- dog\n- cat", "sequence[1].include[0]: 'cat' appears 0 times; wanted at least 1"),
        ("- cat\n- cat", "sequence[3].include[0]: 'dog' appears 0 times; wanted at least 1"),
    ],
)
def test_the_furthest_fault_is_named(text, fault):
    assert [(each.path, each.message) for each in check(text, BULLETS).violations] == [("sequence", fault)]


def test_matches_count_from_the_start_of_the_text():
    found = [(m.path, m.start, m.end) for m in check("- a cat\n- dog", BULLETS).matches]
    assert found == [("sequence[1].include[0]", 4, 7), ("sequence[3].include[0]", 10, 13)]


def test_the_narrowed_template_keeps_holes_on_their_lines():
    for text in ("- a\n- cat\n- dog", "- cat\n- dog\n- eel", "-  cat\n- dog", "- cat \n- dog"):
        assert accepts(BULLETS, "", text) and not accepts(narrowed(BULLETS), "", text)
    letter = narrowed("Subject: " + words(1, 2) + "\n\n" + words(1))
    assert accepts(letter, "", "Subject: Hi\n\nOne.\n\nTwo.")
    assert accepts(narrowed(regex("a\nb") + "\n" + words(1)), "", "a\nb\nc")


def test_a_short_hole_that_the_template_goes_on_from_is_a_clause():
    rule = words(max=4) + ", but " + words(1)
    for hole in ("it's well-made", "U.S. fares, $1,200", 'a "5.5" (R&D)', "यह अच्छा है"):
        assert accepts(narrowed(rule), "", f"{hole}, but no")
    for hole in ("good.", "Good. Cheap", "good,\n-?", "good ..", ""):
        assert accepts(rule, "", f"{hole}, but no") and not accepts(narrowed(rule), "", f"{hole}, but no")
    assert accepts(narrowed(words(max=60) + "."), "", "Good. Cheap.")


def test_narrowing_adds_no_text(monkeypatch):
    monkeypatch.setattr("foreword.constraints.automata.sequences._FEW_STATES", 4)  # so that it commits
    rng, taken = random.Random(0), 0
    for _ in range(60):
        rule = parse({"sequence": random_pieces(rng, PLAIN)})
        narrow = narrowed(rule)
        for text in (random_text(rng, PLAIN_CHARS + PLAIN, 4) for _ in range(20)):
            if accepts(narrow, "", text):
                taken += 1
                assert check(text, rule).satisfied, (rule, text)
    assert taken > 60


def test_a_text_with_endless_splits_is_refused(monkeypatch):
    monkeypatch.setattr("foreword.constraints.limits.SPLITTING_WORK", 100_000)
    with pytest.raises(TooComplex, match="splitting"):
        check("a " * 500, words(0) + include("b") + words(0))


def test_a_chat_model_is_told_subjects_and_lengths():
    assert description(BULLETS) == (
        "Your answer must be a list of 2 points, on cat, then dog. Keep point 1 to at most 4 words."
    )
    assert description("- " + words(max=8) + "\n- " + words(max=8)).endswith("one very short sentence.")
    assert description(regex(".*") + "{name}" + regex(".*")) == ""
