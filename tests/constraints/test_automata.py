import random
import re

import pytest
import tiny
from foreword.constraints import check, regex, sentences
from foreword.constraints.automata.compile import compile_parts
from foreword.constraints.parse import parse
from foreword.constraints.tokens.byte_automaton import ByteAutomaton
from foreword.errors import TooComplex
from random_constraints import (
    AWKWARD,
    AWKWARD_CHARS,
    HYPHENATED,
    HYPHENATED_CHARS,
    PLAIN,
    PLAIN_CHARS,
    SENTENCE_PIECES,
    random_constraint,
    random_text,
)
from reading import accepts


@pytest.mark.parametrize(
    ("words", "pieces"), [(PLAIN, PLAIN_CHARS), (AWKWARD, AWKWARD_CHARS), (HYPHENATED, HYPHENATED_CHARS)]
)
def test_automata_agree_with_the_checker(words, pieces):
    rng, verdicts = random.Random(0), []
    for _ in range(400):
        source = random_constraint(rng, words)
        constraint, prompt = parse(source), random_text(rng, pieces + words, 3)
        try:
            compile_parts(constraint, prompt)
        except TooComplex:  # a text may split into a sequence's pieces in exponentially many ways
            assert "sequence" in repr(source)
            continue
        for _ in range(12):
            text = random_text(rng, pieces + words + [" "] * 8, 7)
            verdicts.append(check(text, constraint, prompt).satisfied)
            assert accepts(constraint, prompt, text) == verdicts[-1], (source, prompt, text)
    assert len(verdicts) >= 395 * 12 and 0.1 < sum(verdicts) / len(verdicts) < 0.9


def test_sentence_counts_agree_with_the_checker():
    rng, met = random.Random(3), 0
    rules = [sentences(1, 1), sentences(2, 2), sentences(max=2), sentences(3)]
    for _ in range(5000):
        text = random_text(rng, SENTENCE_PIECES, 8) + rng.choice(["", ".", " b."])
        for rule in rules:
            met += (satisfied := check(text, rule).satisfied)
            assert accepts(rule, "", text) == satisfied, (rule, text)
    assert met > 5000


def random_regex(rng, depth=0):
    if depth > 2 or rng.random() < 0.3:
        return rng.choice(
            ["a", "b", ".", "[ab]", "[^a]", r"\w", r"\s", r"\D", "é", r"(?:\b)", "(?:^)", r"(?:\Z)"]
        )
    a, b = random_regex(rng, depth + 1), random_regex(rng, depth + 1)
    quantifier = rng.choice(["*", "+", "?", "{2}", "{,2}", "{2,}", "{1,3}?"])
    return rng.choice([a + b, f"({a}|{b})", f"(?:{a}){quantifier}", f"(?i:{a})", f"(?sm:{a}${b})"])


def test_regexes_agree_with_python():
    rng, matched = random.Random(1), 0
    for _ in range(300):
        pattern = random_regex(rng)
        for _ in range(15):
            text = random_text(rng, "aabA \né1", 4)
            expected = bool(re.fullmatch(pattern, text, re.ASCII))
            matched += expected
            assert accepts(regex(pattern), "", text) == expected, (pattern, text)
            assert check(text, regex(pattern)).satisfied == expected, (pattern, text)
    assert matched > 200


def test_token_tables_agree_with_reading_each_character():
    rng, words = random.Random(2), tiny.vocabulary([*tiny.ASCII, "é", "京 a", "’s", " é’"])
    for _ in range(100):
        byte_dfa = ByteAutomaton(compile_parts(parse(random_constraint(rng, PLAIN + AWKWARD)), ""), words)
        if byte_dfa.formats:  # they have no token table
            continue
        state, hint, table = byte_dfa.start, byte_dfa.product.start, byte_dfa.product
        for token in rng.choices(range(1, len(words)), k=12):
            state, hint = byte_dfa.after(state, token), table.after(hint, token)
            if state is None:
                assert hint == 0
                break
            assert tuple(table.members[hint]) == state.parts and table.accept[hint] == byte_dfa.accepts(state)
