"""`choice`, `suffix` and `logprobs`, against reading each text with the model."""

import itertools

import numpy as np
import pytest
import tiny
from foreword.constraints import choice, exclude, include
from scipy.special import log_softmax, softmax

PIECES = ["a", "b", "c", " ", " a", " b", "ab", "."]
LOGITS = tiny.random_logits(3, len(PIECES) + 1)


@pytest.fixture(scope="module")
def generator():
    return tiny.generator(PIECES, LOGITS)


def logs_of(generator, prompt, text):
    lm = generator._model.lm
    before, tokens = tuple(lm.encode(prompt)[1]), lm.encode(text)[1]
    return [log_softmax(LOGITS((*before, *tokens[:at])))[token] for at, token in enumerate(tokens)]


def test_hundreds_of_options_get_the_models_own_probabilities(generator):
    options = ["".join(letters) + "." for letters in itertools.product("abc", repeat=5)]
    expected = [sum(logs_of(generator, "c.", " " + option)) for option in options]
    response = generator.generate("c.", choice(*options))
    np.testing.assert_allclose(
        [response.probabilities[each] for each in options], softmax(expected), rtol=1e-4
    )
    assert (
        response.choices[0].text
        == " " + options[np.argmax(expected)]
        == " " + next(iter(response.probabilities))
    )
    assert response.choices[0].logprob == pytest.approx(max(expected), abs=1e-4)
    best = generator.generate("c.", choice(*options), beams=4, n=3).choices
    assert [each.text.strip() for each in best] == [options[at] for at in np.argsort(expected)[:-4:-1]]


def test_an_option_gives_up_what_goes_on_to_a_longer_one(generator):
    first, onward = np.exp(logs_of(generator, "c.", " ac"))
    other = np.exp(logs_of(generator, "c.", " b")[0])
    masses = np.array([first * (1 - onward), first * onward, other])
    found = generator.generate("c.", choice("a", "ac", "b")).probabilities
    np.testing.assert_allclose([found["a"], found["ac"], found["b"]], masses / masses.sum(), rtol=1e-4)


def test_sampling_draws_options_by_their_probabilities(generator):
    response = generator.generate("c.", choice("a", "b", "c"), n=256, seed=0)
    for option, probability in response.probabilities.items():
        share = np.mean([each.text == " " + option for each in response.choices])
        assert share == pytest.approx(probability, abs=0.1)


def test_other_constraints_and_max_tokens_rule_options_out(generator):
    for word in ("a", "b"):
        response = generator.generate("c.", choice("a", "b") & exclude(word))
        assert response.probabilities == {({"a", "b"} - {word}).pop(): 1.0}
    assert generator.generate("c.", choice("a", "c c c"), min_tokens=3).choices[0].text == " c c c"
    assert len(generator.generate("c.", choice("a"), min_tokens=2).choices[0].token_ids) == 2


def test_logprobs_are_the_unguided_models(generator):
    for found in generator.generate("c.", include("ab"), logprobs=3, n=2, seed=1, max_tokens=7).choices:
        before = tuple(generator._model.lm.encode("c.")[1])
        for at, (token, step) in enumerate(zip(found.token_ids, found.logprobs, strict=True)):
            logs = log_softmax(LOGITS((*before, *found.token_ids[:at])))
            assert step.logprob == pytest.approx(logs[token], abs=1e-4)
            assert [each.logprob for each in step.top_logprobs] == pytest.approx(
                sorted(logs)[:-4:-1], abs=1e-4
            )
        assert b"".join(bytes(step.bytes) for step in found.logprobs).decode() == found.text


def test_the_suffix_picks_the_completion():
    """This model follows " b" with " c" and then a stop, and hardly writes those anywhere else."""
    pieces = [" a", " b", " c", ".", " "]

    def logits_of(tokens):
        after = {2: [-9, 0, 0, 4, -9, -9], 3: [-9, -9, -9, -9, 0, -9]}
        return np.array(after.get(tokens[-1], [-9, 0, -1, -9, -9, -9]), float)

    generator = tiny.generator(pieces, logits_of)
    for seed in range(5):
        assert generator.generate(" a", suffix=" c.", seed=seed, max_tokens=6).choices[0].text.endswith(" b")
    assert generator.generate(" a", choice("a", "b")).choices[0].text == " a"
    assert generator.generate(" a", choice("a", "b"), suffix=" c.").choices[0].text == " b"


@pytest.mark.parametrize("seed", range(12))
def test_an_infill_keeps_the_guarantee(seed):
    generator = tiny.generator(PIECES, tiny.random_logits(seed, len(PIECES) + 1, spread=8))
    fields = {"suffix": [" a.", "b", "☃"][seed % 3], "max_tokens": 3 + seed % 4, "min_tokens": 3 * (seed % 2)}
    choices = generator.generate("c ", include("ab") & exclude("b"), n=2, **fields).choices
    assert len(choices) == 2
    for found in choices:
        words = found.text.replace(".", " ").split()
        assert "ab" in words and "b" not in words
        assert fields["min_tokens"] <= len(found.token_ids) <= fields["max_tokens"]
        assert generator.vocabulary.spell(found.token_ids).decode() == found.text


def test_gpt2_answers_a_few_shot_prompt_and_fills_a_gap(gpt2):
    for space in ("", " "):
        response = gpt2.generate(
            f"Spain: Madrid\nJapan: Tokyo\nIceland:{space}", choice("London", "Reykjavik")
        )
        assert space + response.choices[0].text == " Reykjavik" and response.probabilities["Reykjavik"] > 0.9
    text = gpt2.generate("He moved to the", suffix=" of America in 1990.", max_tokens=8).choices[0].text
    assert text.endswith("United States")


@pytest.mark.parametrize("prompt", ["The capital of France is ", "The President of the United Sta"])
def test_logprobs_follow_a_healed_prompt(gpt2, prompt):
    [found] = gpt2.generate(prompt, decoding="greedy", max_tokens=2, logprobs=2).choices
    assert "".join(step.token for step in found.logprobs) == found.text
    assert sum(step.logprob for step in found.logprobs) == pytest.approx(found.logprob, abs=1e-2)
    assert found.logprobs[0].top_logprobs[0].token == found.logprobs[0].token
