"""What each constraint means, by example. Both the checker and the automata must give each verdict."""

import pytest
from foreword.constraints import characters, check, ends_with, exclude, include, regex, sentences, words
from foreword.constraints.automata.compile import compile_parts
from foreword.constraints.parse import parse
from reading import accepts

MEANINGS = [  # constraint, texts that meet it, texts that do not; "|" parts a prompt from its text
    (
        include("dog"),
        ["dog", "Dog!", "a dog's life", "dog’s", "dog-sled", "the dog'", "'dog'", "hot |dog", "dog_1"],
        [
            "hotdog",
            "dogma",
            "DOG",
            "dog2",
            "dog\u0301",
            "édog",
            "dog京",
            "dog'sx",
            "hot|dog",
            "dog| x",
            "d|og",
        ],
    ),
    (include("can"), ["I can.", "can' t"], ["can't", "can’t"]),
    (include("it's", "o’clock", case="exact"), ["it’s o'clock", "it's o’clock"], ["its o'clock"]),
    (include("'tis", "dogs’", ordered=True), ["’tis dogs'"], ["dogs' ’tis"]),
    (include("eco-friendly"), ["eco-friendly"], ["eco friendly"]),
    (include("clock"), ["a clock"], ["o'clock", "o'|clock"]),
    (include("Paris"), ["Paris"], ["paris", "PARIS"]),
    (include("dog", case="exact"), ["dog"], ["Dog"]),
    (include("Éa", case="any"), ["éA", "ÉA"], ["ea"]),
    (include("京都", "🎉", "❤️"), ["在京都市🎉a❤️b"], ["京 都🎉❤️"]),
    (include("ice cream", "cream", ["San", "San Diego"]), ["ice cream San"], ["ice  cream San"]),
    (include("drive", "frisbee", inflect=True), ["Drove frisbees", "driving frisbee"], ["driver frisbee"]),
    (include("caught", inflect=True), ["catching"], ["catcher"]),
    (include("pick up", inflect=True), ["picked up"], ["picked ups"]),
    (include("the", inflect=True), ["the"], ["thes"]),
    (include({"text": "leaf", "pos": "noun"}), ["leaves"], ["leafing"]),
    (include({"text": "dog", "whole_word": False}), ["hotdogs"], ["do g"]),
    (
        include({"text": ["San", "San Diego"], "count": {"min": 2, "max": 2}}),
        ["San Diego San"],
        ["San Diego"],
    ),
    (include({"text": "a", "count": {"max": 2}}), ["a", "a a"], ["", "a a a"]),
    (
        include({"text": "dog", "position": {"min": 2, "max": 2}}),
        ["a dog", "a - (dog)", "x y| a dog"],
        ["dog a"],
    ),
    (include("a b", "b c", ordered=True), ["b c a b b c"], ["a b c", "b c a b"]),
    (include("a", "a", ordered=True), ["a a"], ["a"]),
    (
        exclude("cat"),
        ["", "cats", "scat", "cat| x", "a cat|", "s|cat", "cat\u0301"],
        ["cat", "CAT.", "cat's", "cat't", "c|at", "是cat吗"],
    ),
    (exclude("new car"), ["newcar", "new cart"], ["new \n\u00a0car", "a new| car", "new |\tCar"]),
    (
        exclude("eco-friendly"),
        ["ecofriendly", "eco, friendly", "eco—friendly", "eco friendly| x"],
        [
            "eco-friendly",
            "eco friendly",
            "eco - friendly",
            "eco\nfriendly",
            "eco\u2011friendly",
            "eco-| friendly",
        ],
    ),
    (exclude("ice cream"), ["icecream", "nice-cream"], ["ice-cream", "Ice\u2010-\ncream", "ice|-cream"]),
    (exclude("--"), ["a b", "a  b", "a-b", "a - - b"], ["a--b", "a --- b", "-|-"]),
    (exclude("-"), ["a b"], ["a-b"]),
    (exclude("- -"), ["a  b", "---"], ["- \n-"]),
    (exclude("-ish", "pre-"), ["ish", "red ish", "red- ish", "pre war", "pre -"], ["red-ish", "pre-war"]),
    (exclude("-in-law"), ["son in law"], ["son-in law"]),
    (exclude("a-", "a b"), ["a c"], ["a-c", "a -b"]),
    (
        exclude({"text": "ice cream", "position": {"min": 2, "max": 2}}),
        ["an-ice cream", "a b ice-cream"],
        ["an ice-cream", "a-b ice cream", "an - ice - cream"],
    ),
    (exclude("new", "new car"), ["new |bus"], ["new |car"]),
    (exclude("café", "it's"), ["cafe", "its"], ["cafe\u0301", "CAFÉ", "It’s", "cafe|\u0301"]),
    (exclude("Straße", "việt", "가"), ["각"], ["STRASSE", "vie\u0302\u0323t", "\u1100\u1161"]),
    (exclude("Cat", case="exact"), ["cat"], ["Cat"]),
    (exclude("go", inflect=True), ["gopher"], ["Went"]),
    (exclude({"text": "I", "position": {"max": 1}}), ["So I"], [" I am", " \u0345 I"]),
    (words(2, 2), ["a b", " a - b !", "a-b 3", "x y|a b"], ["a", "a b c", "- -"]),
    (
        sentences(2, 2),
        ["A. B?!", 'A." (B.)', "Mr. A. It is 3.5 e.g. so.", "... A. ! B."],
        ["A. B", "A. B. C.", "A. B. ", "A. See Dr.", "A.B."],
    ),
    (
        sentences(1, 1),
        [
            "The U.S. Supreme Court met at 9 a.m. on Monday.",
            "He lives in the U.S.",
            "The U.S.A. Today poll of (D.C. Metro) riders.",
            "We met at 9a.m. on the day.",
            "We met at 9 p.m. Thursday.",
            "The U.K.'s vote.",
            "It costs 8.",
            "Plan B.",
        ],
        ["He lives in the U.S. ", "The U.S. Court", "Plan B. Go.", "See example.c. Go.", "It's.A. Go."],
    ),
    (
        sentences(2, 2),
        [
            "We met at 9 a.m. Then we left.",
            "We met at 9 P.M. Money was short.",
            "We met at 9 a.m. Mr. Li left.",
            "In the U.S.\nwe left.",
            "In the U.S. \r\nWe left.",
            '"In the U.S." We left.',
            "(At 9 a.m.) we left.",
            "In the U.S.? Yes.",
        ],
        ["In the U.S. We left.", "We met at 9 a.m. Monday.", "Fruit, e.g.\nfigs."],
    ),
    (characters(3, 3), [" é🎉"], ["ab", "abcd"]),
    (ends_with("aab."), ["aaab.", "aab.aab."], ["aab. ", "a|ab."]),
    (regex(r" \d+"), [" 12"], ["12", " 12\n", " ٣"]),
    (include("a") | include("b") & exclude("c"), ["a c", "b"], ["b c", ""]),
    (~include("a", "b"), ["a", ""], ["b a"]),
    (parse({"case": "any", "any_of": [{"include": ["a"]}], "not": {"include": ["bb"]}}), ["A"], ["A bB"]),
]


