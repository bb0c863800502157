"""Runs a batch on a thread of its own, for requests that arrive from other threads at any time."""

import queue
import threading
from concurrent.futures import Future

from .batching import Batch
from .job import Job
from .response import Response


class Scheduler:
    """First come, first served: a job that finds no room holds back those behind it, so none starves."""

    def __init__(self) -> None:
        self._waiting = queue.SimpleQueue[tuple[Job, Future[Response]]]()
        self._batch = Batch[Future[Response]]()
        threading.Thread(target=self._run, name="foreword-batch", daemon=True).start()

    def submit(self, job: Job) -> Future[Response]:
        """Cancelling the future takes the job out before the next step."""
        future = Future[Response]()
        self._waiting.put((job, future))
        return future

    def _run(self) -> None:
        while True:
            # Only those that are waiting now, or a stream of refused requests would stall the batch.
            for _ in range(max(self._waiting.qsize(), 0 if self._batch else 1)):
                self._admit(*self._waiting.get())
            self._step()

    def _admit(self, job: Job, future: Future[Response]) -> None:
        while not future.cancelled() and not self._batch.has_room_for(job):
            self._step()
        if not future.cancelled():
            self._batch.add(future, job)

    def _step(self) -> None:
        self._batch.drop(Future.cancelled)
        for future, outcome in self._batch.step():
            if not future.set_running_or_notify_cancel():  # only now, since a running one cannot be cancelled
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
