"""Checks a request for a job, stores it and queues it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from ...errors import Conflict, Overloaded
from ...store import store
from ...utils.files import needing_space
from . import datasets
from .job import Job, root
from .kinds import DATA_FIELDS, KINDS
from .queue import Queue

MOST_UNFINISHED = 100


def submit(kind: str, body: object, default_model: str, queue: Queue) -> Job:
    request = KINDS[kind].read(body)
    if request.model not in (None, default_model):
        store.find_installed(request.model or "").writer()  # a client never names a path or a hub model
    elif kind != "augment":  # whose default is the command's
        request = request.model_copy(update={"model": default_model})
    store.check_name_is_free(request.name)
    with _unfinished() as jobs:
        request.flags()
        for job in jobs:
            if job.request["name"] == request.name:
                raise Conflict(f"{job.id} is making a model named {request.name!r}; choose another", "name")
        if len(jobs) >= MOST_UNFINISHED:
            raise Overloaded(f"{MOST_UNFINISHED} jobs are unfinished; wait for one, or cancel one")
        job = Job.create(kind, request.model_dump(exclude_none=True))
        try:
            queue.put(job.id)
        except BaseException:
            shutil.rmtree(job.folder)
            raise
    return job


def remove_dataset(id: str) -> dict[str, object]:
    datasets.find(id)
    with _unfinished() as jobs:
        for job in jobs:
            if id in map(job.request.get, DATA_FIELDS):
                raise Conflict(f"{job.id} needs this data set; wait for it, or cancel it", "id")
        return datasets.remove(id)


@contextmanager
def _unfinished() -> Iterator[list[Job]]:
    """No server that shares this disk adds to them meanwhile."""
    with needing_space("the job"):
        root().mkdir(parents=True, exist_ok=True)
        with FileLock(root() / "lock"):
            yield Job.unfinished()
