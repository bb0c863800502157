"""Keyword templates and rerankers."""

import json
from dataclasses import replace

import pytest
from foreword.constraints import check, exclude, include
from foreword.decoding import Generator
from foreword.decoding.search.reranking import Reranker
from foreword.errors import NotFound
from foreword.lm.language_model import HuggingFaceModel
from foreword.lm.template import Template
from foreword.store import store
from networks import log_probability
from transformers import AutoModelForCausalLM


@pytest.fixture(scope="module")
def model(tiny_folder):
    return Generator.load(tiny_folder)._model


def test_the_language_model_alone_reads_the_template(model, tiny_folder):
    rule = include(["dog", "child"], "map") & exclude("snow")
    plain, templated = (
        Generator(replace(model, template=template)).generate("A", rule, beams=2)
        for template in (None, Template("{keywords} =", model.lm))
    )
    assert templated.constraint_logprob == plain.constraint_logprob
    [choice], read = (
        templated.choices,
        [model.lm.start, *model.lm.tokenize("dog map ="), *model.lm.tokenize("A")],
    )
    assert check(choice.text, rule, "A").satisfied and templated.usage.prompt_tokens == len(read)
    network = AutoModelForCausalLM.from_pretrained(tiny_folder)
    assert choice.logprob == pytest.approx(log_probability(network, read, choice.token_ids), abs=1e-2)


def test_a_reranker_orders_all_the_finished_beams_by_its_own_probability(model, tiny_folder):
    def judge():
        network = AutoModelForCausalLM.from_pretrained(tiny_folder)
        network.lm_head.weight.data *= -1
        return network

    fields = {"prompt": "A", "constraints": {"regex": " (dog|map|snow|boat)( ball)?"}, "beams": 8}
    ranked = Generator(replace(model, reranker=Reranker(HuggingFaceModel(judge(), model.lm.tokenizer))))
    first, texts = ([c.text for c in g.generate(**fields, n=8).choices] for g in (Generator(model), ranked))
    network, prompt = judge(), model.lm.encode("A", False)[1]

    def score(text):  # only a text that could go on has an end token
        return log_probability(network, prompt, model.lm.tokenize(text) + [2] * (not text.endswith("ball")))

    assert len(first) > 3 and texts == sorted(first, key=score, reverse=True) != first
    assert ranked.generate(**fields).choices[0].text == texts[0]
    longer = ranked.generate(**fields, n=8, length_penalty=2).choices
    merits = [score(choice.text) / len(choice.token_ids) ** 2 for choice in longer]
    assert merits == sorted(merits, reverse=True) and longer[0].text != texts[0]


def test_a_missing_reranker_is_named(home, tiny_folder):
    (home / "models/mine").mkdir(parents=True)
    (home / "models/mine" / store.CARD).write_text(
        json.dumps({"format": 1, "base": tiny_folder, "reranker": "gone"})
    )
    with pytest.raises(NotFound, match=r"reranker of mine is missing.*'gone'"):
        Generator.load("mine")


def test_the_shipped_supervised_model_writes_a_sentence():
    rule = include("dog", "frisbee", "catch", inflect=True)
    [choice] = Generator.load("gpt2-commongen-supervised").generate("", rule, beams=4).choices
    assert check(choice.text, rule).satisfied and choice.finish_reason == "stop"
    assert choice.text[0].isupper() and choice.text.endswith(".") and len(choice.text.split()) < 14


def test_the_shipped_keyword_model_needs_far_less_forcing_when_it_reads_the_keywords():
    generator, rule = Generator.load("gpt2-keywords"), include("boat", "harbour", "repair")
    told, untold = (
        generator.generate("After the storm,", rule, tell=tell).choices[0] for tell in (True, False)
    )
    assert check(told.text, rule, "After the storm,").satisfied and told.finish_reason == "stop"
    assert told.text.endswith(".") and told.forcing < 8 < 15 < untold.forcing


def test_long_beams_do_not_loop():
    rule = {"include": ["cat"], "words": {"min": 50}}
    tokens = Generator.load("gpt2-keywords").generate("", rule, beams=6).choices[0].token_ids
    runs = [tuple(tokens[at : at + 6]) for at in range(len(tokens) - 5)]
    assert len(set(runs)) == len(runs) > 45
