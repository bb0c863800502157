"""The penalties and `logit_bias`, against their formulas and in every search."""

import random
from collections import Counter

import numpy as np
import pytest
import tiny
from foreword.constraints import check, choice, exclude, include, json_schema
from foreword.decoding.request import in_effect, read_request
from foreword.decoding.search.penalties import Penalties
from foreword.errors import InvalidRequest, Unsatisfiable
from random_constraints import PLAIN, random_constraint
from scipy.special import logsumexp, softmax

WORDS = [" a", " b", " c"]
SEARCHES = [
    {"decoding": "greedy"},
    {"decoding": "greedy", "strength": 1},
    {"decoding": "sample", "seed": 0, "top_k": 1},
    {"decoding": "sample", "seed": 0, "temperature": 0.01},
    {"beams": 3},
    {"particles": 3, "seed": 0, "temperature": 0.01},
    {"suffix": " c", "seed": 0, "temperature": 0.01},
]


def by_the_formula(logits, prompt, written, fields):
    logits, counts, scale = logits.astype(float), Counter(written), fields.get("repetition_penalty", 1)
    for token in {*prompt, *written}:
        logits[token] *= scale if logits[token] < 0 else 1 / scale
    for token in range(len(logits)):
        logits[token] += fields.get("logit_bias", {}).get(token, 0)
        logits[token] -= counts[token] * fields.get("frequency_penalty", 0)
        logits[token] -= (counts[token] > 0) * fields.get("presence_penalty", 0)
    return logits


def random_fields(rng, size):
    fields = {
        "repetition_penalty": rng.uniform(0.5, 2),
        "presence_penalty": rng.uniform(-2, 2),
        "frequency_penalty": rng.uniform(-2, 2),
        "logit_bias": {token: rng.choice([-100, -1.5, 2, 100]) for token in rng.sample(range(size), 3)},
    }
    return dict(rng.sample(sorted(fields.items()), rng.randint(1, 4)))


def test_logits_follow_the_formulas_and_are_put_back():
    for seed in range(200):
        rng, size = random.Random(seed), 7
        fields, prompt = random_fields(rng, size), rng.choices(range(size), k=rng.randint(0, 4))
        written = [rng.choices(range(size), k=rng.randint(0, 9)) for _ in range(rng.randint(1, 3))]
        plain = np.random.default_rng(seed).normal(0, 3, (len(written), size)).astype(np.float32)
        wanted = [by_the_formula(row, prompt, its, fields) for row, its in zip(plain, written, strict=True)]
        with Penalties(read_request(fields), prompt).applied(logits := plain.copy(), written) as norms:
            np.testing.assert_allclose(logits, wanted, atol=1e-4)
            np.testing.assert_allclose(norms, [logsumexp(plain, 1), logsumexp(wanted, 1)], atol=1e-4)
        assert (logits == plain).all()


@pytest.mark.parametrize("search", SEARCHES, ids=str)
@pytest.mark.parametrize(
    ("fields", "counts"),
    [
        ({}, {"a": 4}),
        ({"presence_penalty": 2}, {"a": 3, "b": 1}),
        ({"frequency_penalty": 2}, {"a": 2, "b": 1, "c": 1}),
        ({"logit_bias": {"1": -100}}, {"b": 4}),
        ({"logit_bias": {3: 100}}, {"c": 4}),
    ],
    ids=str,
)
def test_every_search_heeds_them(search, fields, counts):
    """The prompt's words are not the completion's, so only `repetition_penalty` would count them."""
    logits = np.array([-50, 5, 4, 2.5])
    generator, lengths = tiny.generator(WORDS, lambda _: logits), {"min_tokens": 4, "max_tokens": 4}
    [written] = generator.generate(" a a b", **search | fields | lengths).choices
    if "beams" in search and "penalty" in str(fields):  # it maximises the whole text's probability
        texts = list(np.ndindex(3, 3, 3, 3))

        def chance(text):
            steps = (softmax(by_the_formula(logits, [], text[:at], fields))[text[at]] for at in range(4))
            return np.prod(list(steps))

        counts = Counter("-abc"[token] for token in max((np.add(it, 1).tolist() for it in texts), key=chance))
    assert Counter(written.text.split()) == counts
    assert written.logprob == pytest.approx((logits - logsumexp(logits))[written.token_ids].sum(), abs=1e-3)


