"""Faults that users of other tools meet, on real GPT-2, and judged here by plain regular expressions."""

import itertools
import random
import re

import pytest
from foreword.constraints import characters, ends_with, exclude, include, regex, sentences, words
from foreword.constraints.kinds.include import Clause
from foreword.constraints.spellings import spellings
from foreword.errors import Unsatisfiable

NOUNS = re.findall(
    r"\w+",
    "river lamp tiger window coffee garden engine pillow doctor island candle bridge violin forest ladder "
    "market rocket kitchen camera desert wallet farmer castle blanket mirror pepper ticket anchor button "
    "cloud",
)
PADDING = r"[\W_]{4}"


def has(text, word):
    return re.search(rf"(?<![^\W_]){word}(?![^\W_])", text, re.I)


def texts(gpt2, prompt, rule, **fields):
    return [choice.text for choice in gpt2.generate(prompt, rule, **{"max_tokens": 14, **fields}).choices]


@pytest.mark.parametrize("fields", [{"decoding": "greedy"}, {"beams": 4}, {"seed": 0, "n": 4}])
def test_keywords_and_bans_in_each_mode(gpt2, fields):
    rule = include("swim", ["pond", "deep end"], inflect=True) & exclude("the", "water")
    for text in texts(gpt2, "We swim in", rule, **fields):
        assert has(text, "sw[iau]m(s|ming)?") and has(
            text, "(pond(s|ed|ing)?|deep(er|est|s)? end(s|ed|ing)?)"
        )
        assert not has(text, "(the|water)")


def test_a_banned_word_is_not_glued_to_another(gpt2):
    many = [
        "".join(letters) for letters in itertools.islice(itertools.product("qzxjk", repeat=6), 0, None, 7)
    ]
    for others in ([], random.Random(0).sample(many, 2000) + NOUNS):
        [text] = texts(gpt2, "Once upon a", exclude("time", *others), decoding="greedy", max_tokens=4)
        assert not re.match(" time", text)


def test_beams_differ_even_in_a_tight_budget(gpt2):
    assert len(set(texts(gpt2, "The cooks", include("had"), beams=6, n=6, max_tokens=2))) == 6


def test_split_characters_come_out_whole(gpt2):
    [text] = texts(gpt2, "He typed", include("naïve", "鳥取", "🦉"), max_tokens=20, seed=0)
    assert all(word in text.lower() for word in ("naïve", "鳥取", "🦉")) and "\ufffd" not in text


def test_sampled_matches_are_spread_out(gpt2):
    response = gpt2.generate(
        "The children", include("under the bed", "torch"), decoding="sample", seed=0, n=8
    )
    starts = [
        min(m.start for m in c.matches if m.path == "include[0]") / len(c.text) for c in response.choices
    ]
    assert min(starts) < 0.4 and max(starts) > 0.6


def test_the_constraint_outranks_top_k(gpt2):
    [text] = texts(gpt2, "United States of", include("Mind") & exclude("America"), top_k=1)
    assert has(text, "Mind") and not has(text, "America")


def test_shapes_are_met_without_padding(gpt2):
    [text] = texts(gpt2, "Our idea is", include("kite") & words(7, 7), beams=4, max_tokens=24)
    assert len(re.findall(r"\S*[^\W_]\S*", text)) == 7 and not re.search(PADDING, text)
    [text] = texts(gpt2, "At dawn", include("tram") & ends_with(" and slept."), beams=4, max_tokens=20)
    assert text.endswith(" and slept.") and not re.search(PADDING, text)
    assert re.fullmatch(r" \d\d?:\d\d", texts(gpt2, "We met at", regex(r" \d\d?:\d\d"), seed=0)[0])
    assert not re.search(PADDING, texts(gpt2, "\n\n\n", include("heron"), decoding="greedy")[0])


def test_thirty_keywords(gpt2):
    response = gpt2.generate("", include(*NOUNS, inflect=True) & sentences(min=1), max_tokens=48, seed=0)
    assert response.guidance == "approximate"
    for noun in NOUNS:
        assert has(response.choices[0].text, f"({'|'.join(spellings(Clause((noun,), inflect=True)))})")


def test_counts_that_constrain_each_other(gpt2):
    rule = include("dog", "ball", "park") & words(20, 20) & sentences(2, 2) & characters(max=120)
    [text] = texts(gpt2, "Story:", rule & ends_with(" The end."), seed=1, max_tokens=40)
    assert len(re.findall(r"\S*[^\W_]\S*", text)) == 20 and len(text) <= 120
    assert text.endswith(" The end.") and text.count("The end") == 1


def test_a_budget_that_just_fits(gpt2):
    assert sorted(texts(gpt2, "I saw", include("fox", "owl", "cow"), max_tokens=3)[0].lower().split()) == [
        "cow",
        "fox",
        "owl",
    ]


@pytest.mark.parametrize(
    ("rule", "max_tokens", "says"),
    [
        (include("fox", "owl", "cow"), 2, "max_tokens of 3 would do"),
        (include(*NOUNS), 20, "max_tokens of 30 would do"),
        (words(min=40), 32, "max_tokens of 40 would do"),
        (include("hot tea") & exclude("tea"), 32, r"include\[0\] \('hot tea'\) and exclude \('tea' is"),
        (include(*NOUNS) & exclude("cloud"), 99, r"include\[29\] \('cloud'\) and exclude"),
        (regex("[a-z]+") & words(min=2), 32, "regex and words"),
    ],
)
def test_what_cannot_be_met_is_proven_and_explained(gpt2, rule, max_tokens, says):
    with pytest.raises(Unsatisfiable, match=says):
        gpt2.generate("I saw", rule, max_tokens=max_tokens)
