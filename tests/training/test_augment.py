"""`foreword augment`, then `foreword predict`."""

import json
import shutil
from statistics import fmean, stdev

import pytest
from foreword.training.augment.run import augment
from foreword.training.cluster import Cluster
from foreword.training.flags import Augmenting
from task_data import TEXTS


@pytest.fixture
def trained(run, home, tmp_path, tiny_folder):
    def trained(task, *flags):
        (data := tmp_path / "data").write_text(TEXTS[task])
        small = ["--hidden", 8, "--learning-rate", 0.03, "--no-wordnet", "--json"]
        status, out, err = run("augment", task, "--data", data, "--model", tiny_folder, *small, *flags)
        return json.loads(out) if status == 0 else (status, err)

    return trained


@pytest.mark.parametrize(
    ("task", "flags", "texts", "answer"),
    [
        ("chunking", ["--crf"], ["The boat finds dog."], "The/B-NP boat/I-NP finds/B-VP dog/B-NP ./O"),
        (
            "nli",
            ["--use", "N2", "--use", "N3"],
            ["The dog finds a ball.", "No dog is there."],
            "contradiction",
        ),
        ("qa", ["--contextual"], ["The sailor paints a boat.", "Who paints it?"], "sailor"),
    ],
)
def test_a_task_is_learnt_and_its_model_predicts(trained, run, home, tmp_path, task, flags, texts, answer):
    report = trained(task, "--steps", 30, *flags)
    assert (report["model"], report["baseline"], report["augmented"]) == (task, 100, 100)
    folder = shutil.move(home / "models" / task, tmp_path / "moved")
    assert run("predict", "--model", folder, *texts)[:2] == (0, answer + "\n")
    lines = run("predict", "--model", folder, "--data", tmp_path / "data")[1].splitlines()
    assert len(lines) == (120 if task == "nli" else 60)


def test_the_report_and_the_stored_rules(trained, run, tmp_path):
    (rules := tmp_path / "rules").write_text(
        "forall t: ~N[t] -> Y'[t,O] @ inf\nother: forall t: Y'[t,B-VP] @ 0"
    )
    report = trained("chunking", "--rules", rules, "--steps", 2, "--seeds", 2, "--fraction", 0.5)
    for side in ("baseline", "augmented"):
        scores = [result[side] for result in report["runs"]]
        assert [report[side], report[f"{side}_spread"]] == pytest.approx(
            [fmean(scores), stdev(scores)], abs=1e-3
        )
    assert report["examples"] == {"train": 27, "held_out": 27, "test": 6}
    assert run("predict", "-m", "chunking", "The finds")[1] == "The/O finds/O\n"
    assert "writes no text" in run("generate", "-m", "chunking")[2]
    assert "writes text" in run("predict", "-m", "gpt2", "The dog")[2]


def test_held_out_data_picks_rho(trained, tmp_path):
    (rules := tmp_path / "rules").write_text("forall t: Y'[t,O]")
    report = trained("chunking", "--rules", rules, "--steps", 10, "--rho-scale", 1000, "--rho-scale", 0.01)
    assert report["rho_scale"] == 0.01 and report["held_out_by_scale"]["1000"] == 20


def test_a_stopped_run_resumes_to_the_same_model(home, tmp_path, tiny_folder, monkeypatch):
    monkeypatch.setattr("foreword.training.checkpoint.Checkpoint.due", True)
    (data := tmp_path / "data").write_text(TEXTS["nli"])
    steps = []

    def stopping(stage, done, total, note, **metrics):
        steps.append(done)
        if len(steps) == 9:
            raise KeyboardInterrupt

    def flags(name):
        return Augmenting("nli", name, data, model=tiny_folder, hidden=4, steps=6, no_wordnet=True)

    whole = augment(flags("whole"), Cluster())
    with pytest.raises(KeyboardInterrupt):
        augment(flags("resumed"), Cluster(), stopping)
    assert augment(flags("resumed"), Cluster(), stopping) == whole | {"model": "resumed"}
    assert steps == [*range(1, 10), *range(9, 13)]
    assert len({path.read_bytes() for path in home.glob("models/*/weights.safetensors")}) == 1
    assert not list(home.glob("checkpoints/*"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--fraction", 5], "5% is 0.05"),
        (["--fraction", 0.01], "a run needs from 10"),
        (["--use", "N9"], "the names are N1, N2, N3"),
        (["--crf"], "only to chunking"),
        (["--related", "absent.txt"], "cannot read absent.txt"),
    ],
)
def test_mistakes_are_named(trained, flags, message):
    status, err = trained("nli", *flags)
    assert status == 2 and message in err and err.count("\n") == 1


def test_a_newer_or_damaged_model_is_refused(trained, run, home):
    trained("chunking", "--steps", 1)
    (home / "models/chunking/weights.safetensors").write_bytes(b"cut")
    assert "is damaged" in run("predict", "-m", "chunking", "A dog")[2]
    (home / "models/chunking/predictor.json").write_text('{"format": 2}')
    assert "upgrade Foreword" in run("predict", "-m", "chunking", "A dog")[2]
