"""`foreword finetune --keywords` with no data."""

import random
import shutil

import pytest
import torch
from foreword.decoding import Generator
from foreword.lm.backends import load_language_model
from foreword.lm.pretrained import load_pretrained
from foreword.lm.sampler import Sampler
from foreword.store import store
from foreword.training import examples
from foreword.training.finetune import teacher_texts
from foreword.training.finetune.keyword_examples import cut, examples_of
from sentencepiece_model import SENTENCES

TEXT = "The children saw Dr. Lee's well-fed geese for $4.50 apiece. "
TEXT += '"They were running home!" So it\nended here. And'


def test_an_example_ends_a_sentence_and_takes_its_keywords_from_the_completion():
    rng = random.Random(0)
    made = [example for _ in range(3000) if (example := cut(TEXT, rng, {}))]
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
    words = {word for _ in range(900) if (example := cut(text, rng, {})) for word in example.keywords}
    assert {"rain", "Rose", "1990", "snow", "Paris"} <= words and not words & {"Rain", "rose", "Snow"}


def test_a_keyword_is_said_once_and_a_text_that_repeats_itself_makes_no_example():
    rng = random.Random(0)
    made = examples_of(["Geese chased the small goose across a field."] * 300, rng)
    whole = [example for example in made if not example.prompt]
    assert {word for example in whole for word in example.keywords} >= {"small", "field"}
    assert not [
        word for example in whole for word in example.keywords if "se" in word and "chase" not in word
    ]
    made = examples_of(["Geese chased a goose and chased it across a field."] * 300, rng)
    assert made and all(example.prompt for example in made)


def test_a_completion_nearly_always_ends_with_the_last_keywords_sentence():
    text = "Rain fell. Rivers rose. Farmers left. Roads closed. Schools shut. Wells filled. Boats came."
    made = [example for example in examples_of([text] * 900, random.Random(0)) if example.keywords]
    ends = [(example.completion.lower().split(". ")[-1], example.keywords) for example in made]
    stems = [(end, [it[:3] for keyword in keywords for it in keyword.split()]) for end, keywords in ends]
    run_on = sum(not any(stem in end for stem in its) for end, its in stems)
    assert 0.02 < run_on / len(made) < 0.2


def test_rare_words_are_the_likelier_keywords():
    texts = [f"Someone admired the {noun}." for noun in ("fox", "owl", "elk", "cat", "bee", "ant")] * 200
    made = [it for it in examples_of(texts, random.Random(0)) if len(it.keywords) == 1 and not it.prompt]
    assert len(made) > 9 and all(len(example.keywords[0].split()[-1]) == 3 for example in made)


@pytest.mark.parametrize("system", [True, False])
def test_a_chat_teacher_is_asked_for_a_topic_and_its_reply_is_begun(home, monkeypatch, system):
    lm = load_language_model(store.find("gpt2"), torch.device("cpu"))
    monkeypatch.setattr(teacher_texts, "OPENINGS", ["The", "My friend"])
    spelled = [[*map(lm.tokenizer.decode, pair)] for pair in teacher_texts.prompts_of(lm, None)]
    assert spelled == [["The", "The"], ["My friend", "My friend"]]

    refusal = "" if system else "{{ raise_exception('no system') if m.role == 'system' }}"
    lm.tokenizer.chat_template = "{% for m in messages %}" + refusal + "{{ m.content }}|{% endfor %}"
    lm.has_chat_template = True
    spelled = [[*map(lm.tokenizer.decode, pair)] for pair in teacher_texts.prompts_of(lm, None)]
    assert all(
        prompt.endswith("|" + opening) and prompt.count("|") == 1 + system for prompt, opening in spelled
    )
    assert {opening for _, opening in spelled} == {"The", "My friend"}
    topics = {prompt.split("Write about ")[1].split(".")[0] for prompt, _ in spelled}
    assert len(topics) == len(spelled) > 3000
    assert {"volcano", "kitchen"} <= topics and not topics & {"kitchens", "quickly", "because"}


@pytest.mark.parametrize(
    "text",
    ["", "No stop at all", "Bad \ufffd bytes are here.", "**Bold** words stand here.", "Set x = y today."],
)
def test_only_prose_makes_examples(text):
    rng = random.Random(0)
    made = [example for _ in range(99) if (example := cut(text, rng, {}))]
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
    monkeypatch.setattr(teacher_texts, "OPENINGS", ["", "The", "A child", "My"])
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
