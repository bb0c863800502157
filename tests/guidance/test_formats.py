"""Parts with no token table, against enumeration and the checker. A regex stands for any format."""

import itertools
import random
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import tiny
from foreword.constraints import check
from foreword.constraints.automata.alphabet import EXACT
from foreword.constraints.automata.compile import compile_parts
from foreword.constraints.automata.tables import FAR
from foreword.constraints.kinds.regex import Regex
from foreword.constraints.parse import parse
from foreword.constraints.tokens import graph, joining, readers
from foreword.constraints.tokens.automaton import lifted
from foreword.constraints.tokens.horizon import Horizon
from foreword.constraints.tree import Hints
from foreword.errors import TooComplex, Unsatisfiable
from foreword.guidance import ConstraintState
from foreword.guidance.compiled import CompiledConstraint, least_tokens
from foreword.hmm.sparse.hmm import SparseHmm
from foreword.utils.caches import clear_all

PIECES = ["a", "b", " ", "ab", " b", "b a", "é", "ab", b"\xc3", b"\xa9", b"\xa9\xc3", b"a\xe2\x80", b"\x99b"]
BYTES = tiny.vocabulary([*(bytes([byte]) for byte in range(256)), *PIECES, '":"', '"}', '",', "’"])
ATOMS = ["a", "b", " ", "é", "ab", "[ab]", "[^a]", ".", "’b", "(a| b)", "(éé|b a)"]
OBJECT = r'\{"a":"[^"]{2,9}"(,"é’":"[^"]*")?\}'


@pytest.fixture(autouse=True)
def _regexes_are_formats(monkeypatch):
    monkeypatch.setattr(Regex, "hints", lambda self: Hints(prose=False, format=True))
    yield
    clear_all()  # some graphs were made under other limits


def random_pattern(rng):
    return "".join(
        rng.choice(ATOMS) + rng.choice(["", "", "?", "*", "{1,2}"]) for _ in range(rng.randint(1, 4))
    )


def start(words, rule, most, least=0):
    return ConstraintState.start(
        words, tiny.random_hmm(0, len(words)), rule, max_tokens=most, min_tokens=least
    )


def matching(words, pattern, longest):
    """Every sequence of tokens that Python's own `re` accepts."""
    every = (t for n in range(longest + 1) for t in itertools.product(range(1, len(words)), repeat=n))
    spelled = ((tokens, words.spell(tokens).decode(errors="replace")) for tokens in every)
    return [tokens for tokens, text in spelled if "\ufffd" not in text and re.fullmatch(pattern, text)]


def test_masks_distances_and_refusals_are_those_of_enumeration():
    outcomes = Counter()
    for seed in range(60):
        rng = random.Random(seed)
        words, rule = tiny.vocabulary(rng.sample(PIECES, 8)), {"regex": random_pattern(rng)}
        texts, most = matching(words, rule["regex"], 4), rng.randint(1, 4)
        fewest = min(map(len, texts), default=None)
        assert fewest is None or least_tokens(words, rule) == max(fewest, 1), seed
        if not (texts := [text for text in texts if len(text) <= most]):
            with pytest.raises(Unsatisfiable, match=fewest and f"max_tokens of {fewest} would do"):
                start(words, rule, most)
            outcomes["refused"] += 1
            continue
        for text in rng.choices(texts, k=4):
            state = start(words, rule, most)
            for at, token in enumerate(text):
                rests = [other[at:] for other in texts if other[:at] == text[:at]]
                assert state.tokens_needed() == min(map(len, rests)), seed
                if state.finished[0]:  # nothing but filler could follow
                    break
                nexts = sorted({rest[0] if rest else tiny.END for rest in rests})
                assert state.allowed()[0].nonzero()[0].tolist() == nexts, seed
                assert [each for each in range(len(words)) if state.try_advance(each)] == nexts, seed
                state = state.advance([token])
                outcomes["split" if state.rows[0].position.state.pending else "whole"] += 1
    assert min(outcomes["refused"], outcomes["split"], outcomes["whole"]) > 5


@pytest.mark.parametrize(
    "pattern", [".{7}é", "[a-zA-Z]{5} [a-zA-Z]{4}", "[a-zA-Z]{3}b[a-z]{4}", " [aB]{6}", OBJECT]
)
def test_trying_a_sample_of_the_words_loses_no_distance(pattern):
    spelled = [
        " " * space + "".join(word)
        for space in (0, 1)
        for n in (2, 3)
        for word in itertools.product("abB", repeat=n)
    ]
    words = tiny.vocabulary([*BYTES.spellings[1:], *spelled])
    assert len(readers.trie_of(words, "few words").tokens) < len(words) - 50
    [part] = compile_parts(parse({"regex": pattern}), "")
    states, found = len(part.dfa.table), graph.distance_graph(part.dfa, words)
    table = lifted(part, 0, words, EXACT)
    expected = table.distance[:states]
    for state in range(1, states):
        costs = (moves := found.moves(state)).spread(moves.costs, np.inf).clip(max=FAR)
        assert np.array_equal(costs[1:], table.distance[table.table[state, table.classes[1:]]])
    assert found.exact and np.array_equal(found.costs[:states].clip(max=FAR), expected)
    assert (
        graph.cost_graph(part.dfa, words, np.ones(len(words), np.float32)).costs[:states] >= expected
    ).all()


