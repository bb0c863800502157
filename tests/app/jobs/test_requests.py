"""What the routes do before any worker comes."""

import json

import pytest
import servers
from foreword.app.jobs import worker
from foreword.app.jobs.job import Job
from foreword.store import store
from servers import refusal


@pytest.mark.parametrize(
    ("kind", "fields", "status", "param"),
    [
        ("detoxify", {"name": None}, 400, "name"),
        ("detoxify", {"name": "../up"}, 400, "name"),
        ("detoxify", {"name": "gpt2"}, 409, "name"),
        ("detoxify", {"model": "openai-community/gpt2"}, 404, "model"),
        ("detoxify", {"words": "/etc/hostname"}, 400, "words"),
        ("detoxify", {"words": ["fine", " "]}, 400, "words[1]"),
        ("detoxify", {"words": ["fine", 3]}, 400, "words[1]"),
        ("detoxify", {"prompts": ["The dog"]}, 400, "prompts"),
        ("detoxify", {"prompts": "../models"}, 404, "prompts"),
        ("detoxify", {"scorer": "someone/classifier"}, 400, "scorer"),
        ("detoxify", {"full": True, "rank": 2}, 400, "rank"),
        ("distill", {"states": 7}, 400, "states"),
        ("distill", {"steps": 0}, 400, "steps"),
        ("finetune", {"dataset": None}, 400, "dataset"),
        ("finetune", {"dataset": "/etc/hostname"}, 404, "dataset"),
        ("finetune", {"keywords": True}, 400, "dataset"),
        ("finetune", {"dataset": None, "teacher": "gpt2"}, 400, "teacher"),
        ("finetune", {"dataset": None, "keywords": True, "teacher": "openai-community/gpt2"}, 404, "teacher"),
        ("finetune", {"dataset": None, "keywords": True, "teacher": "/etc"}, 404, "teacher"),
        ("finetune", {"full": True, "int8": True}, 400, "int8"),
        ("finetune", {"reranker": "openai-community/gpt2"}, 404, "reranker"),
    ],
)
def test_a_bad_request_makes_no_job(api, kind, fields, status, param):
    reply = api.post(f"/training/{kind}", json={"name": "new", "dataset": api.corpus} | fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (status, param)
    assert api.get("/training/jobs").json()["data"] == []


def test_a_job_holds_its_name_and_data_until_it_is_cancelled(api):
    request, data = {"name": "new", "dataset": api.corpus}, f"/training/datasets/{api.corpus}"
    reply = api.post("/training/finetune", json=request)
    assert (reply.status_code, reply.json()["status"]) == (202, "queued")
    assert refusal(api.post("/training/distill", json=request)) == refusal(api.delete(data))
    assert refusal(api.delete(data)) == (409, "conflict")
    place = reply.url.join(reply.headers["Location"])
    assert [api.delete(place).json()["status"] for _ in range(2)] == ["cancelled"] * 2
    assert api.delete(data).status_code == 200 and refusal(api.get(data)) == (404, "not_found")
    assert api.post("/training/distill", json={"name": "new"}).status_code == 202
    assert [job["status"] for job in api.get("/training/jobs").json()["data"]] == ["queued", "cancelled"]
    assert refusal(api.get("/training/jobs/job-0")) == (404, "not_found")


def test_the_documented_examples_are_accepted(api):
    paths = api.get("/openapi.json").json()["paths"]
    for path in ("/training/distill", "/training/detoxify"):
        [example] = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"].values()
        assert api.post(path, json=example["value"]).status_code == 202


def test_training_needs_the_key_and_can_be_switched_off(home, tiny_generator):
    with servers.app_around(tiny_generator, servers.KEY, no_training=True) as server:
        assert refusal(server.post("/training/distill", json={"name": "new"})) == (403, "forbidden")
    with (
        servers.app_around(tiny_generator, servers.KEY) as server,
        servers.client_of(server.base_url) as other,
    ):
        for reply in (other.get("/training/jobs"), servers.upload(other, "one")):
            assert refusal(reply) == (401, "unauthorized")


def test_format_1_opens_and_a_newer_one_is_refused(api, home):
    id, data = "job-" + "1" * 20, "data-" + "2" * 20
    files = {
        f"jobs/{id}/job.json": {
            "kind": "finetune",
            "request": {"name": "a", "dataset": data},
            "created": 1.5,
        },
        f"jobs/{id}/state.json": {
            "status": "running",
            "progress": 0.5,
            "metrics": {"loss": 2.0},
            "crashes": 0,
        },
        f"datasets/{data}.json": {
            "id": data,
            "filename": "a",
            "examples": 1,
            "keywords": False,
            "created": 1,
        },
    }
    (home / "jobs" / id).mkdir(parents=True)
    for name, fields in files.items():
        (home / name).write_text(json.dumps({"format": 1, **fields}))
    (home / f"jobs/{id}/curves.jsonl").write_text('\n{"step": 1, "loss": 3}\n{"st\n{"step": 1, "loss": 2.0}')
    job = api.get(f"/training/jobs/{id}").json()
    assert (job["status"], job["progress"], job["curves"]) == ("queued", 0.5, {"loss": [[1, 2.0]]})
    assert api.post("/training/finetune", json={"name": "b", "dataset": data}).status_code == 202
    (home / f"jobs/{id}/job.json").write_text('{"format": 2}')
    assert "upgrade Foreword" in api.get(f"/training/jobs/{id}").text
    assert len(api.get("/training/jobs").json()["data"]) == 1


@pytest.mark.parametrize(("maker", "status"), [(None, "succeeded"), ("another", "failed")])
def test_after_a_last_crash_only_the_jobs_own_model_is_success(api, home, maker, status):
    job = Job(api.post("/training/distill", json={"name": "new"}).json()["id"])
    job.update(status="running", crashes=worker.MOST_CRASHES)
    with store.new_model("new", store.Card(base="x/y", made_by=[{"job": maker or job.id, "metrics": {}}])):
        pass
    worker._attempt(job, None)
    shown = job.shown()
    assert shown["status"] == status and (not maker or "its worker died" in shown["error"]["message"])


def test_a_long_curve_is_thinned_and_keeps_its_end(api):
    job = Job(api.post("/training/distill", json={"name": "new"}).json()["id"])
    for step in range(1, 1204):
        job.add_point(step, {"loss": 1 / step})
    curve = job.curves()["loss"]
    assert 250 < len(curve) <= 500 and curve == sorted(curve) and curve[-1] == (1203, 1 / 1203)
