"""`foreword eval schemas`, and the benchmark's JSON part."""

import json

import pytest
from foreword.evaluation.schemas import run as schemas_run
from foreword.evaluation.speed import structured
from foreword.evaluation.speed.targets import targets

PAIR = {"type": "array", "items": {"type": "string"}, "minItems": 2}


def written(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_the_benchmark_and_its_resuming(run, tmp_path, gpt2, monkeypatch):
    monkeypatch.setattr(schemas_run, "load_model", lambda stored, device: gpt2._model)
    rows = {"a/1": PAIR, "a/2": PAIR | {"uniqueItems": True}, "b/1": {"enum": ["x"]}}
    data = written(tmp_path / "data.jsonl", ({"name": name, "schema": it} for name, it in rows.items()))
    command = (
        "eval",
        "schemas",
        "--data",
        data,
        "-m",
        "gpt2",
        "--max-tokens",
        8,
        "--out",
        tmp_path / "out.jsonl",
    )
    status, out, _ = run(*command, "--json")
    report = json.loads(out)
    assert (status, report["sets"]["a"]["schemas"], report["sets"]["a"]["foreword"]["accepted"]) == (0, 2, 1)
    for budget in schemas_run.BUDGETS:
        assert report["all"]["foreword"][budget] == {"written": 2, "complete": 2, "valid": 2}
        assert report["sets"]["b"]["llguidance"]["generous"]["valid"] == 1
    monkeypatch.setattr(schemas_run, "_written", pytest.fail)
    monkeypatch.setattr(schemas_run, "_compiled", pytest.fail)
    assert "All Foreword 2 of 3 2 of 2 2 of 2" in " ".join(run(*command)[1].split())


def test_a_cut_or_invalid_value_counts_against_its_side():
    verdicts = [tuple(schemas_run.judged(PAIR, text).values()) for text in ('["a", "', '["a"]', '["a", ""]')]
    assert verdicts == [(False, False), (True, False), (True, True)]
    assert not schemas_run.judged({"pattern": r"\p{L}"}, '"1"')["valid"]


def test_the_test_suite(run, tmp_path):
    tests = [{"data": data, "valid": valid} for data, valid in ((1, True), (1.0, True), ("a", False))]
    rows = [{"schema": {"type": "integer"}, "tests": tests}, {"schema": {"$dynamicRef": "#"}, "tests": tests}]
    report = json.loads(
        run("eval", "schemas", "--data", written(tmp_path / "suite.jsonl", rows), "--json")[1]
    )
    assert report == {
        "schemas": 2,
        "accepted": 1,
        "valid": 2,
        "valid_taken": 1,
        "invalid": 1,
        "invalid_taken": 0,
    }


def test_a_file_of_something_else(run, tmp_path):
    status, _, err = run("eval", "schemas", "--data", written(tmp_path / "data.jsonl", [{"prompt": "a"}]))
    assert status == 2 and "needs 'name' and 'schema'" in err


def test_both_sides_of_the_timing_write_the_value(gpt2, monkeypatch):
    monkeypatch.setattr(structured, "_CASES", {"Flag": ("It is so.", {"enum": [[True], [False]]})})
    figures = structured.measure(gpt2, gpt2._model.lm, 2, True, lambda done, total: None)
    [row], [target, _] = figures["rows"], targets({"json": figures})
    assert row["foreword_tokens"] >= 3 <= row["llguidance_tokens"] and target["runs"] == 2