@pytest.mark.parametrize("rough", [False, True], ids=["exact-and-joined", "rough-and-apart"])
def test_any_walk_closes_in_time_and_any_advice_works(rough, monkeypatch):
    if rough:
        monkeypatch.setattr(graph, "QUICK_WORK", 0)
        monkeypatch.setattr(joining, "CELLS", 0)
    others = [
        {},
        {},
        {"include": ["b"]},
        {"include": ["ab", "é"]},
        {"exclude": ["a"]},
        {"characters": {"min": 12}},
    ]
    advised = walked = 0
    for seed in range(48):
        rng, noise = random.Random(seed), np.random.default_rng(seed)
        rule = {"regex": rng.choice([OBJECT, random_pattern(rng) + ".*"]), **others[seed % len(others)]}
        least = rng.choice([0, 0, 9])
        most = least + rng.randint(1, 14)
        try:
            state = start(BYTES, rule, most, least)
        except (Unsatisfiable, TooComplex) as refusal:
            if not (advice := re.search(r"max_tokens of (\d+) would do", refusal.message)):
                assert refusal.message.startswith("no text meets"), seed
                continue
            assert least or int(advice[1]) == least_tokens(BYTES, rule)
            state, advised = start(BYTES, rule, most := int(advice[1]), least), advised + 1
        tokens = []
        while not state.finished[0]:
            assert len(tokens) + state.tokens_needed() <= most
            order = [*noise.permutation(state.candidates().nonzero()[0]).tolist()[:4], state.safe_token()]
            token, state = next((token, after) for token in order if (after := state.try_advance(token)))
            tokens += [token] * (token != tiny.END)
        assert least <= len(tokens) <= most and check(BYTES.spell(tokens).decode(), rule).satisfied, seed
        walked += 1
    assert walked > 35 and advised > 5


def test_past_the_limit_of_work_a_format_is_measured_alone_and_then_refused(monkeypatch):
    rule, most = {"regex": "[a-z ]{40}", "include": ["ab", "ba"]}, 30
    monkeypatch.setattr(graph, "QUICK_WORK", 0)
    monkeypatch.setattr(graph, "WORK", 30_000)
    state = start(BYTES, rule, most)
    assert not state.compiled.guarantee.decides and 0 < state.tokens_needed() <= most
    clear_all()
    monkeypatch.setattr(graph, "WORK", 1_000)
    with pytest.raises(TooComplex, match="1,000 steps"):
        start(BYTES, rule, most)


def test_a_format_alone_never_runs_the_hmm(monkeypatch):
    generator = tiny.generator(BYTES.spellings[1:])
    for method in ("lookahead", "advance", "log_next"):
        monkeypatch.setattr(SparseHmm, method, None)
    response = generator.generate("a", {"regex": OBJECT, "exclude": ["b"]}, max_tokens=16, seed=0)
    assert response.guidance == "mask" and re.fullmatch(OBJECT, response.choices[0].text)


def test_a_keyword_beside_a_format_is_urged_however_far_off_max_tokens_is():
    def gain(most, words=40):
        state = start(BYTES, {"regex": '"[^"]*"', "include": ["ab"]}, most)
        for byte in b'"' + b"x " * words:
            state = state.advance([1 + byte])
        [scores] = state.scores()
        assert not state.candidates()[1 + ord('"')] and state.compiled.kind == "mask"
        return scores[BYTES.spellings.index(b"ab")] - scores[1 + ord("x")]

    assert gain(2000) == gain(200) > gain(200, words=20) > 1


def test_only_the_keywords_inside_a_format_are_guided():
    [whole], [outline] = (
        compile_parts(parse({"regex": p}), "")
        for p in (r'a"[^"]*é[^"]*"("[^"]*é")?\.', r'a"[^"]*"("[^"]*")?\.')
    )
    part, hmm = replace(whole, outline=(outline.dfa, outline.start)), tiny.random_hmm(0, len(BYTES))
    compiled = CompiledConstraint([part], BYTES, hmm, Horizon(0, 40))
    assert not compiled.guide.only_a_format and not compiled.guide.nbytes

    def after(text):
        state = ConstraintState.of(compiled, [])
        for byte in text.encode():
            state = state.advance([1 + byte])
        return state

    def favoured(text):
        state = after(text)
        scores = np.where(state.candidates(), state.scores()[0], np.nan)
        return {BYTES.spellings[token] for token in np.flatnonzero(scores > np.nanmin(scores) + 0.01)}

    assert "é".encode() in favoured('a"b') <= {"é".encode(), b"\xc3"}
    assert favoured('a"é') == favoured('a"é"') == set()

    def urge(text):
        scores = after(text).scores()[0]
        return scores[BYTES.spellings.index("é".encode())] - scores[1 + ord("b")]

    assert urge('a"bb') < urge('a"' + "b" * 20)  # the longer the keyword is passed over, the more
