import re
import unicodedata

import pytest
from foreword.constraints import check, regex
from reading import accepts

CHARS = "aZ5_ -éЖω٣京\u0301🎉"


def agrees(pattern, text, expected):
    return check(text, regex(pattern)).satisfied == accepts(regex(pattern), "", text) == expected


@pytest.mark.parametrize(
    ("pattern", "holds"),
    [
        (r"\p{L}", lambda char, category: category[0] == "L"),
        (r"\P{L}", lambda char, category: category[0] != "L"),
        (r"\pN", lambda char, category: category[0] == "N"),
        (r"[\p{Lu}\p{Nd}_]", lambda char, category: category in ("Lu", "Nd") or char == "_"),
        (r"[^\p{L}-]", lambda char, category: category[0] != "L" and char != "-"),
        (r"\p{Greek}|\p{Script=Han}", lambda char, category: char in "ω京"),
        (r"\w", lambda char, category: char in "aZ5_"),
    ],
)
def test_unicode_classes(pattern, holds):
    for char in CHARS:
        assert agrees(pattern, char, holds(char, unicodedata.category(char))), char


def test_what_only_looks_like_a_class_keeps_its_meaning():
    assert agrees(r"\\p{2}", r"\pp", True)
    assert agrees("(?x)a  # \\p{Nonsense}", "a", True)
    assert agrees(r"[\ud800\p{N}]\ud800?", "5", True) and agrees(r"\p{N}\ud800", "55", False)


@pytest.mark.parametrize(
    "pattern", ["a{0,1200}", "a{1100,2300}b?", "a{1001,}", "(a{40}){26,30}", r"\p{L}{1100}"]
)
def test_long_repeats_agree_with_python(pattern):
    for count in (0, 1000, 1001, 1040, 1099, 1100, 1200, 1201, 2300, 2301):
        expected = bool(re.fullmatch(pattern.replace(r"\p{L}", "a"), "a" * count))
        assert agrees(pattern, "a" * count, expected), count
