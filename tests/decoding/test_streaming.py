"""What is streamed is whole characters, is never taken back, and comes as early as that allows."""

import random

import pytest
import tiny
from foreword.decoding.engine.batch import run_all
from foreword.decoding.engine.generation import Generation
from foreword.decoding.request import read_request
from foreword.errors import InvalidRequest


def streamed(generator, **body):
    heard = []
    job = Generation(
        generator._model, read_request(body | {"stream": True}), lambda *piece: heard.append(piece)
    )
    [(_, response)] = run_all([job])
    return heard, response


@pytest.mark.parametrize(
    ("pieces", "keywords", "stops"),
    [
        (tiny.ASCII, ["a", "ab"], ["b a", " a b", "ab", ".", "aa", "s "]),
        (tiny.SPLIT, ["é", "京"], ["éé", "’s", "a ", "京a", " b", "é"]),
    ],
)
def test_the_pieces_are_the_text(pieces, keywords, stops):
    rng, cut = random.Random(0), 0
    for seed in range(120):
        generator = tiny.generator(pieces, seed=seed)
        rule = {"include": [{"text": rng.choice(keywords), "whole_word": False}]}
        body = {
            "constraints": rule,
            "stop": rng.sample(stops, rng.randint(0, 3)),
            "n": 3,
            "seed": seed,
            "max_tokens": 16,
        }
        heard, response = streamed(generator, **body)
        assert response.choices == generator.generate(**body).choices and all(text for _, text in heard)
        for index, choice in enumerate(response.choices):
            assert "".join(text for at, text in heard if at == index) == choice.text
        cut += response.choices != generator.generate(**body | {"stop": None}).choices
    assert cut > 20


@pytest.mark.parametrize("fields", [{"decoding": "smc"}, {"particles": 5}, {"decoding": "greedy"}])
def test_a_search_that_changes_its_mind_takes_nothing_back(fields):
    for seed in range(12):
        seeded = fields if fields.get("decoding") == "greedy" else fields | {"seed": seed}
        body = {"constraints": {"include": ["a"], "words": {"min": 14}}, "max_tokens": 48, **seeded}
        heard, response = streamed(tiny.generator(seed=seed), **body)
        assert len(heard) > 1 and "".join(text for _, text in heard) == response.choices[0].text


def test_only_what_may_become_a_stop_is_held_back():
    script = [tiny.ASCII.index(piece) + 1 for piece in ("a", " b", ".", " b", "s", "A")]
    generator = tiny.generator(logits_of=lambda tokens: 50.0 * (tiny.np.arange(13) == script[len(tokens)]))
    heard, response = streamed(generator, decoding="greedy", stop="bs", max_tokens=6)
    assert [text for _, text in heard] == ["a", " ", "b.", " "] and response.choices[0].text == "a b. "


def test_the_library_says_where_streaming_is():
    with pytest.raises(InvalidRequest, match="only the service"):
        tiny.generator().generate(stream=True)
