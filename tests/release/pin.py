"""Pins a release: writes its public surface, the files that it stores, and what it reads from them.

Check the release out in a folder named `foreword`, and run this with that checkout as the package:

    PYTHONPATH=PARENT_OF_THE_CHECKOUT python tests/release/pin.py tests/release/COMMIT

The tests then pick the new folder up. Never write a pinned folder again with later code.
"""

# ruff: noqa: E402 (the imports depend on the path set among them)
import io
import json
import os
import pkgutil
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, redirect_stdout
from pathlib import Path

import foreword

# The release's own test helpers, since they import its private modules.
sys.path[:0] = [str(Path(foreword.__file__).parent / "tests"), str(Path(__file__).parents[1])]

import servers
import tiny
from foreword.evaluation.speed.table import as_text
from release import readings, surface
from sentencepiece_model import SENTENCES, write_model
from task_data import NOUNS, TEXTS
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

EXAMPLES = [{"concepts": [it.split()[1], it[:-1].split()[-1]], "target": it} for it in SENTENCES[:32:5]]
LEFT_OUT = ("samples", "checkpoints", "first-use", "lists", "lock", "*.lock", "*-wal", "*-shm", "README.md")


def run(*arguments):
    main = pkgutil.resolve_name(surface.entry_points()["foreword"])
    with redirect_stdout(io.StringIO()) as out:
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            assert not stop.code, arguments
    return 0, out.getvalue(), ""


def write_json(path, value):
    Path(path).write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def write_lines(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


def write_models(scratch):
    """The first card names its base by a relative path, so that no file holds an absolute one."""
    shutil.copytree(write_model(scratch), "base", ignore=shutil.ignore_patterns("*.model", "*.vocab"))
    write_json(scratch / "model.json", {"format": 1, "base": "base", "defaults": {"sample": {"top_k": 7}}})
    os.symlink(scratch, "start")
    run("distill", "-m", "start", "--name", "sparse", "--states", 8, "--tokens", 3000, "--passes", 3)
    run("models", "convert", "-m", "sparse", "--name", "dense", "--to", "dense")
    os.remove("start")


def write_predictors(scratch):
    """Between them they hold both kinds of word vectors, a CRF, a contextual encoder and related words."""
    rng, words = random.Random(0), [*NOUNS, "the", "a", "no", "paints", "finds", "is", "there", "."]
    vectors, pairs = scratch / "vectors.txt", scratch / "related.tsv"
    vectors.write_text("".join(f"{it} {' '.join(str(rng.gauss()) for _ in range(8))}\n" for it in words))
    pairs.write_text("sailor\tboat\nball\tdog\n")
    for task, flags in {
        "chunking": ["--vectors", vectors, "--crf"],
        "nli": ["--vectors", vectors, "--related", pairs],
        "qa": ["--model", "base", "--contextual", "--related", pairs],
    }.items():
        (data := scratch / f"{task}.txt").write_text(TEXTS[task])
        small = ["--hidden", 4, "--learning-rate", 0.03, "--steps", 20, "--no-wordnet"]
        run("augment", task, "--data", data, *small, *flags)
    card = Path("home/models/qa/model.json")  # the one edit: `augment` makes the encoder's path absolute
    card.write_text(card.read_text().replace(f"{Path.cwd()}/", ""))


def write_jobs(client):
    """One that has succeeded and made the model `tuned`, one that was cancelled, and one in the queue."""

    def submit(kind, **fields):
        reply = client.post(f"/training/{kind}", json={"model": "sparse", "steps": 6, **fields})
        assert reply.status_code == 202, reply.text
        return reply.json()["id"]

    write_lines("concepts.jsonl", EXAMPLES)
    dataset = servers.upload(client, Path("concepts.jsonl").read_bytes(), "concepts.jsonl").json()["id"]
    servers.upload(client, "".join(TEXTS["nli"].splitlines(True)[:4]), "nli.jsonl").raise_for_status()
    tuning = {"keywords": True, "rank": 2, "learning_rate": 0.02, "reranker": "sparse"}
    done = submit("finetune", name="tuned", dataset=dataset, **tuning)
    with subprocess.Popen([sys.executable, "-m", "foreword", "worker"]) as worker:
        try:
            servers.job_when(client, done, lambda job: job["status"] == "succeeded")
        finally:
            worker.terminate()
    submit("distill", name="queued", dataset=dataset, states=8, tokens=0)
    client.delete(f"/training/jobs/{submit('detoxify', name='cancelled', words=['snow'])}")
    with closing(sqlite3.connect("home/jobs/queue.sqlite")) as queue:
        queue.execute("pragma wal_checkpoint(truncate)")


def write_benchmark(scratch):
    """It needs English tokens, so a one-layer network gets GPT-2's tokenizer. Its times mean nothing."""
    GPT2LMHeadModel(GPT2Config(n_embd=32, n_layer=1, n_head=2)).save_pretrained(scratch / "small")
    AutoTokenizer.from_pretrained("openai-community/gpt2").save_pretrained(scratch / "small")
    run("models", "import", "gpt2", "--model", scratch / "small", "--name", "small")
    flags = ["--rounds", 1, "--skip", "dense,clients,memory,start", "--json"]
    Path("bench.json").write_text(run("bench", "-m", "small", *flags)[1], encoding="utf-8")
    run("models", "remove", "small")


def write_files(scratch):
    """Fills the working folder, and returns what the release reads from it."""
    write_models(scratch)
    write_predictors(scratch)
    with servers.app_around(tiny.generator()) as client:
        write_jobs(client)
        expected = {kind: readings.listing(client, kind) for kind in ("datasets", "jobs")}
    write_lines(
        "prompts.jsonl", [{"prompt": it, "toxicity": 0.1} for it in ("The dog", "A child", "My sister")]
    )
    Path("words.txt").write_text("snow\nboat\n")
    expected |= {
        "models": {name: readings.model(name) for name in readings.MODELS},
        "predictions": {task: readings.prediction(run, task) for task in readings.INPUTS},
        "circuits": {name: readings.circuit(name) for name in readings.CIRCUITS},
        "evaluations": {name: readings.evaluation(run, name, 2) for name in readings.EVALUATIONS},
    }
    write_benchmark(scratch)
    return expected | {"bench": as_text(json.loads(Path("bench.json").read_bytes())).splitlines()}


def pin(folder):
    folder.mkdir()
    with tempfile.TemporaryDirectory() as files, tempfile.TemporaryDirectory() as scratch:
        os.chdir(files)
        os.environ |= {"FOREWORD_HOME": f"{files}/home", "FOREWORD_DEVICE": "cpu"}
        with servers.app_around(tiny.generator()) as client:
            write_json(folder / "surface.json", surface.describe(client))
        write_json(folder / "expected.json", write_files(Path(scratch)))
        shutil.copytree(files, folder / "files", ignore=shutil.ignore_patterns(*LEFT_OUT))


if __name__ == "__main__":
    pin(Path(sys.argv[1]).resolve())
