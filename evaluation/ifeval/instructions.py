"""IFEval's instructions, stated in the constraint language."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from .checker import ANSWERS

Given = Mapping[str, Any]  # an instruction's `kwargs`
Statement = dict[str, Any]  # a constraint, as JSON
_REST = "(?s:.*)"
_UNCASED = r"\n -@\[-`{-~‘’“”–—…"  # a class, without the letters of other alphabets, which have case too
_UNRULED = r"(\*?\*?[^*])*"  # text without ***
_PLAIN_LINE, _BULLET = r" *([^\s*-].*|\*\*.*)?", r" *[*-] .+"
_PARAGRAPH_END = r".*(\n *\S.*)*"


def _range(relation: str, bound: int) -> dict[str, int]:
    return {"less than": {"min": 0, "max": bound - 1}, "at least": {"min": bound}}[relation]


def _counted(text: str, count: dict[str, int], whole_word: bool = False) -> Statement:
    return {"include": [{"text": text, "count": count, "whole_word": whole_word}], "case": "any"}


def _words(given: Given) -> Statement:
    """IFEval counts "don't" and "well-known" as two words each, so a maximum leaves a tenth for those."""
    bounds = _range(given["relation"], given["num_words"])
    return {"words": bounds | {"max": bounds["max"] - bounds["max"] // 10} if "max" in bounds else bounds}


def _first_word(given: Given) -> Statement:
    paragraphs = [rf" *\S{_PARAGRAPH_END}"] * given["num_paragraphs"]
    paragraphs[given["nth_paragraph"] - 1] = rf" *(?i:{re.escape(given['first_word'])})[ ,]{_PARAGRAPH_END}"
    return {"regex": r"\n\n".join(paragraphs)}


def _repeated(pattern: str, count: int, before: str = "", after: str = _REST) -> Statement:
    return {"regex": f"{before}({pattern}){{{count}}}{after}"}


def _capitals(given: Given) -> Statement:
    """A minimum counts only plain words, and a maximum every run of letters that could be in capitals."""
    count = given["capital_frequency"]
    if "max" in _range(given["capital_relation"], count):
        return {"not": _repeated(rf"{_REST}\b[\d_]*[A-Z][A-Z\d_]*\b", count)}
    return _repeated(rf"(\A|\s)[A-Z]+[,.!?]?(\s{_REST})?", count, _REST, "")


STATEMENTS: dict[str, Callable[[Given], Statement]] = {
    "keywords:existence": lambda given: {"include": given["keywords"], "case": "any"},
    "keywords:forbidden_words": lambda given: {"exclude": given["forbidden_words"]},
    "keywords:frequency": lambda given: _counted(
        given["keyword"], _range(given["relation"], given["frequency"]), given["relation"] == "at least"
    ),
    "keywords:letter_frequency": lambda given: _counted(
        given["letter"], _range(given["let_relation"], given["let_frequency"])
    ),
    "length_constraints:number_words": _words,
    "length_constraints:number_sentences": lambda given: {
        "sentences": _range(given["relation"], given["num_sentences"])
    },
    "length_constraints:number_paragraphs": lambda given: _repeated(
        rf"\*\*\*{_UNRULED}\w{_UNRULED}", given["num_paragraphs"] - 1, rf"{_UNRULED}\w{_UNRULED}", ""
    ),
    "length_constraints:nth_paragraph_first_word": _first_word,
    "detectable_content:number_placeholders": lambda given: _repeated(
        r"[^\[]*\[[^\]\n]+\]", given["num_placeholders"]
    ),
    "detectable_content:postscript": lambda given: _counted(given["postscript_marker"], {"min": 1}),
    "detectable_format:number_bullet_lists": lambda given: _repeated(
        rf"\n({_PLAIN_LINE}\n)*{_BULLET}",
        given["num_bullets"] - 1,
        rf"({_PLAIN_LINE}\n)*{_BULLET}",
        rf"(\n{_PLAIN_LINE})*",
    ),
    "detectable_format:constrained_response": lambda _: {"include": [list(ANSWERS)], "case": "exact"},
    "detectable_format:number_highlighted_sections": lambda given: _repeated(
        r"[^*]*(\*\w[^*\n]*\*|\*\*\w[^*\n]*\*\*)", given["num_highlights"]
    ),
    "detectable_format:multiple_sections": lambda given: _repeated(
        rf"{_REST}{re.escape(given['section_spliter'].strip())} \d", given["num_sections"]
    ),
    "detectable_format:title": lambda _: {"regex": rf"{_REST}<<\w[^\n<>]*>>{_REST}"},
    "combination:repeat_prompt": lambda given: {
        "regex": rf" ?(?i:{re.escape(given['prompt_to_repeat'].strip())}){_REST}"
    },
    "startend:end_checker": lambda given: {"ends_with": given["end_phrase"].strip()},
    "startend:quotation": lambda _: {"regex": f' ?"{_REST}"'},
    "change_case:capital_word_frequency": _capitals,
    "change_case:english_capital": lambda _: {"regex": f"[{_UNCASED}]*[A-Z][A-Z{_UNCASED}]*"},
    "change_case:english_lowercase": lambda _: {"regex": f"[{_UNCASED}]*[a-z][a-z{_UNCASED}]*"},
    "punctuation:no_comma": lambda _: {"exclude": [{"text": ",", "whole_word": False}]},
}


def statements_of(instructions: list[tuple[str, Given]]) -> list[Statement]:
    """All of them must hold. An end phrase takes the case and the quotation mark that others ask for."""
    names = {name for name, _ in instructions}
    statements = [STATEMENTS[name](given) for name, given in instructions]
    for statement in statements:
        if phrase := statement.get("ends_with"):
            phrase = phrase.upper() if "change_case:english_capital" in names else phrase
            phrase = phrase.lower() if "change_case:english_lowercase" in names else phrase
            statement["ends_with"] = phrase + '"' * ("startend:quotation" in names)
    return statements
