import json
import subprocess
import sys

import pytest
import torch
from foreword.decoding import Generator
from foreword.store import store
from foreword.training import checkpoint, examples
from foreword.training.corpus import tidied
from safetensors.torch import load_file
from sentencepiece_model import SENTENCES
from transformers import AutoTokenizer


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(SENTENCES))
    return tmp_path / "corpus.txt"


def adapter(name):
    return load_file(store.find(name).part(store.ADAPTER) / "adapter_model.safetensors")


def test_finetune_then_distill_learn_the_corpus(run, home, tiny_folder, corpus):
    settings = ["--data", corpus, "--steps", 120, "--learning-rate", 0.02, "--seed", 3]
    assert run("finetune", "-m", tiny_folder, "--name", "tuned", *settings)[0] == 0
    for name, states in (("flat", 1), ("rich", 256)):
        assert run("distill", "-m", "tuned", "--name", name, "--states", states, "--tokens", 20_000)[0] == 0

    sentence = {"regex": " The dog finds a map[.]"}
    before, after = (Generator.load(name).generate("", sentence, beams=8) for name in (tiny_folder, "rich"))
    assert after.choices[0].logprob > before.choices[0].logprob + 20
    flat, rich = (store.find(name).card.made_by for name in ("flat", "rich"))
    assert rich[1]["metrics"]["held_out_log_likelihood"] > flat[1]["metrics"]["held_out_log_likelihood"] + 0.5
    assert "--data corpus.txt --steps 120" in rich[0]["command"]
    assert (rich[0]["seed"], rich[0]["device"], rich[0]["data"]["lines"]) == (3, "cpu", len(SENTENCES))
    assert "rich" in run("models")[1]


def test_a_supervised_model_writes_its_keywords_unsteered(run, home, tiny_folder, tmp_path):
    pairs = [{"concepts": [text.split()[-1][:-1]], "target": text} for text in SENTENCES]
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    flags = ["--data", tmp_path / "pairs.jsonl", "--keywords", "--template", r"{keywords}:\n", "--full"]
    assert (
        run("finetune", "-m", tiny_folder, "--name", "sup", *flags, "--epochs", 50, "--learning-rate", 0.01)[
            0
        ]
        == 0
    )
    assert run("distill", "-m", "sup", "--name", "both", "--states", 16, "--tokens", 500)[0] == 0
    card, generator = store.find("both").card, Generator.load("both")
    assert card.template == "{keywords}:\n" and card.defaults["combine"] == "geometric"
    for word in ("ball", "boat", "snow", "map"):
        [choice] = generator.generate("", {"include": [word]}, weight=0, decoding="greedy").choices
        assert choice.text.strip() in SENTENCES


def test_a_stopped_run_resumes_and_two_processes_equal_one(run, home, tiny_folder, corpus, monkeypatch):
    flags = [
        "finetune",
        "-m",
        tiny_folder,
        "--data",
        str(corpus),
        "--steps",
        "6",
        "--batch-size",
        "5",
        "--name",
    ]
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    subprocess.run([*launch, "--nproc-per-node=2", "-m", "foreword", *flags, "two"], check=True, timeout=400)
    assert run(*flags, "one")[0] == 0
    torch.testing.assert_close(adapter("one"), adapter("two"), atol=2e-4, rtol=0)

    steps, loss = [], examples.summed_loss

    def fails_once(*arguments):
        steps.append(1)
        if len(steps) == 4:
            raise OSError("the power failed")
        return loss(*arguments)

    monkeypatch.setattr(checkpoint.Checkpoint, "due", True)
    monkeypatch.setattr(examples, "summed_loss", fails_once)
    assert [run(*flags, "stopped")[0] for _ in range(2)] == [2, 0] and len(steps) == 7
    torch.testing.assert_close(adapter("one"), adapter("stopped"), atol=0, rtol=0)


def test_two_stages_run_in_turn_and_resume_in_the_second(run, home, tiny_folder, corpus, monkeypatch):
    (first := corpus.with_name("first.txt")).write_text("\n".join(SENTENCES[:6]).upper())
    flags = ["finetune", "-m", tiny_folder, "--data", corpus, "--steps", 3, "--batch-size", 4]
    flags += ["--first", first, "--first-epochs", 2, "--name"]
    read, loss, tokenizer = [], examples.summed_loss, AutoTokenizer.from_pretrained(tiny_folder)

    def fails_once(network, rows):
        read.append(tokenizer.decode(rows[0].tokens, skip_special_tokens=True).isupper())
        if len(read) == 6:
            raise OSError("the power failed")
        return loss(network, rows)

    assert run(*flags, "whole")[0] == 0
    monkeypatch.setattr(examples, "summed_loss", fails_once)
    assert [run(*flags, "stopped")[0] for _ in range(2)] == [2, 0]
    assert read == [True] * 4 + [False] * (2 + 3) and not list((home / "checkpoints").iterdir())
    torch.testing.assert_close(adapter("whole"), adapter("stopped"), atol=0, rtol=0)
    [made] = store.find("whole").card.made_by
    assert "--first first.txt --first-epochs 2" in made["command"] and made["data"]["first"]["lines"] == 6
    assert (made["metrics"]["first_steps"], made["metrics"]["steps"]) == (4, 3)


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--keywords"], "holds no sentences with keywords"),
        (["--keywords", "--template", "words:"], "must hold {keywords}"),
        (["--template", "{keywords}"], "only with --keywords"),
        (["--steps", 1, "--epochs", 1], "either"),
        (["--reranker", "nobody"], "reranker: no model is named 'nobody'"),
        (["--full", "--rank", 4], "no adapter"),
        (["--full", "--bfloat16"], "bfloat16: applies only to an adapter"),
        (["--teacher", "gpt2"], "teacher: applies only without --data"),
        (["--first-epochs", 2], "only with --first"),
        (["--first", "absent.txt"], "absent.txt"),
    ],
)
def test_mistakes_are_named(run, home, tiny_folder, corpus, flags, says):
    status, _, err = run("finetune", "-m", tiny_folder, "--name", "new", "--data", corpus, *flags)
    assert status == 2 and says in err


def test_tidying_makes_a_caption_a_sentence():
    assert tidied("a dog , and  the cat 's toy .") == "A dog, and the cat's toy."
    assert tidied("it is .5 long") == "It is .5 long."
