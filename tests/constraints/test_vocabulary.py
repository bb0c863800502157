import random

import pytest
from foreword.constraints import check, include, vocabulary, words
from reading import accepts

LIST = vocabulary(["the", "dog", "run", "don't", "Ann", "New York", "e-mail", "café"])
CHINESE = vocabulary(["我", "我们", "喜欢", "猫", "T恤", "ok"])


@pytest.mark.parametrize(
    ("rule", "prompt", "good", "bad"),
    [
        (LIST, "", ["The dog, 'Ann'... run!", "Don’t", "York mail-dog", "Café", "❤️ ?", ""], ["THE", "ann"]),
        (
            LIST,
            "",
            ["the 'dog'"],
            ["dogs", "dog's", "don", "thedog", "the 42", "cafe", "dog\u0301", "the'dog"],
        ),
        (LIST, "Any old word", [" dog", "."], ["dog", "'dog", "s"]),
        (vocabulary(["dog", "run"], inflect=True), "", ["Dogs ran", "running"], ["runner"]),
        (vocabulary(["dog", "Straße"], case="any"), "", ["DOG dOg STRAßE"], ["dig"]),
        (vocabulary(["dog", "°", "😂"]), "", ["dog°"], ["cat"]),
        (vocabulary(["dog"], case="exact"), "", ["dog"], ["Dog"]),
        (LIST & include("red kite"), "", ["the red kite", "Red kite, kite"], ["red kite flies"]),
        (LIST & (include("owl") | include("eel")), "", ["the owl", "eel"], ["the elk"]),
        (LIST & (words(1) + " " + include("owl")), "", ["the owl"], ["a owl"]),
        (LIST & ~include("owl", "eel"), "", ["the dog"], ["the owl"]),
        (~LIST, "", ["the owl"], ["the dog"]),
        (CHINESE, "他说", ["我们喜欢猫。", "我喜欢T恤ok", "ok猫"], ["我喜", "们", "okok", "我喜欢狗"]),
    ],
)
def test_the_meaning(rule, prompt, good, bad):
    for text in good + bad:
        assert check(text, rule, prompt).satisfied == accepts(rule, prompt, text) == (text in good), text


def test_the_word_at_fault_is_named():
    assert check("the big dog", LIST).violations[0].message == "'big' is not in the vocabulary"


def test_twenty_thousand_words():
    rng = random.Random(0)
    made = ["".join(rng.choices("abcdefgh", k=rng.randint(3, 7))) for _ in range(20_050)]
    rule, listed = vocabulary(made[:20_000]), set(made[:20_000])
    for word in made[-70:]:
        text = f"{made[0]}, {word}."
        assert check(text, rule).satisfied == accepts(rule, "", text) == (word in listed)
