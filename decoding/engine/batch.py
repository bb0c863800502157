"""Continuous batching: requests share the language model's passes, and join and leave between them."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ...cpu.threads import side_by_side
from ...errors import ForewordError
from ...lm.sequence_group import Run, read_together
from ..response import Response
from .generation import CACHED_TOKENS, Job, Work

Tag = TypeVar("Tag")
Outcome = Response | Exception
ROWS = 64  # past this, a CPU's pass takes as much longer as it has more rows
TABLE_BYTES = 256 << 20  # once the lookahead tables hold this much, the next request waits


@dataclass(eq=False)
class _Entry(Generic[Tag]):
    tag: Tag
    job: Job
    work: Work[Response] | None = None  # once it is prepared
    run: Run | None = None  # whose logits it is waiting for


class Batch(Generic[Tag]):
    """One job's failure leaves the others running."""

    def __init__(self) -> None:
        self._entries: list[_Entry[Tag]] = []
        self._ended: dict[_Entry[Tag], Outcome] = {}  # in the step at hand

    def __len__(self) -> int:
        return len(self._entries)

    def has_room_for(self, job: Job) -> bool:
        jobs = [job, *(entry.job for entry in self._entries)]
        rows, tokens = sum(job.rows for job in jobs), sum(job.tokens for job in jobs)
        return not self._entries or (rows <= ROWS and tokens <= CACHED_TOKENS)

    def add(self, tag: Tag, job: Job) -> None:
        self._entries.append(_Entry(tag, job))

    def drop(self, unwanted: Callable[[Tag], bool]) -> list[Tag]:
        dropped = [entry for entry in self._entries if unwanted(entry.tag)]
        self._entries = [entry for entry in self._entries if entry not in dropped]
        return [entry.tag for entry in dropped]

    def step(self) -> list[tuple[Tag, Outcome]]:
        """Prepares the new jobs, takes each one token on, and returns those that have ended, oldest first."""
        side_by_side(self._prepare, [entry for entry in self._entries if not entry.work])
        for entry in self._entries:
            if not entry.run:
                self._resume(entry)
        reading, started = [e for e in self._entries if e.run and e not in self._ended], time.perf_counter()
        self._read(reading)
        seconds = time.perf_counter() - started
        for entry in reading:
            entry.job.timings.add("model_ms", seconds)
            self._resume(entry)
        ended, self._ended = self._ended, {}
        outcomes = [(entry.tag, ended[entry]) for entry in self._entries if entry in ended]
        self._entries = [entry for entry in self._entries if entry not in ended]
        return outcomes

    def _prepare(self, entry: _Entry[Tag]) -> None:
        if sum(other.job.table_bytes for other in self._entries) < TABLE_BYTES:
            try:
                entry.work = entry.job.prepare()
            except Exception as error:
                self._ended[entry] = error

    def _resume(self, entry: _Entry[Tag]) -> None:
        if entry.work and entry not in self._ended:
            try:
                entry.run = next(entry.work)
            except StopIteration as done:
                self._ended[entry] = done.value
            except Exception as error:
                self._ended[entry] = error

    def _read(self, entries: list[_Entry[Tag]]) -> None:
        """If a pass fails, each is tried alone to find whose fault it was."""
        try:
            return read_together(entry.run for entry in entries if entry.run)
        except Exception as error:
            if len(entries) == 1:
                self._ended[entries[0]] = error
                return
        for entry in entries:
            self._read([entry])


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
