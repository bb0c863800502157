"""The dynamic program against enumeration of every completion."""

import random

import numpy as np
import pytest
import tiny
import torch
from foreword.constraints import ends_with, include
from foreword.constraints.automata.compile import compile_parts
from foreword.constraints.parse import parse
from foreword.constraints.tokens.byte_automaton import ByteAutomaton
from foreword.constraints.tokens.horizon import Horizon
from foreword.constraints.tree import conjuncts
from foreword.hmm.dense import DenseHmm
from foreword.hmm.sparse import plan
from random_constraints import AWKWARD, PLAIN, random_constraint

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))


def joint(hmm, byte_dfa, horizon, prefix):
    """[V]: p(x, α | prefix) by the tables."""
    state = byte_dfa.product.start
    for token in prefix:
        state = byte_dfa.product.after(state, token)
    tables = hmm.lookahead([byte_dfa.product], byte_dfa.vocabulary, horizon)
    return tables.log_joint(0, hmm.belief_after(prefix)[None], [state], len(prefix))[0].astype(float)


def cases(seed, pieces, keywords, count):
    rng = random.Random(seed)
    for case in range(count):
        words = tiny.vocabulary(rng.sample(pieces, 6) if pieces is tiny.ASCII else pieces)
        constraint, prompt = parse(random_constraint(rng, keywords)), rng.choice(["", "a", "b ", "a'"])
        while any(part.hints().format for part in conjuncts(constraint)):  # a format has no tables
            constraint = parse(random_constraint(rng, keywords))
        horizon = Horizon(rng.choice([0, 0, 1, 3]), rng.randint(3, 4) if len(words) < 8 else 3)
        prefix = tuple(rng.choices(range(1, len(words)), k=rng.randint(0, 1)))
        hmm = tiny.random_hmm(case, len(words), rng.randint(1, 4), rng.choice([1, 2]))
        yield (
            ByteAutomaton(compile_parts(constraint, prompt), words),
            constraint,
            prompt,
            horizon,
            prefix,
            hmm,
        )


@pytest.mark.parametrize(
    ("pieces", "keywords", "count", "gain"),
    [
        (tiny.ASCII, PLAIN[:6], 60, 1e-9),  # every state is a correction to a uniform row
        (tiny.ASCII, PLAIN[:6], 60, 1e9),  # every state has shared rows
        (tiny.SPLIT, ["a", "b", "é", "京", "a’s"], 30, 6),
    ],
)
def test_tables_equal_enumeration(pieces, keywords, count, gain, monkeypatch):
    monkeypatch.setattr(plan, "_SIMD_GAIN", gain)
    possible = 0
    for byte_dfa, constraint, prompt, horizon, prefix, hmm in cases(0, pieces, keywords, count):
        words, chances = byte_dfa.vocabulary, tiny.next_token_function(hmm)

        def closes(text, byte_dfa=byte_dfa):
            return byte_dfa.closes(byte_dfa.read(byte_dfa.start, text.encode()))

        bounds = horizon.min_tokens, horizon.max_tokens
        expected = chances(prefix)
        expected[tiny.END] *= len(prefix) >= bounds[0] and tiny.satisfies(words, prefix, constraint, prompt)
        for x in range(1, len(words)):
            expected[x] *= sum(
                tiny.completions(words, chances, constraint, prompt, *bounds, closes, (*prefix, x)).values()
            )
        possible += expected.any()
        np.testing.assert_allclose(np.exp(joint(hmm, byte_dfa, horizon, prefix)), expected, rtol=1e-4)
    assert possible > count / 4


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_sparse_equals_dense(device):
    for pieces, keywords in [(tiny.ASCII, PLAIN), (tiny.SPLIT, AWKWARD)]:
        for byte_dfa, _, _, horizon, prefix, hmm in cases(1, pieces, keywords, 50):
            dense, longer = DenseHmm.of(hmm, torch.device(device)), Horizon(horizon.min_tokens, 9)
            np.testing.assert_allclose(
                joint(hmm, byte_dfa, longer, prefix), joint(dense, byte_dfa, longer, prefix), atol=1e-4
            )
            np.testing.assert_allclose(hmm.unigram(), dense.unigram(), rtol=1e-4)


@pytest.mark.parametrize("dense", [False, True])
def test_beliefs_follow_the_forward_algorithm(dense):
    sparse = tiny.random_hmm(0, 9, 4, 2)
    hmm, tokens = DenseHmm.of(sparse, torch.device("cpu")) if dense else sparse, [3, 1, 4, 1, 5, 8, 2, 6] * 5
    found = np.exp(hmm.log_next(hmm.belief_after(tokens)[None])[0])
    np.testing.assert_allclose(found, tiny.next_token_function(sparse)(tokens), rtol=1e-5)


@pytest.mark.parametrize("dense", [False, True])
def test_a_long_ending_does_not_underflow(dense):
    words, sparse = tiny.vocabulary(list("abcdefgh")), tiny.random_hmm(0, 9)
    tokens = random.Random(0).choices(range(1, 9), k=400)
    byte_dfa = ByteAutomaton(compile_parts(ends_with(words.spell(tokens).decode()), ""), words)
    chances = tiny.next_token_function(sparse)
    expected = sum(np.log(chances(tokens[max(at - 40, 0) : at])[tokens[at]]) for at in range(400))
    assert expected < -750  # below the smallest float64
    hmm = DenseHmm.of(sparse, torch.device("cpu")) if dense else sparse
    assert joint(hmm, byte_dfa, Horizon(0, 400), ())[tokens[0]] == pytest.approx(expected, abs=0.02)


def test_automata_filled_together_equal_those_filled_alone():
    words, horizon = tiny.vocabulary(tiny.ASCII), Horizon(0, 6)
    hmm, byte_dfa = (
        tiny.random_hmm(0, len(words)),
        ByteAutomaton(compile_parts(include("ab", "b a", "s"), ""), words),
    )
    together, belief = hmm.lookahead(byte_dfa.automata, words, horizon), hmm.initial[None]
    for index, automaton in enumerate(byte_dfa.automata):
        alone = hmm.lookahead([automaton], words, horizon).log_joint(0, belief, [automaton.start], 0)
        np.testing.assert_allclose(together.log_joint(index, belief, [automaton.start], 0), alone, atol=1e-5)


@pytest.mark.parametrize(("groups", "size"), [(70, 4), (67, 1), (9, 3), (3, 24)])
def test_sparse_equals_dense_where_rows_fill_several_tiles_and_threads(groups, size, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    pieces = [start + a + b for start in ("", " ", ".") for a in "abcdef" for b in ["", *"abcdef"]]
    words, horizon = tiny.vocabulary(pieces), Horizon(2, 18)
    byte_dfa = ByteAutomaton(compile_parts(include("ab", "bad", "cafe", "fed", "deaf"), ""), words)
    sparse = tiny.random_hmm(0, len(words), groups, size)
    dense = DenseHmm.of(sparse, torch.device("cpu"))
    for prefix in [(), (45,), (3, 50, 7, 60)]:
        expected = joint(dense, byte_dfa, horizon, prefix)
        assert np.isfinite(expected).sum() > 100
        np.testing.assert_allclose(joint(sparse, byte_dfa, horizon, prefix), expected, atol=1e-4)
