"""Upload → `POST /training/augment` → `POST /predict`."""

from contextvars import copy_context

import jsonschema_rs
import pytest
from foreword.app.jobs import runner
from foreword.app.jobs.job import Job
from foreword.progress import silent
from servers import upload
from task_data import TEXTS


def fault(reply):
    return reply.status_code, reply.json()["error"]["param"]


@pytest.mark.parametrize(
    ("task", "options", "fields"),
    [
        ("chunking", {"rules": "forall t: N[t] -> ~Y'[t,O]"}, {"words": ["dog"], "pos": ["NN"]}),
        ("nli", {"related": [["dog", "pet"]]}, {"premise": "A dog ran.", "hypothesis": "A pet ran."}),
        ("qa", {"use": ["R2"], "task": "qa"}, {"context": "A dog ran.", "question": "Who ran?"}),
    ],
)
def test_a_job_makes_a_model_that_predicts(desk, tiny_folder, task, options, fields):
    card = upload(desk, TEXTS[task]).json()
    request = {"name": "ruled", "dataset": card["id"], "model": tiny_folder, "steps": 2, "no_wordnet": True}
    job = Job(desk.post("/training/augment", json=request | options).json()["id"])
    copy_context().run(runner._train, job, silent)
    job.end("succeeded")
    assert {"baseline", "augmented"} <= desk.get(f"/training/jobs/{job.id}").json()["result"][
        "metrics"
    ].keys()
    assert desk.get("/v1/models/ruled").json()["task"] == card["task"] == task

    one = desk.post("/predict", json={"model": "ruled", **fields}).json()
    components = desk.get("/openapi.json").json()["components"]
    jsonschema_rs.validate({"$ref": "#/components/schemas/Predictions", "components": components}, one)
    assert desk.post("/predict", json={"model": "ruled", "inputs": [fields]}).json() == one
    first = next(iter(fields))
    for body, param in (
        ({"inputs": [fields, fields | {first: ""}]}, f"inputs[1].{first}"),
        (fields | {"text": "spare"}, "text"),
        (fields | {"model": "gpt2"}, "model"),
    ):
        assert fault(desk.post("/predict", json={"model": "ruled"} | body)) == (400, param)
    assert fault(desk.post("/generate", json={"model": "ruled"})) == (400, "model")
    assert fault(desk.post("/predict", json={"model": tiny_folder, **fields})) == (404, "model")


def test_mistakes_are_refused_before_the_job_is_queued(desk):
    request = {"name": "ruled", "dataset": upload(desk, TEXTS["nli"]).json()["id"]}
    for change in (
        {"dataset": desk.corpus},
        {"test": upload(desk, TEXTS["qa"]).json()["id"]},
        {"rules": "K[0,0] ->"},
        {"use": ["C1"]},
        {"crf": True},
        {"related": [["hot dog", "food"]]},
    ):
        assert fault(desk.post("/training/augment", json=request | change)) == (400, *change)
    assert not desk.get("/training/jobs").json()["data"]
