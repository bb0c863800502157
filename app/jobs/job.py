"""A job is a folder. Only the process that holds its lock writes its state, and death frees the lock."""

import json
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ...errors import ForewordError, InvalidFile, NoSpace, NotFound
from ...store import store
from ...utils.files import needing_space
from ...utils.settings import home
from . import stored

STATUSES = ("queued", "running", "succeeded", "failed", "cancelled")
ENDED = STATUSES[2:]
_ID = re.compile(r"job-[0-9a-f]{20}")
_NEW = {"status": "queued", "progress": 0.0, "stage": None, "metrics": {}, "result": None, "error": None}
_NEW |= {"started": None, "finished": None, "crashes": 0}
_SPARE_BYTES = 32_768  # given up on a full disk, to record that as the cause
_POINTS = 500  # of a curve, at most


def root() -> Path:
    return home() / "jobs"


class Job:
    def __init__(self, id: str) -> None:
        self.id, self.folder = id, root() / id
        if not _ID.fullmatch(id) or not (self.folder / "job.json").exists():
            raise NotFound(f"no job has the id {id[:100]!r}", "id")
        fields = stored.read(self.folder / "job.json", f"the job {id}", "kind", "request", "created")
        self.kind, self.request, self.created = fields["kind"], fields["request"], fields["created"]

    @staticmethod
    def create(kind: str, request: dict[str, Any]) -> "Job":
        folder = root() / f"job-{uuid.uuid4().hex[:20]}"
        try:
            with needing_space("the job"):
                folder.mkdir(parents=True)
                (folder / "spare").write_bytes(bytes(_SPARE_BYTES))
            fields = {"kind": kind, "request": request, "created": time.time()}
            stored.write(folder / "job.json", fields, "the job")
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return Job(folder.name)

    @staticmethod
    def all() -> list["Job"]:
        """The oldest first. One that cannot be read hides none of the others."""
        jobs = []
        for folder in root().glob("job-*"):
            with suppress(NotFound, InvalidFile):
                (job := Job(folder.name)).state()
                jobs.append(job)
        return sorted(jobs, key=lambda job: job.created)

    @staticmethod
    def unfinished() -> list["Job"]:
        return [job for job in Job.all() if job.state()["status"] not in ENDED]

    def state(self) -> dict[str, Any]:
        try:
            return _NEW | stored.read(self.folder / "state.json", f"the job {self.id}")
        except FileNotFoundError:
            return dict(_NEW)

    @contextmanager
    def held(self, patience: float = 0) -> Iterator[bool]:
        """Whether this process now has the job to itself."""
        lock = FileLock(self.folder / "lock")
        with suppress(Timeout):
            lock.acquire(timeout=patience)
        try:
            yield lock.is_locked
        finally:
            lock.release()

    def update(self, **changes: object) -> None:
        stored.write(self.folder / "state.json", self.state() | changes, "the job's state")

    def add_point(self, step: int, metrics: dict[str, float]) -> None:
        """A line break comes first, since a kill may have cut the last point short."""
        with (self.folder / "curves.jsonl").open("a") as file:
            file.write("\n" + json.dumps({"step": step, **metrics}))

    def end(self, status: str, error: dict[str, Any] | None = None) -> None:
        """A job whose model has appeared has succeeded, however its process then ended."""
        changes = {"status": status, "error": error, "finished": time.time()}
        if result := self.result():
            changes |= {"status": "succeeded", "error": None, "progress": 1.0, "result": result}
        else:
            store.remove_drafts(self.request["name"])
        try:
            self.update(**changes)
        except NoSpace:
            (self.folder / "spare").unlink(missing_ok=True)
            self.update(**changes)
        (self.folder / "spare").unlink(missing_ok=True)

    def result(self) -> dict[str, Any] | None:
        with suppress(ForewordError):
            for made in store.find_installed(self.request["name"]).card.made_by[-1:]:
                if made.get("job") == self.id:
                    return {"model": self.request["name"], "metrics": made["metrics"]}
        return None

    @property
    def is_cancelled(self) -> bool:
        return (self.folder / "cancel").exists()

    def cancel(self, patience: float) -> None:
        """Its worker stops it and lets go. A job that has ended stays as it is."""
        if self.state()["status"] not in ENDED:
            with needing_space("the job's state"):
                (self.folder / "cancel").touch()
            with self.held(patience) as mine:
                if mine and self.state()["status"] not in ENDED:
                    self.end("cancelled")

    def shown(self) -> dict[str, Any]:
        """As a client sees it. Lists of words may be long, and are left out."""
        if (state := self.state())["status"] == "running":
            with self.held() as abandoned:
                if abandoned and (state := self.state())["status"] == "running":
                    state["status"] = "queued"
        del state["crashes"]
        request = {name: value for name, value in self.request.items() if name not in ("words", "related")}
        return {"id": self.id, "kind": self.kind, "request": request, "created": self.created, **state}

    def curves(self) -> dict[str, list[tuple[int, float]]]:
        """A step that was taken again after a restart counts once. A long curve is thinned evenly."""
        points: dict[str, dict[int, float]] = {}
        with suppress(FileNotFoundError), (self.folder / "curves.jsonl").open() as file:
            for line in file:
                with suppress(ValueError):
                    step = (point := json.loads(line)).pop("step")
                    for name, value in point.items():
                        points.setdefault(name, {})[step] = value
        return {name: sorted(its.items())[:: -len(its) // _POINTS][::-1] for name, its in points.items()}
