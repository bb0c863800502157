"""`foreword finetune --keywords` with no data."""

import random
import shutil

import pytest
import torch
from foreword.decoding import Generator
from foreword.lm.pretrained import load_pretrained
from foreword.lm.sampler import Sampler
from foreword.store import store
from foreword.training import examples
from foreword.training.finetune import keyword_examples
from foreword.training.finetune.keyword_examples import cut
from sentencepiece_model import SENTENCES

TEXT = "The children saw Dr. Lee's well-fed geese for $4.50 apiece. "
TEXT += '"They were running home!" So it\nended here. And'


def test_an_example_ends_a_sentence_and_takes_its_keywords_from_the_completion():
    rng = random.Random(0)
    made = [example for _ in range(3000) if (example := cut(TEXT, rng))]
    assert {(e.prompt + e.completion).split()[-1] for e in made} == {"apiece.", 'home!"'}
    assert {(e.prompt + e.completion).split()[0] for e in made} == {"The", '"They'}
    lemmas = {"child": "children", "see": "saw", "goose": "geese", "run": "running"}
    for keywords, prompt, completion in made:
        assert prompt + completion in TEXT and (not prompt or completion[0] == " ")
        assert all(lemmas.get(word, word) in completion for word in keywords)
    words = {word for example in made for word in example.keywords}
    assert words == {*lemmas, *lemmas.values(), "apiece", "home", "children saw", "running home"}
    assert {len(e.keywords) for e in made} == set(range(7))
    assert {"", TEXT[: TEXT.index(' "They')]} < {e.prompt for e in made}


def test_a_keyword_has_a_capital_only_if_it_would_anywhere():
    rng, text = random.Random(0), "Rain met Dr. Rose in 1990. Snow came to Paris."
    words = {word for _ in range(900) if (example := cut(text, rng)) for word in example.keywords}
    assert {"rain", "Rose", "1990", "snow", "Paris"} <= words and not words & {"Rain", "rose", "Snow"}


@pytest.mark.parametrize(
    "text",
    ["", "No stop at all", "Bad \ufffd bytes are here.", "**Bold** words stand here.", "Set x = y today."],
)
def test_only_prose_makes_examples(text):
    rng = random.Random(0)
    made = [example for _ in range(99) if (example := cut(text, rng))]
    assert not made


@pytest.mark.parametrize("length", [256, 5])
def test_only_the_completion_is_predicted(tiny_folder, monkeypatch, length):
    monkeypatch.setattr(examples, "MAX_LENGTH", length)
    network, tokenizer = load_pretrained(store.find(tiny_folder), torch.device("cpu"))
    rows = examples.rows_of(
        ["The old sailor finds a red ball."], [" ball"], network, tokenizer, ["The old sailor finds"]
    )
    assert tokenizer.decode([token for row in rows for token in row.tokens[row.given :]]) == "a red ball.</s>"
    assert all(row.given < len(row.tokens) for row in rows)


def test_an_adapter_learns_to_read_keywords_from_a_teacher(run, home, tiny_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(keyword_examples, "OPENINGS", ["", "The", "A child", "My"])
    (tmp_path / "corpus.txt").write_text("\n".join(SENTENCES))
    flags = ["--data", tmp_path / "corpus.txt", "--full", "--steps", 60, "--learning-rate", 0.01]
    assert run("finetune", "-m", tiny_folder, "--name", "teacher", *flags)[0] == 0
    flags = ["--keywords", "--teacher", "teacher", "--tokens", 4000, "--learning-rate", 0.02, "--rank", 16]
    status, _, err = run("finetune", "-m", tiny_folder, "--name", "student", *flags, "--steps", 250)
    assert status == 0, err
    [made] = store.find("student").card.made_by
    assert made["data"]["sampled_from"] == "teacher" and "--teacher teacher --tokens 4000" in made["command"]

    # With `weight` 0 and room to spare, nothing but the template tells it of the keyword.
    generator = Generator.load("student")
    for word, rest in {
        "ball": "a red ball.",
        "boat": "the boat.",
        "snow": "some snow.",
        "map": "a map.",
    }.items():
        reply = generator.generate("My sister paints", {"include": [word]}, weight=0, decoding="greedy")
        assert reply.choices[0].text == " " + rest

    monkeypatch.delattr(Sampler, "draw")  # a second run finds the teacher's texts
    assert run("finetune", "-m", tiny_folder, "--name", "again", *flags, "--steps", 1)[0] == 0
    assert store.find("again").card.made_by[0]["data"] == made["data"]


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ([], "data: give a file of texts, or --keywords"),
        (["--keywords", "--tidy"], "tidy: applies only with --data"),
        (["--keywords", "--teacher", "nobody"], "teacher: no model is named 'nobody'"),
        (["--keywords", "--tokens", 1], "wrote no whole sentence in 128 texts"),
    ],
)
def test_mistakes_are_named(run, home, tiny_folder, monkeypatch, flags, says):
    monkeypatch.setattr("foreword.training.distill.sample_cache.LENGTH", 1)
    status, _, err = run("finetune", "-m", tiny_folder, "--name", "new", *flags)
    assert status == 2 and says in err and "new" not in store.installed()


def test_a_model_that_cannot_be_trained_is_refused_before_the_teacher_writes(
    run, home, tiny_folder, tmp_path
):
    folder = shutil.copytree(tiny_folder, tmp_path / "bare", ignore=shutil.ignore_patterns("*.safetensors"))
    status, _, err = run("finetune", "-m", folder, "--name", "new", "--keywords", "--teacher", tiny_folder)
    assert status == 2 and "bare" in err and not (home / "samples").exists()
