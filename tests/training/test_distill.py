import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from devices import SIMULATED, Simulation
from foreword.decoding import Generator
from foreword.hmm.io.header import read_header
from foreword.lm.sampler import Sampler
from foreword.store import store
from foreword.training import checkpoint
from sentencepiece_model import SENTENCES

KINDS = {"sparse": ["--states", 32], "dense": ["--states", 24, "--dense"]}


@pytest.fixture
def distill(run, home, tiny_folder):
    def distill(name, *flags):
        status, _, err = run("distill", "-m", tiny_folder, "--name", name, *flags)
        assert status == 0, err
        return store.find(name).card.made_by[-1]

    return distill


def assert_same_hmm(*names):
    one, other = (Generator.load(name, backend="dense")._model.hmm for name in names)
    torch.testing.assert_close(one.transitions, other.transitions, atol=2e-4, rtol=0)
    torch.testing.assert_close(one.emissions, other.emissions, atol=2e-4, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_two_processes_equal_one(distill, tiny_folder, tmp_path, monkeypatch, kind):
    (tmp_path / "corpus.txt").write_text("\n".join(SENTENCES * 20))
    flags = [*KINDS[kind], "--tokens", 18_000, "--passes", 3, "--corpus", tmp_path / "corpus.txt"]
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launch, "--nproc-per-node=2", "-m", "foreword", "distill", "-m", tiny_folder, "--name", "two"]
    done = subprocess.run([*command, *map(str, flags)], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0 and len(done.stdout.splitlines()) == 1, done.stderr
    one, two = distill("one", *flags), store.find("two").card.made_by[-1]
    assert one["data"] == two["data"] and one["curve"] == pytest.approx(two["curve"], abs=2e-4)
    assert_same_hmm("one", "two")


def test_a_run_resumes_after_kill_9_to_the_same_hmm(distill, home, tiny_folder, monkeypatch, capsys):
    flags = ["--states", 1024, "--tokens", 18_000, "--passes", 8]
    slowed = (  # so that the kill finds EM under way
        "import time; from foreword.hmm.fit import em; from foreword.app.cli import main\n"
        "step, done = em.step, []\n"
        "em.step = lambda *a: (time.sleep(300 * len(done)), done.append(1), step(*a))[2]; main()"
    )
    command = [
        sys.executable,
        "-c",
        slowed,
        "distill",
        "-m",
        tiny_folder,
        "--name",
        "killed",
        *map(str, flags),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        reached = any(line.startswith("fitting 1/") for line in process.stderr)
        process.kill()
    assert reached and "killed" not in store.installed()

    whole = distill("whole", *flags)
    monkeypatch.delattr(Sampler, "draw")
    monkeypatch.delattr("foreword.training.distill.run.sparse_start")
    assert distill("killed", *flags)["curve"] == pytest.approx(whole["curve"], abs=2e-4)
    assert_same_hmm("whole", "killed")
    assert not list((home / "checkpoints").iterdir())


def test_a_damaged_batch_or_checkpoint_is_made_again(distill, home, monkeypatch):
    monkeypatch.setattr(checkpoint.Checkpoint, "remove", lambda self: None)
    flags = ["--states", 16, "--tokens", 9_000, "--passes", 3]
    first, draws, draw = distill("one", *flags), [], Sampler.draw
    store.remove("one")
    for path in (sorted(home.glob("samples/*/*"))[1], *home.glob("checkpoints/*/*")):
        path.write_bytes(path.read_bytes()[:1000])
    monkeypatch.setattr(Sampler, "draw", lambda *arguments: draws.append(1) or draw(*arguments))
    assert distill("one", *flags) == first and len(draws) == 1


def test_a_time_budget_ends_sampling_and_em(distill, monkeypatch):
    clock, draw = [0.0], Sampler.draw

    def slow_draw(*arguments):
        clock[0] += 20
        return draw(*arguments)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(Sampler, "draw", slow_draw)
    made = distill("quick", "--states", 16, "--minutes", 1, "--passes", 3)
    assert clock[0] == 60 and made["data"]["tokens"] > 128 and made["metrics"]["passes"] >= 1
    assert distill("late", "--states", 16, "--minutes", 0.01, "--seed", 1)["metrics"]["passes"] == 1


def test_a_corpus_and_prompts_shape_the_hmm(distill, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join(SENTENCES * 4))
    (tmp_path / "prompts.txt").write_text("The dog\nA child\n")
    plain = distill("plain", "--states", 256, "--tokens", 1)
    made = distill("read", "--states", 256, "--tokens", 0, "--corpus", tmp_path / "corpus.txt")
    assert made["data"]["corpus"]["lines"] == 256 and made["data"]["tokens"] == 0
    read, unread = (Generator.load(name).generate("", {"include": ["map"]}) for name in ("read", "plain"))
    assert read.constraint_logprob > np.log(0.1) > unread.constraint_logprob
    prompted = distill(
        "asked", "--states", 256, "--tokens", 1, "--prompts", tmp_path / "prompts.txt", "--chat"
    )
    assert prompted["curve"] != plain["curve"] and "--prompts prompts.txt --chat" in prompted["command"]
    assert "held-out log-likelihood" in store.find("asked").part("likelihood.svg").read_text()


@pytest.mark.parametrize("kind", KINDS)
def test_distilling_on_a_device_equals_the_cpu(distill, monkeypatch, kind):
    """Both fit the samples that the device drew. test_sampling.py compares those."""
    monkeypatch.setenv("FOREWORD_CACHE_TOKENS", "100")
    monkeypatch.setattr("foreword.training.distill.sample_cache.LENGTH", 12)
    flags = [*KINDS[kind], "--tokens", 1, "--passes", 3]
    with Simulation():
        there = distill("there", *flags, "--device", SIMULATED)
    assert there["device"] == SIMULATED.type
    assert there["curve"] == pytest.approx(distill("here", *flags)["curve"], abs=2e-4)
    assert_same_hmm("there", "here")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("kind", KINDS)
def test_distilling_on_cuda(distill, kind):
    assert distill("gpu", *KINDS[kind], "--tokens", 9_000, "--device", "cuda")["device"] != "cpu"
    assert read_header(store.find("gpu").part(store.HMM))["kind"] == kind
    assert Generator.load("gpu", device="cuda").generate("A", {"include": ["dog"]}).choices[0].matches


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--states", 6], "multiple of the group size (4)"),
        (["--states", 8192], "at most 1536"),
        (["--dense", "--group-size", 2], "no groups"),
        (["--tokens", 0], "only with --corpus"),
        (["--chat"], "only with --prompts"),
        (["--corpus", os.devnull], "holds no text"),
    ],
)
def test_mistakes_are_named(run, home, tiny_folder, flags, says):
    status, _, err = run("distill", "-m", tiny_folder, "--name", "new", *flags)
    assert status == 2 and says in err and "new" not in store.installed()
