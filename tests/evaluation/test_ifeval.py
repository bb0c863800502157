import json

import pytest
from foreword.constraints import check
from foreword.evaluation.ifeval.checker import follows
from foreword.evaluation.ifeval.instructions import STATEMENTS

FEWER, LEAST = "less than", "at least"
# An instruction, its arguments, a reply that follows it, and one that does not.
CASES = [
    ("keywords:existence", {"keywords": ["sun"]}, "The Sun rose.", "It rose."),
    ("keywords:forbidden_words", {"forbidden_words": ["sun"]}, "On Sunday.", "The Sun rose."),
    ("keywords:frequency", {"keyword": "go", "relation": LEAST, "frequency": 2}, "Go, go!", "Go on."),
    (
        "keywords:letter_frequency",
        {"letter": "o", "let_relation": FEWER, "let_frequency": 2},
        "On it.",
        "Oh no.",
    ),
    ("length_constraints:number_words", {"relation": FEWER, "num_words": 3}, "Go on.", "Go on now."),
    (
        "length_constraints:number_sentences",
        {"relation": LEAST, "num_sentences": 2},
        "Go. Now.",
        "Go, Dr. Li.",
    ),
    ("length_constraints:number_paragraphs", {"num_paragraphs": 2}, "One\n***\nTwo", "One\n\nTwo"),
    (
        "length_constraints:nth_paragraph_first_word",
        {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "then"},
        "One.\n\nThen two.",
        "Then one.\n\nTwo.",
    ),
    ("detectable_content:number_placeholders", {"num_placeholders": 2}, "[name] at [place]", "[name]"),
    ("detectable_content:postscript", {"postscript_marker": "P.S."}, "Hi.\nP.S. Bye.", "Hi."),
    ("detectable_format:number_bullet_lists", {"num_bullets": 2}, "So:\n* a\n* b", "* a\n* b\n* c"),
    ("detectable_format:constrained_response", {}, "My answer is no.", "No."),
    ("detectable_format:number_highlighted_sections", {"num_highlights": 2}, "*a* and *b*", "*a* and b"),
    (
        "detectable_format:multiple_sections",
        {"section_spliter": "Day", "num_sections": 2},
        "Day 1 Day 2",
        "Day 1",
    ),
    ("detectable_format:title", {}, "<<Rain>> fell.", "Rain fell."),
    ("combination:repeat_prompt", {"prompt_to_repeat": "Say hi."}, "Say hi. Hi.", "Hi."),
    ("startend:end_checker", {"end_phrase": "Bye."}, "Hi. Bye.", "Bye. Hi."),
    ("startend:quotation", {}, '"Hi."', 'Say "hi."'),
    (
        "change_case:capital_word_frequency",
        {"capital_relation": LEAST, "capital_frequency": 2},
        "GO ON now",
        "GO on",
    ),
    ("change_case:english_capital", {}, "GO ON.", "GO on."),
    ("change_case:english_lowercase", {}, "go on.", "Go on."),
    ("punctuation:no_comma", {}, "Go on.", "Go,on."),
]


@pytest.mark.parametrize(("name", "given", "good", "bad"), CASES, ids=[case[0] for case in CASES])
def test_a_statement_agrees_with_the_benchmarks_own_rule(name, given, good, bad):
    for reply, expected in ((good, True), (bad, False)):
        assert follows(reply, name, given) == check(reply, STATEMENTS[name](given)).satisfied == expected


def test_every_statement_has_a_case():
    assert {case[0] for case in CASES} == STATEMENTS.keys()


def test_both_sides_are_scored_on_the_prompts_that_are_covered(run, home, tiny_folder, tmp_path):
    def evaluate(*instructions):
        rows = (
            {"prompt": "Hi", "instruction_id_list": [name], "kwargs": [given]} for name, given in instructions
        )
        (data := tmp_path / "ifeval.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return run("eval", "ifeval", "--data", data, "-m", tiny_folder, "--max-tokens", 12, "--json")

    stated = [("keywords:existence", {"keywords": ["café"]}), ("startend:quotation", {})]
    report = json.loads(evaluate(*stated, ("language:response_language", {"language": "de"}))[1])
    assert report["prompts"] == report["instructions"] == {"total": 3, "covered": 2}
    assert (report["alone"]["prompt_accuracy"], report["foreword"]["prompt_accuracy"]) == (0, 100)
    status, _, error = evaluate(("keywords:existence", {"words": ["café"]}))
    assert status == 2 and "line 1" in error and "keywords" in error