@pytest.mark.parametrize(("constraint", "good", "bad"), MEANINGS)
def test_meaning(constraint, good, bad):
    for example in good + bad:
        prompt, _, text = example.rpartition("|")
        assert check(text, constraint, prompt).satisfied == (example in good), example
        assert accepts(constraint, prompt, text) == (example in good), example


def test_matches_list_every_occurrence_by_code_point():
    report = check("🎉 Dog, cat, dog", include("dog") & include(["owl", "cat"], "eel") & exclude("x", "CAT"))
    assert [(m.path, m.text, m.start, m.end) for m in report.matches] == [
        ("include[0]", "Dog", 2, 5),
        ("include[1]", "cat", 7, 10),
        ("include[0]", "dog", 12, 15),
    ]
    assert [violation.path for violation in report.violations] == ["include[2]", "exclude[1]"]


def test_matches_report_the_text_as_written():
    report = check("It’s eco -\nfriendly", include("it's") & exclude("eco-friendly"))
    assert [match.text for match in report.matches] == ["It’s"]
    assert [violation.message for violation in report.violations] == ["'eco -\\nfriendly' is banned"]


@pytest.mark.parametrize("constraint", [sentences(max=1), sentences(max=1) | regex("z")])
def test_the_last_sentence_closes_only_at_a_stop_that_cannot_be_inside_a_word(constraint):
    sure = ["We left.", "I can't.", "It’s Jo’s.", "The 1990s.", "Is it 8?", '"The U.S."', "(It is 8.)"]
    unsure = ["It is 8.", "It is 8.5.", "The U.", "The U.S.", "At 9 a.", "At 9p.", "At 9 a.m.", "Figs, e."]
    (part,) = compile_parts(constraint, "")
    for text in sure + unsure:
        state = part.start
        for column in part.dfa.alphabet.read(text):
            state = part.dfa.table[state, column]
        assert part.dfa.accept[state] and part.dfa.closing[state] == (text in sure), text


def test_a_regex_that_makes_python_backtrack_is_checked_at_once():
    assert not check("a" * 5000, regex("(a+)+b")).satisfied


def test_the_words_and_or_not_are_refused():
    with pytest.raises(TypeError, match="&"):
        _ = include("a") and include("b")
