"""Runs a batch on a thread of its own, for requests that arrive from other threads at any time."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from ...errors import ForewordError, forget_frames
from ..response import Response
from .batch import Batch
from .generation import Generation

_PROMPT_TOKENS = 1024  # once this many join in a step, the rest wait: running texts stand still meanwhile
_PATIENCE = 0.22  # seconds that a step may wait for a burst of requests to compile, so that they run together
_UPKEEP_SECONDS = 15


class Scheduler:
    """First come, first served: a request that finds no room holds back those behind it, so none starves."""

    def __init__(self, upkeep: Callable[[], None] = lambda: None) -> None:
        """`upkeep` is called now and then between two steps, busy or idle."""
        self._upkeep = upkeep
        self._waiting, self._changed = dict[Future[Response], Generation](), threading.Condition()
        self._batch = Batch[Future[Response]](_PATIENCE)
        threading.Thread(target=self._run, name="foreword-batch", daemon=True).start()

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def running(self) -> int:
        return len(self._batch)

    def submit(self, generation: Generation) -> Future[Response]:
        """Cancelling the future takes the request out before the next step."""
        future = Future[Response]()
        future.add_done_callback(self._forget)
        with self._changed:
            self._waiting[future] = generation
            self._changed.notify()
        return future

    def _forget(self, future: Future[Response]) -> None:
        with self._changed:
            self._waiting.pop(future, None)

    def _run(self) -> None:
        while True:
            due = time.monotonic() + _UPKEEP_SECONDS
            while (left := due - time.monotonic()) > 0:
                self._batch.drop(Future.cancelled)
                self._admit(left)
                self._step()
            self._upkeep()

    def _admit(self, patience: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._batch, patience)
            joining = 0
            for future, generation in list(self._waiting.items()):
                if joining >= _PROMPT_TOKENS or not self._batch.has_room_for(generation):
                    break
                self._batch.add(future, self._waiting.pop(future))
                joining += generation.prompt_tokens

    def _step(self) -> None:
        try:
            outcomes = self._batch.step()
        except Exception as error:  # no one request's fault
            outcomes = [(future, error) for future in self._batch.drop(lambda _: True)]
        for future, outcome in outcomes:
            if isinstance(outcome, ForewordError) and outcome.status < 500:
                forget_frames(outcome)
            if not future.set_running_or_notify_cancel():  # only now, since a running one cannot be cancelled
                continue
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
