"""Sequential Monte Carlo on a tiny model, against its enumerated conditional."""

from collections import Counter

import numpy as np
import pytest
import tiny
from foreword.constraints import exclude, include, regex
from foreword.decoding.engine.batch import run_all
from foreword.decoding.engine.generation import Generation
from foreword.decoding.request import read_request
from foreword.errors import InvalidRequest
from scipy.special import softmax

PIECES = ["a", " b", " ", "b", "."]
WORDS = tiny.vocabulary(PIECES)
LOGITS = tiny.random_logits(5, len(WORDS))  # the HMM is unrelated, so the proposal is far off
MODEL = tiny.generator(PIECES, LOGITS)._model
RULE = include("a", "b")


def exact(rule=RULE, temperature=1):
    tempered = tiny.model_probabilities(lambda tokens: LOGITS(tokens) / temperature)
    return tiny.completions(WORDS, tempered, rule, "", 0, 4)


def generations(particles, texts, rule=RULE, **fields):
    n = 256 // particles
    for seed in range(-(-texts // n)):
        body = {"constraints": rule, "max_tokens": 4, "particles": particles, "n": n, "seed": seed}
        generation = Generation(MODEL, read_request(body | fields))
        [(_, response)] = run_all([generation])
        yield generation._search, response


def weighted(particles, texts, **fields):
    """The chance with which each text is returned: its mean share of the weights. Also the texts returned."""
    chances, returned = Counter(), Counter()
    for search, response in generations(particles, texts, **fields):
        returned.update(tuple(choice.token_ids) for choice in response.choices)
        for population in search.populations:
            shares = softmax([each.log_weight for each in population.finished])
            for each, share in zip(population.finished, shares, strict=True):
                chances[tuple(step.token for step in each.hypothesis.taken)] += share
    return chances, returned


def distance(first, second):
    """Total variation."""
    totals = sum(first.values()), sum(second.values())
    return (
        sum(abs(first.get(key, 0) / totals[0] - second.get(key, 0) / totals[1]) for key in {*first, *second})
        / 2
    )


def test_the_distribution_tends_to_the_models_own_conditional():
    runs = [weighted(particles, texts) for particles, texts in ((1, 512), (8, 512), (256, 24))]
    one, few, many = (distance(chances, Counter(exact())) for chances, _ in runs)
    assert one > 0.5 and one > 1.5 * few > 3 * many and many < 0.08
    assert distance(*runs[1]) < 0.1 and runs[1][1].keys() <= exact().keys()


def test_temperature_tempers_the_model_and_not_the_guidance():
    chances, _ = weighted(256, 24, temperature=0.6)
    assert distance(chances, Counter(exact(temperature=0.6))) < 0.1 < distance(chances, Counter(exact()))


@pytest.mark.parametrize(
    ("rule", "fields"), [(RULE, {}), (RULE, {"strength": 0.3}), (regex("[ab ]*b"), {"strength": 0})]
)
def test_the_estimate_of_the_constraints_probability_is_unbiased(rule, fields):
    searches = (search for search, _ in generations(4, 2000, rule, **fields))
    estimates = np.exp([each.log_evidence for search in searches for each in search.populations])
    truth, error = sum(exact(rule).values()), estimates.std() / len(estimates) ** 0.5
    assert error < 0.04 * truth and abs(estimates.mean() - truth) < 3.5 * error


def test_a_seed_repeats_and_particles_imply_smc():
    generator = tiny.generator(PIECES, LOGITS)
    first, again = (generator.generate("", RULE, particles=8, n=3, seed=1, max_tokens=6) for _ in range(2))
    assert first.choices == again.choices and len(first.choices) == 3
    with pytest.raises(InvalidRequest, match="applies only when decoding is 'smc'"):
        generator.generate("", RULE, particles=8, decoding="beam")
    with pytest.raises(InvalidRequest, match="n × particles can be at most 256"):
        generator.generate("", RULE, particles=100, n=3)


def test_forcing_is_the_log_ratio_of_the_guided_and_the_models_probability():
    generator = tiny.generator(PIECES, LOGITS)
    fields = {"decoding": "sample", "min_tokens": 4, "max_tokens": 4, "n": 8, "seed": 0}
    for choice in generator.generate("", RULE, explain=True, **fields).choices:
        ratios = [step.guided_probability / step.lm_probability for step in choice.explain]
        assert choice.forcing == pytest.approx(np.log(ratios).sum(), abs=1e-3)
    free = generator.generate("", None, max_tokens=4, n=8, seed=0).choices
    assert [choice.forcing for choice in free] == pytest.approx([0] * 8, abs=1e-4)


def test_a_particle_that_loops_does_not_hold_up_the_finished_ones():
    steps = []

    def logits_of(tokens):  # it ends after "b", and after "a" it repeats that for ever
        steps.append(len(tokens))
        wanted = {b"": [b"a", b"b"], b"b": [b"."], b"b.": [b""]}.get(WORDS.spell(tokens), [b"a"])
        return np.array([30.0 * (spelling in wanted) for spelling in WORDS.spellings])

    generator = tiny.generator(PIECES, logits_of)
    response = generator.generate("", exclude("c"), decoding="smc", max_tokens=200, seed=1)
    assert response.choices[0].text == "b."
    assert 5 < max(steps) < 30
