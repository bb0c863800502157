"""What the decoders draw, against distributions worked out by enumeration."""

from collections import Counter

import numpy as np
import pytest
import tiny
from foreword.constraints import exclude, include
from foreword.decoding.engine.batch import run_all
from foreword.decoding.engine.generation import Generation
from foreword.decoding.request import read_request
from foreword.decoding.search.sampling import draw
from scipy.stats import chisquare

PIECES = ["a", " b", " ", "b", "."]
WORDS = tiny.vocabulary(PIECES)
HMM = tiny.random_hmm(3, len(WORDS))
CHANCES = tiny.next_token_function(HMM)


def hmm_as_model():
    return tiny.generator(PIECES, lambda tokens: np.log(CHANCES(tokens)), hmm=HMM)


@pytest.mark.parametrize("constraint", [None, include("a") | ~include("a"), exclude("zebra")])
def test_an_always_true_constraint_leaves_the_model_unchanged(constraint):
    for seed in range(5):
        response = tiny.generator(seed=seed).generate(
            "a", constraint, n=8, seed=seed, max_tokens=8, explain=True, finish="anywhere"
        )
        steps = [step for choice in response.choices for step in choice.explain]
        assert steps and response.constraint_logprob == pytest.approx(0, abs=1e-5)
        assert [s.guided_probability for s in steps] == pytest.approx(
            [s.lm_probability for s in steps], rel=1e-4
        )


@pytest.mark.parametrize(
    ("constraint", "low", "fields"),
    [
        (include("a", "b"), 0, {"strength": 1}),
        (include("b") & exclude("a b"), 2, {"strength": 1}),
        (include("ab"), 0, {"weight": 1}),
    ],
)
def test_guided_sampling_follows_the_exact_conditional(constraint, low, fields):
    exact = tiny.completions(WORDS, lambda tokens: CHANCES((5, *tokens)), constraint, ".", low, 4)
    total, drawn = sum(exact.values()), Counter()
    for seed in range(12):
        response = hmm_as_model().generate(
            ".", constraint, min_tokens=low, max_tokens=4, n=250, seed=seed, explain=True, **fields
        )
        drawn.update(tuple(choice.token_ids) for choice in response.choices)
    assert response.constraint_logprob == pytest.approx(np.log(total), abs=1e-4)
    for choice in response.choices:
        if choice.finish_reason == "length":
            chance = np.prod([step.guided_probability for step in choice.explain])
            assert chance == pytest.approx(exact[tuple(choice.token_ids)] / total, rel=1e-3)

    assert drawn.keys() <= exact.keys()
    common = [tokens for tokens, chance in exact.items() if chance / total * 3000 >= 8]
    seen, expected = [drawn[t] for t in common], [3000 * exact[t] / total for t in common]
    assert chisquare([*seen, 3000 - sum(seen)], [*expected, 3000 - sum(expected)]).pvalue > 1e-3


def test_each_token_records_the_chance_that_it_had_of_being_drawn():
    fields = {
        "constraints": include("b"),
        "max_tokens": 3,
        "n": 250,
        "temperature": 0.6,
        "top_k": 3,
        "top_p": 0.9,
    }
    drawn, chances = Counter(), {}
    for seed in range(12):
        generation = Generation(tiny.generator(PIECES)._model, read_request(fields | {"seed": seed}))
        list(run_all([generation]))
        for text in generation._search.results:
            steps = [*text.taken, *filter(None, [text.end])]
            drawn[tokens := tuple(step.token for step in steps)] += 1
            chances[tokens] = np.exp(sum(step.log_proposal for step in steps))
    assert len(drawn) > 3 and sum(chances.values()) == pytest.approx(1, abs=2e-3)
    assert [drawn[tokens] / 3000 for tokens in chances] == pytest.approx(list(chances.values()), abs=0.025)


def test_a_wide_beam_finds_the_likeliest_texts():
    constraint = include("a", "b")
    best = {}
    for tokens, chance in tiny.completions(WORDS, CHANCES, constraint, "", 0, 4).items():
        text = WORDS.spell(tokens).decode()
        best[text] = max(best.get(text, 0), chance)
    choices = hmm_as_model().generate("", constraint, max_tokens=4, beams=256, n=3).choices
    assert [choice.text for choice in choices] == sorted(best, key=best.get, reverse=True)[:3]


def test_a_length_penalty_ranks_texts_by_their_log_probability_a_token():
    constraint, merits = include("a"), {}
    for tokens, chance in tiny.completions(WORDS, CHANCES, constraint, "", 0, 4).items():
        text = WORDS.spell(tokens).decode()
        merits[text] = max(merits.get(text, (0, 0)), (chance, np.log(chance) / len(tokens)))
    plain, penalised = (
        hmm_as_model().generate("", constraint, max_tokens=4, beams=256, n=3, length_penalty=it).choices
        for it in (0, 1)
    )
    assert [choice.text for choice in penalised] == sorted(merits, key=lambda text: -merits[text][1])[:3]
    assert len(plain[0].token_ids) < len(penalised[0].token_ids)


def test_the_geometric_mean_weighs_the_two_models():
    logits, constraint = tiny.random_logits(1, len(WORDS)), include("b")
    posterior = np.zeros(len(WORDS))
    for tokens, chance in tiny.completions(WORDS, CHANCES, constraint, "", 0, 3).items():
        posterior[tokens[0]] += chance
    expected = posterior**0.3 * tiny.model_probabilities(logits)(()) ** 0.7
    response = tiny.generator(PIECES, logits, hmm=HMM).generate(
        "", constraint, combine="geometric", max_tokens=3, n=30, seed=0, explain=True
    )
    for choice in response.choices:
        assert choice.explain[0].guided_probability == pytest.approx(
            expected[choice.token_ids[0]] / expected.sum(), rel=1e-4
        )


def test_strength_is_an_exponent_on_the_lookahead():
    response = tiny.generator().generate(
        "", include("b"), strength=0.5, max_tokens=3, n=20, seed=0, explain=True
    )
    firsts = [choice.explain[0] for choice in response.choices]
    ratios = [s.guided_probability / (s.lm_probability * s.constraint_probability**0.5) for s in firsts]
    assert len({s.token_id for s in firsts}) > 1 and ratios == pytest.approx([ratios[0]] * 20, rel=1e-4)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [0.1, 0.5, 0.25, 0.15]),
        ({"top_k": 2}, [0, 2 / 3, 1 / 3, 0]),
        ({"top_p": 0.8}, [0, 5 / 9, 2.5 / 9, 1.5 / 9]),
        ({"temperature": 0.5}, np.array([0.01, 0.25, 0.0625, 0.0225]) / 0.345),
    ],
)
def test_sampling_options(fields, expected):
    rng, request, scores = np.random.default_rng(0), read_request(fields), np.log([0.1, 0.5, 0.25, 0.15])
    shares = np.bincount([draw(scores, request, rng)[0] for _ in range(4000)], minlength=4) / 4000
    assert shares == pytest.approx(expected, abs=0.025)
