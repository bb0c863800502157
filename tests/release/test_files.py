"""The files that a release stored still open, and mean what they meant to it."""

import json
import re
import shutil
from pathlib import Path

import pytest
from foreword.app.jobs.kinds import KINDS
from foreword.app.jobs.queue import Queue
from foreword.evaluation.speed.table import as_text
from release import readings
from servers import upload

FIGURE = r"[\d.,]+( \(.*\))?"  # a cell of the benchmark's tables


@pytest.fixture(autouse=True)
def expected(release, home, monkeypatch):
    """Works in a copy of the files, since their cards name the base model by a relative path."""
    shutil.copytree(release / "files", home.parent, dirs_exist_ok=True)
    monkeypatch.chdir(home.parent)
    return json.loads((release / "expected.json").read_bytes())


def assert_holds(now, then, **tolerance):
    """`now` may have more fields, at any depth."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys()
        for name in then:
            assert_holds(now[name], then[name], **tolerance)
    else:
        assert now == (pytest.approx(then, **tolerance) if isinstance(then, float) and tolerance else then)


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("name", readings.MODELS)
def test_a_model_gives_the_same_probabilities(expected, name):
    assert_holds(readings.model(name), expected["models"][name], abs=0.01)


def test_the_models_are_listed(client):
    listed = {entry["id"]: entry for entry in client.get("/v1/models").json()["data"]}
    assert [listed[name]["hmm_states"] for name in readings.MODELS] == [8, 8, 8]
    assert [listed[task]["task"] for task in readings.INPUTS] == list(readings.INPUTS)


@pytest.mark.parametrize("task", readings.INPUTS)
def test_a_predictor_makes_the_same_prediction(expected, run, task):
    assert_holds(readings.prediction(run, task), expected["predictions"][task], abs=1e-3)


@pytest.mark.parametrize("name", readings.CIRCUITS)
def test_a_circuit_is_read_and_not_compiled_again(expected, home, name):
    def stored():
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in home.glob("circuits/*")}

    before = stored()
    assert readings.circuit(name) == pytest.approx(expected["circuits"][name], abs=1e-5)
    assert stored() == before and len(before) == len(readings.CIRCUITS)


@pytest.mark.parametrize("kind", ["datasets", "jobs"])
def test_the_service_shows_the_same(expected, client, kind):
    shown = readings.listing(client, kind)
    assert shown.keys() == expected[kind].keys()
    assert_holds(shown, expected[kind])


def test_the_same_upload_is_the_same_data_set(expected, client):
    card = upload(client, Path("concepts.jsonl").read_bytes(), "concepts.jsonl").json()
    assert card["examples"] == expected["datasets"][card["id"]]["examples"]


def test_a_queued_job_reaches_a_worker_with_its_data(expected):
    [job] = (job for job in expected["jobs"].values() if job["status"] == "queued")
    assert Queue(None).take() == job["id"]
    flags = KINDS[job["kind"]].read(job["request"]).flags()
    assert (flags.name, flags.model, flags.states, flags.passes) == ("queued", "sparse", 8, 6)
    assert [it["text"] for it in lines_of(flags.corpus)] == [
        it["target"] for it in lines_of("concepts.jsonl")
    ]


@pytest.mark.parametrize("name", readings.EVALUATIONS)
def test_a_finished_evaluation_gives_the_same_report(expected, run, name):
    before, then = lines_of(f"{name}.jsonl"), expected["evaluations"][name]
    then.pop("spice", None)  # measured only where Java and its models are installed
    assert_holds(readings.evaluation(run, name, 2), then, abs=1e-3)
    assert lines_of(f"{name}.jsonl") == before


@pytest.mark.parametrize("name", readings.EVALUATIONS)
def test_an_evaluation_resumes(run, name):
    """The first text is marked, since writing it again could give the same one."""
    first, second = lines_of(path := Path(f"{name}.jsonl"))
    first |= {"text": "Kept."} if "text" in first else {"texts": [" kept"]}
    path.write_text(f"{json.dumps(first)}\n{json.dumps(second)}\n")
    readings.evaluation(run, name, 3)
    *kept, added = lines_of(path)
    assert kept == [first, second] and added.keys() >= first.keys()


def test_the_benchmark_renders_with_every_figure(expected):
    """Titles may be reworded and rows added."""

    def rows(lines):
        cells = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        return [figures for row in cells if (figures := [it for it in row if re.fullmatch(FIGURE, it)])]

    text = as_text(json.loads(Path("bench.json").read_bytes()))
    then, now = rows(expected["bench"]), rows(text.splitlines())
    assert len(then) > 30 and [row for row in then if row not in now] == []
