"""Skipping the tokens that cannot win changes no text. `explain` makes a request score every token."""

import random
import string

import pytest
import tiny
from foreword.constraints import exclude, include
from foreword.decoding.search.candidates import Scorer
from foreword.errors import Unsatisfiable
from random_constraints import PLAIN, random_constraint

MODES = [{"decoding": "greedy"}, {"beams": 3, "n": 2}, {"top_k": 3, "seed": 1, "n": 3}]
PIECES = tiny.ASCII + [start + letter for start in ("", " ") for letter in string.ascii_lowercase[2:]]


def assert_unchanged(generator, *arguments, **fields):
    short, whole = (generator.generate(*arguments, **fields, explain=flag).choices for flag in (False, True))
    assert [c.token_ids for c in short] == [c.token_ids for c in whole]
    assert [c.logprob for c in short] == pytest.approx([c.logprob for c in whole], abs=1e-3)


@pytest.mark.parametrize("fields", MODES)
def test_on_random_constraints(fields):
    compared = 0
    for seed in range(60):
        rng = random.Random(seed)
        more = {
            "strength": rng.choice([0.5, 1, 2]),
            "repetition_penalty": rng.choice([1, 1.3]),
            "presence_penalty": rng.choice([0, 1.5]),
            "frequency_penalty": rng.choice([0, -0.5]),
            "logit_bias": {token: rng.choice([-100, 0, 0, 3, 100]) for token in rng.sample(range(40), 2)},
            "max_tokens": 8,
        }
        try:
            assert_unchanged(
                tiny.generator(PIECES, seed=seed), "a", random_constraint(rng, PLAIN), **fields | more
            )
            compared += 1
        except Unsatisfiable:
            pass
    assert compared > 20


@pytest.mark.parametrize("fields", MODES)
def test_on_gpt2_where_few_steps_need_every_token(gpt2, fields, monkeypatch):
    rng, calls, score_all = random.Random(0), [], Scorer.all
    bans = ["the", "a", *("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(1500))]
    for rule in (include("river", "sing", inflect=True), include("river") & exclude(*bans)):
        assert_unchanged(gpt2, "We sat by", rule, max_tokens=8, **fields)
    monkeypatch.setattr(Scorer, "all", lambda *arguments: calls.append(1) or score_all(*arguments))
    gpt2.generate("We sat by", include("river", "sing"), max_tokens=8, **fields)
    assert len(calls) <= 2 * fields.get("n", 1)
