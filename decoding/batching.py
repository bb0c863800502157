"""Continuous batching: requests share the language model's passes, and join and leave between them."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from .job import Job, Work
from .response import Response
from .runs import Run, read_together

Tag = TypeVar("Tag")
ROWS = 64  # past this, a CPU's pass takes as much longer as it has more rows


@dataclass
class _Running(Generic[Tag]):
    tag: Tag
    job: Job
    work: Work[Response]


@dataclass
class Batch(Generic[Tag]):
    running: list[_Running[Tag]] = field(default_factory=list)

    def has_room_for(self, job: Job) -> bool:
        return not self.running or job.rows + sum(entry.job.rows for entry in self.running) <= ROWS

    def add(self, tag: Tag, job: Job) -> None:
        self.running.append(_Running(tag, job, job.work()))

    def step(self) -> list[tuple[Tag, Response | Exception]]:
        """Takes each job one token on. Returns those that ended; one's failure leaves the others running."""
        ended, going, runs = list[tuple[Tag, Response | Exception]](), [], list[Run]()
        for entry in self.running:
            try:
                runs.append(next(entry.work))
                going.append(entry)
            except StopIteration as done:
                ended.append((entry.tag, done.value))
            except Exception as error:
                ended.append((entry.tag, error))
        self.running, started = going, time.perf_counter()
        read_together(runs)
        for entry in going:
            entry.job.timings.add("model_ms", time.perf_counter() - started)
        return ended


def run_all(jobs: Iterable[Job]) -> Iterator[tuple[int, Response | Exception]]:
    """Each job's place in `jobs` with its outcome, in the order in which they end."""
    batch = Batch[int]()
    for place, job in enumerate(jobs):
        while not batch.has_room_for(job):
            yield from batch.step()
        batch.add(place, job)
    while batch.running:
        yield from batch.step()
