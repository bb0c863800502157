import random

import pytest
import tiny
from foreword.constraints import check, choice, exclude, starts_with
from reading import accepts


@pytest.mark.parametrize(
    ("prompt", "option", "text"),
    [
        ("Iceland:", "Reykjavik", " Reykjavik"),
        ("It is", "5", " 5"),
        ("It is", ".5", " .5"),
        ("x =", "5", " 5"),
        ("Fruit -", "apple", " apple"),
        ('She said "no."', "Then", " Then"),
        ("Answer:", " yes", " yes"),
        ("Answer: ", "yes", "yes"),
        ("assistant\n", "yes", "yes"),
        ("text\0", "yes", "yes"),
        ('{"label": "', "yes", "yes"),
        ("Pick (", "a", "a"),
        ("It costs $", "5", "5"),
        ("x=", "5", "5"),
        ("a well-", "known", "known"),
        ("Really", "?", "?"),
        ("It", "'s", "'s"),
        ("首都是", "北京", "北京"),
        ("答案：", "A", "A"),
    ],
)
def test_the_space_after_the_prompt(prompt, option, text):
    rule, other = choice(option, "other"), text[1:] if text[0] == " " else " " + text
    assert rule.parts[0].options(prompt)[option] == text
    assert check(text, rule, prompt).satisfied and accepts(rule, prompt, text)
    assert not check(other, rule, prompt).satisfied and not accepts(rule, prompt, other)


def test_a_text_can_be_checked_without_its_prompt():
    verdicts = [check(text, choice("yes")).satisfied for text in ("yes", " yes", "  yes", "yes.", "Yes", "")]
    assert verdicts == [True, True, False, False, False, False]


def test_thousands_of_options():
    rng = random.Random(0)
    texts = ["".join(rng.choices("abcdé ", k=rng.randint(1, 8))).strip() or "a" for _ in range(5300)]
    rule, listed = choice(texts[:5000]), set(texts[:5000])
    for text in texts[4900:]:
        assert accepts(rule, "Q:", " " + text) == check(" " + text, rule, "Q:").satisfied == (text in listed)


def test_an_option_that_begins_another_leaves_it_open():
    response = tiny.generator().generate(
        "", choice("a", "a.", "b") & exclude("b"), n=64, seed=0, temperature=5
    )
    assert {each.text.strip() for each in response.choices} == {"a", "a."}


def test_starts_with_passes_over_white_space():
    texts = ("Dear Sam", "\n Dear", "dear", "Oh Dear", "Dea")
    assert [check(text, starts_with(" Dear")).satisfied for text in texts] == [
        True,
        True,
        False,
        False,
        False,
    ]
