"""Compiles requests on threads of their own, so that a large constraint stalls no running text."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from ...cpu.threads import sharing_cores
from .generation import Generation

_QUICK = 0.08  # seconds, within which most constraints compile
_THREADS = 2  # one's Python overlaps the other's kernels; more would only wait for the interpreter


class CompileQueue:
    """First come, first served. Only the batch's thread calls it, and work starts only inside `wait`."""

    def __init__(self, has_room: Callable[[], bool]) -> None:
        self._has_room, self._waiting = has_room, deque[tuple[Generation, Future[None]]]()
        self._started: dict[Future[None], float] = {}

    def submit(self, generation: Generation) -> Future[None]:
        self._waiting.append((generation, future := Future[None]()))
        return future

    def wait(self, patience: float | None, idle: bool) -> None:
        """Starts what it may, and waits up to `patience` seconds for it. With None, it does the work itself.

        Most constraints compile in milliseconds, and sooner with the cores to themselves. One that has
        outlasted `_QUICK` is waited for again only if the batch is `idle`.
        """
        if patience is None:  # a second thread's OpenMP workers would make the caller's sleep, and both slow
            for work in self._admitted():
                _compile(*work)
            return
        deadline = time.monotonic() + patience
        while True:
            self._start_more()
            quick_until = {future: deadline if idle else at + _QUICK for future, at in self._started.items()}
            timeout = min(deadline, max(quick_until.values(), default=0)) - time.monotonic()
            if timeout <= 0 or not wait(quick_until, timeout, FIRST_COMPLETED).done:
                return
            idle = False

    def _admitted(self) -> Iterator[tuple[Generation, Future[None]]]:
        while self._waiting and len(self._started) < _THREADS and self._has_room():
            if (work := self._waiting.popleft())[1].set_running_or_notify_cancel():
                yield work

    def _start_more(self) -> None:
        self._started = {future: at for future, at in self._started.items() if not future.done()}
        for generation, future in self._admitted():
            try:  # a thread that ends takes its OpenMP workers with it. Idle ones would slow the batch's.
                threading.Thread(target=_compile, args=(generation, future), daemon=True).start()
                self._started[future] = time.monotonic()
            except RuntimeError as error:  # the process can have no more threads
                future.set_exception(error)


def _compile(generation: Generation, future: Future[None]) -> None:
    try:
        with sharing_cores():
            generation.compile()
    except Exception as error:
        future.set_exception(error)
    else:
        future.set_result(None)
