"""The public constraint state, against enumeration and the checker."""

import random

import numpy as np
import pytest
import tiny
from foreword.constraints import check, include
from foreword.constraints.parse import parse
from foreword.errors import InvalidRequest, Unsatisfiable
from foreword.guidance import ConstraintState
from random_constraints import AWKWARD, PLAIN, random_constraint

WORDS = tiny.vocabulary(["a", " b", " ", "b", "."])
HMM = tiny.random_hmm(3, len(WORDS))


@pytest.mark.parametrize("rule", [{"include": ["a", "b"]}, {"include": ["b"], "exclude": ["a b"]}])
@pytest.mark.parametrize("least", [0, 3])
def test_the_mask_and_the_scores_are_those_of_enumeration(rule, least):
    chances = tiny.next_token_function(HMM)
    state, prefixes = ConstraintState.start(WORDS, HMM, rule, [5], max_tokens=4, min_tokens=least), [()]

    def met(prefix):
        found = tiny.completions(WORDS, lambda t: chances((5, *t)), parse(rule), ".", least, 4, so_far=prefix)
        return sum(found.values())

    for _ in range(4):
        ends = [[len(p) >= least and tiny.satisfies(WORDS, p, rule, ".")] for p in prefixes]
        expected = np.hstack([ends, [[met((*p, token)) for token in range(1, 6)] for p in prefixes]])
        np.testing.assert_array_equal(state.allowed(), expected > 0)
        np.testing.assert_allclose(np.exp(state.scores()), expected, atol=1e-5)
        parents, tokens = expected[:, 1:].nonzero()
        prefixes = [(*prefixes[parent], token + 1) for parent, token in zip(parents, tokens, strict=True)]
        state = state.advance(tokens + 1, parents)
    assert len(state) > 5 and all(state.finished)


@pytest.mark.parametrize("ranked", [False, True])
def test_any_walk_through_allowed_tokens_meets_the_constraint(ranked):
    words, walked = tiny.vocabulary([*tiny.ASCII, *tiny.SPLIT]), 0
    for seed in range(60):
        rng, noise = random.Random(seed), np.random.default_rng(seed)
        rule, hmm = random_constraint(rng, rng.choice([PLAIN, AWKWARD])), tiny.random_hmm(seed, len(words))
        try:
            state = ConstraintState.start(words, hmm, rule, [1], max_tokens=8, rows=3)
        except Unsatisfiable:
            continue
        steps = []
        while not all(state.finished):
            logits = noise.normal(size=(3, len(words)))
            assert np.isfinite(state.scores()).all()
            steps.append(np.where(state.allowed(logits if ranked else None), logits, -np.inf).argmax(1))
            state = state.advance(steps[-1])
        assert len(steps) <= 8
        for row in range(3):
            assert check(words.spell(step[row] for step in steps).decode(), rule, "a").satisfied, seed
        walked += 1
    assert walked > 20


def test_misuse_is_named():
    def start(prompt=(), **more):
        return ConstraintState.start(WORDS, HMM, include("b"), prompt, **{"max_tokens": 1} | more)

    for call, param in [
        (lambda: start().advance([1]), "tokens"),
        (lambda: start().advance([tiny.END]), "tokens"),
        (lambda: start().advance([2, 2]), "tokens"),
        (lambda: start().advance([99]), "tokens"),
        (lambda: start().advance([2], [1]), "parents"),
        (lambda: start().allowed(np.zeros(6)), "priority"),
        (lambda: start("a b"), "prompt"),
        (lambda: start([[1, 2]]), "prompt"),
        (lambda: start(min_tokens=2), "min_tokens"),
        (lambda: start(max_tokens=0), "max_tokens"),
    ]:
        with pytest.raises(InvalidRequest) as caught:
            call()
        assert caught.value.param == param


@pytest.mark.parametrize("pattern", ["a b( b|é)a?", "é[ab] b*", "(a b)+", "[éè]a"])
def test_forced_bytes_begin_every_continuation_and_the_tokens_needed_suffice(pattern):
    words = tiny.vocabulary(["a", " ", "b", " b", b"\xc3", b"\xa9", b"\xa8"])
    start = ConstraintState.start(words, tiny.random_hmm(0, len(words)), {"regex": pattern}, max_tokens=4)
    texts = list(tiny.completions(words, lambda _: np.ones(len(words)), parse({"regex": pattern}), "", 0, 4))
    seen = set()
    for text in texts:
        state = start
        for at, token in enumerate(text):
            assert words.spell(text[at:]).startswith(state.forced())
            assert any(t[:at] == text[:at] and len(t) - at == state.tokens_needed() for t in texts)
            seen.add(state.forced())
            state = state.advance([token])
        assert (state.forced(), state.tokens_needed()) == (b"", 0)
    assert {"a": b"a b", "é": "é".encode(), "(": b"a b", "[": b"a"}[pattern[0]] in seen
