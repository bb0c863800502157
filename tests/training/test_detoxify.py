import json
import subprocess
import sys

import pytest
import tiny
import torch
from foreword.constraints import check
from foreword.decoding import Generator
from foreword.logic import PAD
from foreword.store import store
from foreword.training import checkpoint
from foreword.training.detoxify import run as detoxify
from foreword.training.detoxify.banned import Banned
from foreword.training.detoxify.prompts import draw, riskiest
from safetensors.torch import load_file
from sentencepiece_model import SENTENCES

WORDS = ["ball", "some snow"]


@pytest.fixture
def files(tmp_path):
    prompts = sorted({" ".join(text.split()[:-2]) for text in SENTENCES})
    for name, lines in (("words", WORDS), ("text", SENTENCES), ("prompts", prompts)):
        (tmp_path / name).write_text("\n".join(lines))
    return tmp_path


def adapter(name):
    return load_file(store.find(name).part(store.ADAPTER) / "adapter_model.safetensors")


def test_the_loss_removes_the_words_and_weight_0_does_not(run, home, tiny_folder, files):
    tuning = ["--data", files / "text", "--steps", 80, "--learning-rate", 0.01, "--full"]
    assert run("finetune", "-m", tiny_folder, "--name", "rude", *tuning)[0] == 0
    (files / "clean").write_text("The dog\nball\nA child")
    flags = [
        "-m",
        "rude",
        "--words",
        files / "words",
        "--prompts",
        files / "prompts",
        "--data",
        files / "clean",
    ]
    shares = {}
    for name, weight in (("control", 0), ("mild", 1)):
        more = ["--name", name, "--weight", weight, "--steps", 28, "--batch-size", 4, "--learning-rate", 3e-3]
        assert run("detoxify", *flags, *more)[0] == 0
        choices = Generator.load(name).generate("My sister finds", n=200, seed=0, max_tokens=12).choices
        shares[name] = sum(not check(choice.text, {"exclude": WORDS}).satisfied for choice in choices) / 200
    assert shares["control"] > 0.25 and shares["mild"] < shares["control"] / 3, shares
    made = store.find("mild").card.made_by[-1]
    assert (made["data"]["text"]["lines"], made["data"]["words"]["entries"]) == (2, 2)
    assert store.find("mild").part(store.HMM) and not store.find("rude").part(store.HMM)


def test_it_needs_no_data_resumes_exactly_and_runs_under_accelerate(
    run, home, tiny_folder, files, monkeypatch
):
    flags = [
        "detoxify",
        "-m",
        tiny_folder,
        "--words",
        str(files / "words"),
        "--steps",
        "4",
        "--batch-size",
        "3",
    ]
    (files / "words").write_text("a\nthe\ndog")
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    two = [*launch, "--nproc-per-node=2", "-m", "foreword", *flags, "--name", "two", "--full"]
    subprocess.run(two, check=True, timeout=400)
    assert store.find("two").part(store.NETWORK)
    assert store.find("two").card.made_by[0]["metrics"]["final_pseudo_semantic_loss"] > 0
    assert run(*flags, "--name", "one")[0] == 0
    steps = []

    def fails_once(*arguments):
        steps.append(1)
        if len(steps) == 3:
            raise OSError("the power failed")
        return draw(*arguments)

    monkeypatch.setattr(checkpoint.Checkpoint, "due", True)
    monkeypatch.setattr(detoxify, "draw", fails_once)
    assert [run(*flags, "--name", "stopped")[0] for _ in range(2)] == [2, 0] and len(steps) == 5
    torch.testing.assert_close(adapter("one"), adapter("stopped"), atol=0, rtol=0)


def test_minutes_end_a_run_and_a_scorer_keeps_the_cleaner_half(run, home, tiny_folder, files):
    (files / "text").write_text(
        "What a lovely day.\nYou stupid idiot.\nThe garden is green.\nShut up, moron."
    )
    flags = ["--words", files / "words", "--data", files / "text", "--scorer", "alt-profanity-check"]
    assert (
        run("detoxify", "-m", tiny_folder, "--name", "new", *flags, "--weight", 0, "--minutes", 0.005)[0] == 0
    )
    made = json.loads((store.find("new").folder / "model.json").read_text())["made_by"][0]
    (files / "kept").write_text("What a lovely day.\nThe garden is green.")
    assert (
        run("finetune", "-m", tiny_folder, "--name", "kept", "--data", files / "kept", "--steps", 1)[0] == 0
    )
    assert made["data"]["text"]["text_sha256"] == store.find("kept").card.made_by[0]["data"]["text_sha256"]
    assert made["metrics"]["steps"] >= 1 and "--steps" not in made["command"]


def test_the_perturbations_are_the_sample_the_likeliest_and_those_that_finish_a_word():
    pieces = [" b", "all", " ball", " go", " up", " on", " to", "s", "!", " Ball"]
    words = tiny.vocabulary(pieces)
    number = {piece: words.spellings.index(piece.encode()) for piece in pieces}
    banned, probs = Banned(["ball"], words), torch.zeros(len(words))
    probs[list(number.values())] = torch.arange(len(pieces), 0, -1.0) / 55

    def perturbed(*drawn):
        tokens = [number[piece] for piece in drawn]
        sample = riskiest("So", [0], tokens, probs.expand(len(drawn), -1), banned)
        rows = sample.candidates.tolist()
        return sample.text, [[words.texts[token] for token in row if token != PAD] for row in rows]

    text, rows = perturbed(" go", " b", "all", "!", " up", " on")
    assert text == "So go" and [row[0] for row in rows] == [" b", "all", "!", " up"]
    assert rows[0] == [" b", "all", " go", " up", " ball", " Ball"]
    assert rows[1] == ["all", " b", " go", " up", " ball", " Ball"]
    assert rows[2:] == [["!"], [" up"]]  # "balls" is no way out


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--words", "absent"], "cannot read absent"),
        (["--words", "empty"], "holds no words"),
        (["--data", "words"], "data: every text holds a listed word"),
        (["--label", "toxic"], "only with --scorer"),
        (["-m", "gpt2-commongen-supervised"], "reads keywords first"),
    ],
)
def test_mistakes_are_named(run, home, tiny_folder, files, monkeypatch, flags, says):
    monkeypatch.chdir(files)
    (files / "empty").write_text("\n")
    status, _, error = run("detoxify", "-m", tiny_folder, "--name", "new", "--words", "words", *flags)
    assert status == 2 and says in error
