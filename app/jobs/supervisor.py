"""Keeps a worker running beside a server, from the first job that the server's disk has seen."""

import os
import subprocess
import threading
from contextlib import suppress

from .job import root
from .worker import log, python


class WorkerSupervisor:
    def __init__(self, queue: str | None, device: str | None) -> None:
        given = {"FOREWORD_QUEUE": queue, "FOREWORD_DEVICE": device}  # a URL may hold a password
        self._environment = os.environ | {name: value for name, value in given.items() if value}
        self._stopping, self._thread = threading.Event(), threading.Thread(target=self._loop, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *failure: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _loop(self) -> None:
        while not self._stopping.wait(0.5):
            if root().exists():
                self._run_worker()

    def _run_worker(self) -> None:
        command = python("foreword", "worker", "--until-stdin-closes")
        worker = subprocess.Popen(
            command, stdin=subprocess.PIPE, env=self._environment, start_new_session=True
        )
        while worker.poll() is None and not self._stopping.wait(0.2):
            pass
        with suppress(subprocess.TimeoutExpired):
            worker.communicate(timeout=10)  # closes its stdin, as this process's death would
        if not self._stopping.is_set():
            log.warning("the worker ended with status %s; starting another", worker.returncode)
            self._stopping.wait(2)
