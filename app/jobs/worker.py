"""Takes jobs one at a time, runs each in a process of its own, and records what becomes of it."""

import json
import logging
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any

from ...errors import ForewordError, InternalError, NoSpace
from .job import ENDED, Job
from .kinds import KINDS
from .queue import Queue

log = logging.getLogger("foreword.jobs")
MOST_CRASHES = 5  # a job that takes its machine down must not do so for ever
_POLL, _SCAN, _REPORT = 0.2, 5.0, 0.5  # seconds between: looks at the queue; at all jobs; writes of progress


def python(module: str, *arguments: str) -> list[str]:
    """-P keeps the working folder's files from standing in for libraries."""
    return [sys.executable, "-P", "-m", module, *arguments]


def work(queue: Queue, stopping: threading.Event) -> None:
    scanned = -_SCAN
    while not stopping.is_set():
        try:
            if time.monotonic() - scanned >= _SCAN:
                scanned = time.monotonic()
                _requeue_abandoned(queue)
            if id := queue.take():
                _attempt(Job(id), stopping)
            else:
                stopping.wait(_POLL)
        except (ForewordError, OSError, ValueError) as error:  # Redis or the disk may come back
            log.warning("%s", error)
            stopping.wait(_SCAN)


def _requeue_abandoned(queue: Queue) -> None:
    """huey forgets a task once it is taken. An id that is queued twice does no harm."""
    for job in Job.unfinished() if queue.is_empty() else ():
        with job.held() as abandoned:
            if abandoned:
                queue.put(job.id)


def _attempt(job: Job, stopping: threading.Event) -> None:
    with job.held(patience=1) as mine:
        if not mine or (state := job.state())["status"] in ENDED:
            return
        crashes, cause = state["crashes"] + (state["status"] == "running"), "its worker died"
        try:
            while not (job.is_cancelled or job.result()):
                if crashes >= MOST_CRASHES:
                    raise InternalError(f"training was cut off {crashes} times; at the last, {cause}")
                job.update(status="running", started=job.state()["started"] or time.time(), crashes=crashes)
                log.info("%s: running %s", job.id, job.kind)
                status, error = _run(job, stopping)
                if error:
                    return _end(job, "failed", error)
                if stopping.is_set() and not (job.is_cancelled or job.result()):
                    return job.update(status="queued")
                crashes, cause = crashes + 1, _death(status)
        except ForewordError as error:
            return _end(job, "failed", error.body()["error"])
        _end(job, "cancelled")


def _end(job: Job, status: str, error: dict[str, Any] | None = None) -> None:
    job.end(status, error)
    log.info("%s: %s%s", job.id, job.state()["status"], f" ({error['code']})" if error else "")


def _run(job: Job, stopping: threading.Event) -> tuple[int, dict[str, Any] | None]:
    """The exit status of its process, and the error that this reported. Ctrl-C reaches only the worker."""
    command, pipe, reports = python(f"{__package__}.runner", job.id), subprocess.PIPE, _Reports(job)
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as process:
        reader = threading.Thread(target=reports.read, args=(process.stdout,), daemon=True)
        reader.start()
        try:
            while reader.is_alive() and not (stopping.is_set() or job.is_cancelled):
                reader.join(_REPORT)
                reports.record()
            with suppress(subprocess.TimeoutExpired):
                process.wait(0 if reader.is_alive() else 10)
        finally:
            process.kill()
            reader.join()
    reports.record()
    return process.returncode, reports.error


def _death(status: int) -> str:
    if status >= 0:
        return f"its process ended with status {status}"
    hint = ", as when memory runs out" if status == -9 else ""
    return f"its process was killed ({signal.strsignal(-status)}){hint}"


class _Reports:
    """A full disk costs only the record of progress. Training finds out at its next checkpoint."""

    def __init__(self, job: Job) -> None:
        self._job, self.error, state = job, None, job.state()
        self._latest = self._recorded = {name: state[name] for name in ("progress", "stage", "metrics")}

    def read(self, lines: IO[bytes]) -> None:
        for line in lines:
            with suppress(ValueError, OSError):
                self._receive(json.loads(line))

    def record(self) -> None:
        if (latest := self._latest) is not self._recorded:
            with suppress(NoSpace):
                self._job.update(**latest)
                self._recorded = latest

    def _receive(self, report: dict[str, Any]) -> None:
        if "error" in report:
            self.error = report["error"]
            return
        stage, metrics = report["stage"], report["metrics"]
        first, last = KINDS[self._job.kind].stages(self._job.request).get(stage["name"], (0, 0))
        share = round(first + (last - first) * stage["done"] / max(stage["total"], 1), 4)
        progress = max(self._latest["progress"], min(share, 0.999))
        self._latest = {"progress": progress, "stage": stage, "metrics": self._latest["metrics"] | metrics}
        if metrics:
            self._job.add_point(stage["done"], metrics)
