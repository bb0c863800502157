"""Upload → `POST /training/augment` → `POST /predict`."""

from contextvars import copy_context

import jsonschema_rs
import pytest
from foreword.app.jobs import runner
from foreword.app.jobs.job import Job
from foreword.utils.progress import silent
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
def test_a_job_makes_a_model_that_predicts(api, tiny_folder, task, options, fields):
    card = upload(api, TEXTS[task]).json()
    request = {"name": "ruled", "dataset": card["id"], "model": tiny_folder, "steps": 2, "no_wordnet": True}
    job = Job(api.post("/training/augment", json=request | options).json()["id"])
    copy_context().run(runner._train, job, silent)
    job.end("succeeded")
    assert {"baseline", "augmented"} <= api.get(f"/training/jobs/{job.id}").json()["result"]["metrics"].keys()
    assert api.get("/v1/models/ruled").json()["task"] == card["task"] == task

    one = api.post("/predict", json={"model": "ruled", **fields}).json()
    components = api.get("/openapi.json").json()["components"]
    jsonschema_rs.validate({"$ref": "#/components/schemas/Predictions", "components": components}, one)
    assert api.post("/predict", json={"model": "ruled", "inputs": [fields]}).json() == one
    first = next(iter(fields))
    for body, param in (
        ({"inputs": [fields, fields | {first: ""}]}, f"inputs[1].{first}"),
        (fields | {"text": "spare"}, "text"),
        (fields | {"model": "gpt2"}, "model"),
    ):
        assert fault(api.post("/predict", json={"model": "ruled"} | body)) == (400, param)
    assert fault(api.post("/generate", json={"model": "ruled"})) == (400, "model")
    assert fault(api.post("/predict", json={"model": tiny_folder, **fields})) == (404, "model")


def test_mistakes_are_refused_before_the_job_is_queued(api):
    request = {"name": "ruled", "dataset": upload(api, TEXTS["nli"]).json()["id"]}
    for change in (
        {"dataset": api.corpus},
        {"test": upload(api, TEXTS["qa"]).json()["id"]},
        {"rules": "K[0,0] ->"},
        {"use": ["C1"]},
        {"crf": True},
        {"related": [["hot dog", "food"]]},
    ):
        assert fault(api.post("/training/augment", json=request | change)) == (400, *change)
    assert not api.get("/training/jobs").json()["data"]
