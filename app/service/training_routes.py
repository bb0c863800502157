"""The routes under /training."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from fastapi import FastAPI, Request
from starlette.responses import JSONResponse

from ...errors import Forbidden, ForewordError
from ..jobs import datasets, submitting
from ..jobs.job import Job
from ..jobs.kinds import KINDS
from ..jobs.queue import Queue
from .exchange import AdmissionQueue, Call
from .policy import Policy
from .uploads import read_upload

_UPLOADS = 4  # held in memory at once
_CANCEL_SECONDS = 10.0


def add_training(app: FastAPI, default_model: str, admission: AdmissionQueue, policy: Policy) -> None:
    if policy.no_training:
        return app.add_route("/training/{rest:path}", _refuse, ["GET", "POST", "DELETE"])
    queue, checker = Queue(policy.queue), ThreadPoolExecutor(1, "foreword-upload")

    def store(call: Call) -> dict[str, object]:
        data, filename, column = read_upload(call.body, call.content_type)
        try:
            return datasets.add(data, filename, column, policy.max_upload_bytes)
        except ForewordError as error:
            place = f"{error.param}: " if error.param else ""
            raise type(error)(place + error.message, "file") from error

    async def upload(call: Call) -> object:
        return await asyncio.get_running_loop().run_in_executor(checker, store, call)

    def accept(kind: str, call: Call) -> JSONResponse:
        job = submitting.submit(kind, call.json(), default_model, queue)
        return JSONResponse(job.shown(), 202, {"Location": f"jobs/{job.id}"})

    why_full = f"it takes {_UPLOADS} uploads at once"
    uploads = AdmissionQueue(policy.timeout, _UPLOADS, policy.max_upload_bytes, why_full)
    app.add_route("/training/datasets", uploads.route(upload), ["POST"])
    for kind in KINDS:
        submit = admission.route(lambda call, kind=kind: asyncio.to_thread(accept, kind, call))
        app.add_route(f"/training/{kind}", submit, ["POST"])

    @app.get("/training/datasets")
    def all_datasets() -> dict[str, object]:
        return {"object": "list", "data": datasets.listed()}

    @app.get("/training/datasets/{id}")
    def dataset(id: str) -> dict[str, object]:
        return datasets.find(id)

    @app.delete("/training/datasets/{id}")
    def remove(id: str) -> dict[str, object]:
        return submitting.remove_dataset(id)

    @app.get("/training/jobs")
    def all_jobs() -> dict[str, object]:
        return {"object": "list", "data": [job.shown() for job in reversed(Job.all())]}

    @app.get("/training/jobs/{id}")
    def job(id: str) -> dict[str, object]:
        return {**(found := Job(id)).shown(), "curves": found.curves()}

    @app.delete("/training/jobs/{id}")
    def cancel(id: str) -> dict[str, object]:
        Job(id).cancel(_CANCEL_SECONDS)
        return job(id)


async def _refuse(request: Request) -> NoReturn:
    raise Forbidden("this server takes no training requests; see --no-training")
