"""Minimum Bayes risk among finished beams."""

import math
from dataclasses import replace

import pytest
from foreword.decoding import Generator
from foreword.decoding.search.reranking import Reranker
from foreword.errors import InvalidRequest
from foreword.lm.language_model import HuggingFaceModel
from networks import log_probability
from rouge_score.rouge_scorer import RougeScorer
from transformers import AutoModelForCausalLM

FIELDS = {"prompt": "A", "beams": 128, "constraints": {"regex": " (dog|snow)( ball| map)? (finds|boat) a"}}


def risk_order(texts, logs, lengths):
    scorer = RougeScorer([f"rouge{n}" for n in range(1, 5)])
    weights = [math.exp(log / 2 + length / 4) for log, length in zip(logs, lengths, strict=True)]

    def utility(text):
        overlaps = (sum(it.fmeasure for it in scorer.score(text, other).values()) for other in texts)
        return sum(weight * overlap for weight, overlap in zip(weights, overlaps, strict=True))

    return sorted(texts, key=utility, reverse=True)


@pytest.mark.parametrize("reranked", [False, True])
def test_texts_are_ordered_by_their_expected_overlap(tiny_folder, reranked):
    def network():
        network = AutoModelForCausalLM.from_pretrained(tiny_folder)
        network.lm_head.weight.data *= -1 if reranked else 1
        return network

    model = Generator.load(tiny_folder)._model
    reranker = Reranker(HuggingFaceModel(network(), model.lm.tokenizer)) if reranked else None
    generator, judge = Generator(replace(model, reranker=reranker)), network()
    plain, ordered = (generator.generate(**FIELDS, n=12, mbr=mbr).choices for mbr in (False, True))
    texts, prompt = [it.text for it in plain], model.lm.encode("A", False)[1]
    read = [model.lm.tokenize(it.text) if reranked else it.token_ids for it in plain]
    logs = [log_probability(judge, prompt, tokens) for tokens in read]
    expected = risk_order(texts, logs, [len(it.token_ids) for it in plain])
    assert len(texts) == 12 and [it.text for it in ordered] == expected != texts
    assert [it.text for it in generator.generate(**FIELDS, mbr=True).choices] == expected[:1]


def test_more_texts_than_candidates_are_all_returned(tiny_folder):
    generator, fields = Generator.load(tiny_folder), {"beams": 24, "n": 24, "max_tokens": 3}
    plain, ordered = (
        [it.text for it in generator.generate("A", **fields, mbr=mbr).choices] for mbr in (False, True)
    )
    assert len(plain) > 16 and sorted(ordered) == sorted(plain) and ordered[16:] == plain[16:]


def test_it_is_refused_without_beams(tiny_folder):
    with pytest.raises(InvalidRequest, match="applies only when decoding is 'beam'"):
        Generator.load(tiny_folder).generate("A", decoding="greedy", mbr=True)
