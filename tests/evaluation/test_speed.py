"""What the benchmark reports, and that its sides do the work. No test holds a time to a bound."""

import json
import time
from contextlib import nullcontext

import pytest
import servers
import tiny
from foreword.decoding.request import MAX_TOKENS
from foreword.errors import InternalError
from foreword.evaluation.speed import requests, serving, sides, stall
from foreword.evaluation.speed.table import as_text
from foreword.evaluation.speed.targets import targets
from foreword.evaluation.speed.work import Keywords, summary


def quiet(done, total):
    assert 0 <= done <= total


@pytest.fixture(scope="module")
def keywords(gpt2):
    return Keywords(gpt2._model.lm.vocabulary)


def test_there_are_new_keywords_for_a_whole_run(keywords):
    taken = keywords.supply()(5_000)
    assert len(set(taken)) == 5_000 and "dog" in taken and "the" not in taken


def test_sides_take_turns_at_the_same_requests(keywords):
    calls = []

    def side(name, milliseconds):
        def answer(words, beams, steps):
            calls.append((name, tuple(words), beams, steps))
            stages = {"compile_ms": 1, "tables_ms": 2, "guidance_ms": 1, "model_ms": milliseconds - 4}
            return {"total_ms": milliseconds, **stages}

        return name, answer

    chosen = dict([side("foreword", 20), side("transformers", 50), side("ctrlg", 2_000)])
    figures = {"requests": requests.compare(chosen, keywords, 2, quiet)}
    timed = [call for call in calls if call[3] == 32]
    asked = {name: [call[1:] for call in timed if call[0] == name] for name in chosen}
    assert asked["foreword"] == asked["transformers"] and asked["ctrlg"] == asked["foreword"][:9]
    words = [word for its_words, *_ in asked["foreword"] for word in its_words]
    assert len(set(words)) == len(words) == 2 * 3 * (3 + 4 + 5)
    assert {timed[at][0] for at in (0, 3, 6)} == set(chosen)
    verdicts = [(target["median"], target["met"]) for target in targets(figures)]
    assert verdicts == [(0.4, True)] * 3 + [(0.2, False), (100, True)]


def test_memory_that_grows_is_not_flat():
    def verdicts(tenths):
        return [target["met"] for target in targets({"memory": {"requests": 10, "tenths_mb": tenths}})]

    assert verdicts([1_000, 1_200, 1_190, 1_210]) == [True, True]
    assert verdicts([1_000, 1_100, 1_200, 1_300]) == [True, False]
    assert verdicts([1_600] * 4) == [False, True]


def test_a_stall_is_judged_by_its_worst_wait():
    def shown(waits, outlasted=True):
        row = {"heavy_in": "bans", "compile_s": summary([2]), "wait_s": summary(waits)}
        figures = {"stall": [row | {"outlasted": outlasted}]}
        machine = {"device": "cpu", "processor": "", "threads": 1, "cores": 1, "versions": {}}
        setting = {"model": "gpt2", "hmm_states": 1, "machine": machine, "not_run": {}}
        return as_text(setting | figures | {"targets": targets(figures)})

    assert "| met" in shown([0.1, 0.1, 0.3]) and "| missed" in shown([0.1, 0.1, 0.31])
    assert "held to no target" in shown([0.1], False) and "| met" not in shown([0.1], False)


def test_a_server_that_stops_for_a_request_is_seen_to_stall(keywords, monkeypatch):
    logits, sent = tiny.random_logits(0, len(tiny.ASCII) + 1), []

    def logits_of(tokens):
        time.sleep(0.4 if sent and sent.pop() else 0.002)
        return logits(tokens)

    class Stopping(serving.Server):
        def ask(self, body):
            sent.append(body)
            return super().ask({"max_tokens": 2})

    with servers.app_around(tiny.generator(logits_of=logits_of)) as client:
        server = Stopping(str(client.base_url), None)
        monkeypatch.setattr(stall, "serve", lambda flags: nullcontext(server))
        rows = stall.measure([], keywords, None, 1, quiet)
        assert [(row["heavy_in"], row["outlasted"]) for row in rows] == [("bans", True), ("keywords", True)]
        assert all(row["wait_s"]["min"] > 0.3 and row["compile_s"]["min"] > 0 for row in rows)
        assert not stall.beside(server, {"n": 1}, 3)[2]
        with pytest.raises(InternalError, match="refused a request"):
            stall.beside(server, {"n": 1}, MAX_TOKENS + 1)


def test_summary():
    assert summary([3, 1, 20]) == {"median": 3, "min": 1, "max": 20, "runs": 3}


def test_a_timed_request_takes_all_its_steps(gpt2):
    times, response = sides.timed_request(gpt2, requests.request(["dog", "throw"], 6, beams=2))
    assert response.usage.completion_tokens == 6
    assert times["total_ms"] >= sum(times[stage] for stage in times if stage != "total_ms") > 0


def test_the_command_on_gpt2(run, monkeypatch):
    for name, value in {
        "STEPS": 7,
        "LONG_STEPS": 9,
        "KEYWORDS": (5,),
        "GROWTH": (1, 2),
        "BANS": (50,),
    }.items():
        monkeypatch.setattr(requests, name, value)
    monkeypatch.setattr("foreword.evaluation.speed.run.find_spec", lambda name: name != "ctrlg")
    status, out, _ = run(
        "bench", "--rounds", 1, "--json", "--skip", "dense,clients,stall,memory", "--skip", "start,json"
    )
    report = json.loads(out)
    assert (status, report["hmm_states"], list(report["not_run"])) == (0, 4096, ["ctrlg"])
    assert [list(cell["total_ms"]) for cell in report["requests"]["cells"]] == [
        ["foreword", "transformers", "llguidance"]
    ] * 3
    assert 0 < report["step"]["kl"] < 1e-3 and report["step"]["weights_mb"] == pytest.approx(247, abs=1)
    text = as_text(report)
    assert "Not run: ctrlg" in text and all(target["name"] in text for target in report["targets"])


def test_the_parts_that_start_processes(keywords, tiny_folder, monkeypatch):
    monkeypatch.setattr(serving, "_EACH", 1)
    monkeypatch.setattr(serving, "request", lambda words, seed: {"max_tokens": 3, "seed": seed})
    flags = ["--model", tiny_folder]
    assert list(serving.throughput(flags, keywords, 1, quiet)["tokens_a_second"]) == ["1", "16"]
    memory = serving.memory(flags, keywords, 25, quiet)
    assert len(memory["tenths_mb"]) == 10 and 100 < memory["final_mb"] <= max(memory["tenths_mb"])


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--only", "speed"], "no part is called 'speed'"),
        (["--only", "dense", "--skip", "requests"], "nothing to run"),
        (["--rounds", 0], "--rounds"),
    ],
)
def test_mistakes(run, arguments, says):
    status, out, err = run("bench", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1) and says in err