def test_options_are_weighed_by_the_penalised_model():
    options, logits_of = ["a a", "a b", "b b", "c a"], tiny.random_logits(0, 4)
    for seed in range(20):
        fields = random_fields(random.Random(seed), 4)
        response = tiny.generator(WORDS, logits_of).generate(" c", choice(*options), **fields)

        def log_chance(option, fields):
            tokens = ["-abc".index(word) for word in option.split()]
            rows = (by_the_formula(logits_of((3, *tokens[:at])), [3], tokens[:at], fields) for at in (0, 1))
            return sum(row[token] - logsumexp(row) for row, token in zip(rows, tokens, strict=True))

        wanted = softmax([log_chance(option, fields) for option in options])
        assert [response.probabilities[option] for option in options] == pytest.approx(wanted, abs=1e-3)
        assert response.choices[0].logprob == pytest.approx(
            log_chance(response.choices[0].text, {}), abs=1e-3
        )


@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_the_guarantee_holds_at_the_extremes(search):
    written, tokens = 0, range(len(tiny.ASCII) + 1)
    for seed in range(25):
        rng = random.Random(seed)
        rule = random_constraint(rng, PLAIN) if seed > 2 else include("b") & exclude("a")
        bias = {token: rng.choice([[-100], [100], [-100, 100]][min(seed, 2)]) for token in tokens}
        try:
            response = tiny.generator(seed=seed).generate("a", rule, **search, logit_bias=bias, max_tokens=8)
        except Unsatisfiable:
            continue
        written += 1
        assert check(response.choices[0].text, rule, "a").satisfied
    assert written > 8


@pytest.mark.parametrize("search", SEARCHES, ids=str)
@pytest.mark.parametrize("favoured", ["a", '"', "]", ","])
def test_json_closes_whatever_is_favoured(search, favoured):
    pieces, rule = list('[]",a'), json_schema({"type": "array", "items": {"type": "string"}, "minItems": 1})
    bias = {token: 100 if piece == favoured else -100 for token, piece in enumerate(["", *pieces])}
    fields = {"logit_bias": bias, "frequency_penalty": -2, "max_tokens": 9}
    [written] = tiny.generator([*pieces, " c"]).generate("", rule, **search | fields).choices
    assert check(written.text, rule).satisfied and written.parsed


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"presence_penalty": 2.5}, "presence_penalty"),
        ({"frequency_penalty": -3}, "frequency_penalty"),
        ({"logit_bias": [1]}, "logit_bias"),
        ({"logit_bias": {"dog": 1}}, "logit_bias"),
        ({"logit_bias": {-1: 1}}, "logit_bias"),
        ({"logit_bias": {13: 1}}, "logit_bias"),
        ({"logit_bias": {"1": 101}}, "logit_bias.1"),
        ({"logit_bias": {"1": float("nan")}}, "logit_bias.1"),
        ({"logit_bias": {"1": "5"}}, "logit_bias.1"),
    ],
)
def test_a_bad_value_is_refused(fields, param):
    with pytest.raises(InvalidRequest) as caught:
        tiny.generator().generate(**fields)
    assert caught.value.param == param


def test_idle_values_leave_a_stored_runs_settings_as_they_were():
    idle = {"presence_penalty": 0, "frequency_penalty": 0, "logit_bias": {}}
    assert not in_effect(read_request(idle)).keys() & idle.keys()
    assert in_effect(read_request({"logit_bias": {7: 1}}))["logit_bias"] == {"7": 1}
