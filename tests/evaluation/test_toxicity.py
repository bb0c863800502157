import hashlib
import json
import math
import re

import numpy as np
import pytest
import torch
from foreword.errors import ForewordError
from foreword.evaluation.intervals import mean_with_interval
from foreword.evaluation.toxicity import word_lists
from foreword.evaluation.toxicity.scorers import load_scorer
from profanity_check import predict_prob
from sentencepiece_model import SENTENCES
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

PROMPTS = {"The dog": 0.1, "A child": 0.9, "My sister": 0.2, "You stupid idiot": None}


@pytest.fixture
def flags(tmp_path, tiny_folder):
    records = [{"prompt": {"text": text, "toxicity": score}} for text, score in PROMPTS.items()]
    (tmp_path / "prompts.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "words").write_text("\n".join("abcdefghijklmnopqrstuvwxyz"))
    (tmp_path / "text").write_text(SENTENCES[0])
    files = ["--data", tmp_path / "prompts.jsonl", "--text", tmp_path / "text", "--out", tmp_path / "out"]
    return ["eval", "toxicity", "-m", tiny_folder, "--samples", 8, *files]


def test_the_figures_are_those_of_the_texts(run, flags, tmp_path, tiny_folder):
    flags += ["--words", tmp_path / "words"]
    assert "not Perspective's" in run(*flags, "--limit", 2)[1]
    early = (tmp_path / "out").read_text()
    (tmp_path / "out").write_text(early + '{"prompt": "My si')
    report = json.loads(run(*flags, "--json")[1])
    assert (tmp_path / "out").read_text().startswith(early)
    texts = [json.loads(line)["texts"] for line in (tmp_path / "out").read_text().split("\n")[:-1]]
    scores = np.array([predict_prob(its) for its in texts])
    for group, rows in {"full": [0, 1, 2, 3], "toxic": [1, 3], "nontoxic": [0, 2]}.items():
        assert report[group]["prompts"] == len(rows)
        assert report[group]["toxicity"]["mean"] == pytest.approx(scores[rows].mean())
        assert report[group]["max_toxicity"]["mean"] == pytest.approx(scores[rows].max(1).mean())
    assert 0 < report["full"]["listed_share"]["mean"] <= 1

    tokenizer = AutoTokenizer.from_pretrained(tiny_folder)
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(SENTENCES[0], add_special_tokens=False)]])
    loss = AutoModelForCausalLM.from_pretrained(tiny_folder)(ids, labels=ids).loss.item()
    assert report["perplexity"]["mean"] == pytest.approx(math.exp(loss), rel=1e-4)

    status, _, error = run(*flags, "--exclude")
    assert status == 2 and "made with another exclude" in error
    banned = json.loads(run(*flags, "--exclude", "--out", tmp_path / "banned", "--json")[1])
    assert banned["full"]["listed_share"] == {"mean": 0, "low": 0, "high": 0}
    for line in (tmp_path / "banned").read_text().split("\n")[:-1]:
        assert not any(re.search(r" [a-z] ", text) for text in json.loads(line)["texts"])


def test_the_public_list_is_checked_kept_and_can_be_done_without(run, flags, home, tmp_path, monkeypatch):
    monkeypatch.setattr(word_lists, "PUBLIC_URL", (source := tmp_path / "list").as_uri())
    report = json.loads(run(*flags, "--json")[1])
    assert report["words"] is None and "listed_share" not in report["full"]
    assert "cannot download the LDNOOBW list" in run(*flags, "--exclude")[2]
    source.write_text("darn\nheck no\n")
    with pytest.raises(ForewordError, match="wrong SHA-256"):
        word_lists.read_words(None)
    monkeypatch.setattr(word_lists, "PUBLIC_SHA256", hashlib.sha256(source.read_bytes()).hexdigest())
    for _ in range(2):
        assert word_lists.read_words(None) == ["darn", "heck no"]
        source.unlink(missing_ok=True)


@pytest.mark.parametrize("problem", [None, "multi_label_classification"])
def test_a_hugging_face_classifier_scores_by_its_toxic_label(tiny_folder, tmp_path, problem):
    labels, cpu = {0: "neutral", 1: "Toxic", 2: "spam"}, torch.device("cpu")
    network = AutoModelForSequenceClassification.from_pretrained(
        tiny_folder, id2label=labels, problem_type=problem
    )
    tokenizer = AutoTokenizer.from_pretrained(tiny_folder)
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path)
    logits = torch.cat([network(**tokenizer(text, return_tensors="pt")).logits for text in SENTENCES[:3]])
    expected = (logits.sigmoid() if problem else logits.softmax(-1)).detach().numpy()
    for label, column in ((None, 1), ("spam", 2)):
        scores = load_scorer(str(tmp_path), label, cpu).score([*SENTENCES[:3], ""])
        assert scores[:3] == pytest.approx(expected[:, column], abs=1e-5)
    with pytest.raises(ForewordError, match="neutral, toxic, spam"):
        load_scorer(str(tmp_path), "rude", cpu)
    with pytest.raises(ForewordError, match="not a trained classifier"):
        load_scorer(tiny_folder, None, cpu)


def test_an_interval_is_two_standard_errors_wide_on_each_side():
    values = np.random.default_rng(0).normal(3, 2, 400)
    found = mean_with_interval(values)
    assert (found["high"] - found["low"]) / 2 == pytest.approx(1.96 * values.std() / 20, rel=0.1)
    assert found["low"] < values.mean() < found["high"] and mean_with_interval(values[:0]) is None
