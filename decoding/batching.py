"""Continuous batching: requests share the language model's passes, and join and leave between them."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ..errors import ForewordError
from .job import CACHED_TOKENS, Job, Work
from .response import Response
from .runs import Run, read_together

Tag = TypeVar("Tag")
Outcome = Response | Exception
ROWS = 64  # past this, a CPU's pass takes as much longer as it has more rows
TABLE_BYTES = 256 << 20  # once the lookahead tables hold this much, the next request waits


@dataclass(eq=False)
class _Running(Generic[Tag]):
    tag: Tag
    job: Job
    work: Work[Response]
    run: Run | None = None  # whose logits it is waiting for


@dataclass
class Batch(Generic[Tag]):
    """One job's failure leaves the others running."""

    running: list[_Running[Tag]] = field(default_factory=list)
    _ended: list[tuple[Tag, Outcome]] = field(default_factory=list)

    def __bool__(self) -> bool:
        """Whether `step` has anything left to give."""
        return bool(self.running or self._ended)

    def has_room_for(self, job: Job) -> bool:
        jobs = [job, *(entry.job for entry in self.running)]
        return not self.running or (
            sum(job.rows for job in jobs) <= ROWS
            and sum(job.tokens for job in jobs) <= CACHED_TOKENS
            and sum(job.table_bytes for job in jobs) < TABLE_BYTES
        )

    def add(self, tag: Tag, job: Job) -> None:
        """Compiles the job and fills its tables."""
        self._resume(_Running(tag, job, job.work()))

    def step(self) -> list[tuple[Tag, Outcome]]:
        """Takes each job one token on, and returns those that have ended."""
        entries, self.running, started = self.running, [], time.perf_counter()
        entries = self._read(entries)
        seconds = time.perf_counter() - started
        for entry in entries:
            entry.job.timings.add("model_ms", seconds)
            self._resume(entry)
        ended, self._ended = self._ended, []
        return ended

    def _resume(self, entry: _Running[Tag]) -> None:
        try:
            entry.run = next(entry.work)
            self.running.append(entry)
        except StopIteration as done:
            self._ended.append((entry.tag, done.value))
        except Exception as error:
            self._ended.append((entry.tag, error))

    def _read(self, entries: list[_Running[Tag]]) -> list[_Running[Tag]]:
        """Those that got their logits. If a pass fails, each is tried alone to find whose fault it was."""
        try:
            read_together(entry.run for entry in entries if entry.run)
            return entries
        except Exception as error:
            if len(entries) == 1:
                self._ended.append((entries[0].tag, error))
                return []
        return [entry for entry in entries if self._read([entry])]


def run_all(jobs: Iterable[Job | Exception]) -> Iterator[tuple[int, Outcome]]:
    """Each job's place in `jobs` with its outcome, as they end. An exception is its own outcome."""
    batch = Batch[int]()
    for place, job in enumerate(jobs):
        if isinstance(job, Exception):
            yield place, job
            continue
        while not batch.has_room_for(job):
            yield from batch.step()
        batch.add(place, job)
    while batch:
        yield from batch.step()


def run_in_order(
    job_for: Callable[[Any], Job], requests: Iterable[Any]
) -> Iterator[Response | ForewordError]:
    """Each request's response or refusal, as soon as all before it are known."""

    def jobs() -> Iterator[Job | Exception]:
        for request in requests:
            try:
                yield job_for(request)
            except ForewordError as error:
                yield error

    early, given = dict[int, Response | ForewordError](), 0
    for place, outcome in run_all(jobs()):
        if not isinstance(outcome, Response | ForewordError):
            raise outcome
        early[place] = outcome
        while given in early:
            yield early.pop(given)
            given += 1
