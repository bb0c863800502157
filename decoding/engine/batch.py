"""Continuous batching: requests share the language model's passes, and join and leave between them."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Generic, TypeVar

from ...cpu.threads import sharing_cores
from ...errors import ForewordError
from ...lm.sequence_group import forward
from ..response import Response
from .compiling import CompileQueue
from .generation import Generation

Tag = TypeVar("Tag")
Body = TypeVar("Body")
Outcome = Response | Exception
ROWS = 64  # past this, a CPU's pass takes as much longer as it has more rows
TABLE_BYTES = 256 << 20  # once the lookahead tables hold this much, the next request waits


@dataclass(eq=False)
class _Entry(Generic[Tag]):
    tag: Tag
    generation: Generation
    compiling: Future[None] | None  # None once it runs
    outcome: Outcome | None = None

    def attempt(self, work: Callable[[], None]) -> None:
        """One generation's failure leaves the others running."""
        if self.outcome is None:
            try:
                work()
                self.outcome = self.generation.response
            except Exception as error:
                self.outcome = error


def _fits(generation: Generation, entries: list[_Entry[Tag]]) -> bool:
    together = [generation, *(entry.generation for entry in entries)]
    cache_share = sum(each.tokens / each.model.lm.cache_tokens for each in together)
    return not entries or (sum(each.rows for each in together) <= ROWS and cache_share <= 1)


class Batch(Generic[Tag]):
    def __init__(self, patience: float | None = None) -> None:
        """A step waits up to `patience` seconds for new requests to compile; with None, it compiles them."""
        self._entries, self._patience = list[_Entry[Tag]](), patience
        self._compiler = CompileQueue(self._has_room_for_tables)

    def __len__(self) -> int:
        return len(self._entries)

    def has_room_for(self, generation: Generation) -> bool:
        return _fits(generation, self._entries)

    def add(self, tag: Tag, generation: Generation) -> None:
        self._entries.append(_Entry(tag, generation, self._compiler.submit(generation)))

    def drop(self, unwanted: Callable[[Tag], bool]) -> list[Tag]:
        dropped = [entry for entry in self._entries if unwanted(entry.tag)]
        for entry in dropped:
            self._entries.remove(entry)
            if entry.compiling:
                entry.compiling.cancel()
        return [entry.tag for entry in dropped]

    def step(self) -> list[tuple[Tag, Outcome]]:
        """Takes each running generation one token on, and returns those that have ended, oldest first."""
        running = self._schedule()
        with sharing_cores():
            self._forward(running)
            for entry in running:
                entry.attempt(entry.generation.step)  # score, then choose
        ended = [(entry.tag, entry.outcome) for entry in self._entries if entry.outcome is not None]
        self._entries = [entry for entry in self._entries if entry.outcome is None]
        return ended

    def _schedule(self) -> list[_Entry[Tag]]:
        """The generations in this step: those that were running, and those that can now begin."""
        idle = all(entry.compiling and not entry.compiling.done() for entry in self._entries)
        self._compiler.wait(self._patience, idle)
        for entry in self._entries:
            if entry.compiling and entry.compiling.done():
                entry.attempt(entry.compiling.result)
                entry.compiling = None
        ready = [entry for entry in self._entries if not entry.compiling and entry.outcome is None]
        running = [entry for entry in ready if entry.generation.searching]
        for entry in ready:  # a second attempt is wider than the one admitted, so it may have to wait
            if not entry.generation.searching and _fits(entry.generation, running):
                entry.attempt(entry.generation.begin)
                running += [entry] if entry.outcome is None else []
        return running

    def _forward(self, entries: list[_Entry[Tag]]) -> None:
        """One pass of the model. If it fails, each is tried alone to find whose fault it was."""
        started = time.perf_counter()
        try:
            forward(entry.generation.sequences for entry in entries)
        except Exception:
            for entry in entries:
                entry.attempt(lambda entry=entry: forward([entry.generation.sequences]))
        for entry in entries:
            entry.generation.timings.add("model_ms", time.perf_counter() - started)

    def _has_room_for_tables(self) -> bool:
        return sum(entry.generation.table_bytes for entry in self._entries) < TABLE_BYTES


def run_all(generations: Iterable[Generation | Exception]) -> Iterator[tuple[int, Outcome]]:
    """Each one's place in `generations` with its outcome, as they end. An exception is its own outcome."""
    batch = Batch[int]()
    for place, generation in enumerate(generations):
        if isinstance(generation, Exception):
            yield place, generation
            continue
        while not batch.has_room_for(generation):
            yield from batch.step()
        batch.add(place, generation)
    while batch:
        yield from batch.step()


def run_in_order(
    generation_of: Callable[[Body], Generation], requests: Iterable[Body]
) -> Iterator[Response | ForewordError]:
    """Each request's response or refusal, as soon as all before it are known."""

    def generations() -> Iterator[Generation | Exception]:
        for request in requests:
            try:
                yield generation_of(request)
            except ForewordError as error:
                yield error

    early, given = dict[int, Response | ForewordError](), 0
    for place, outcome in run_all(generations()):
        if not isinstance(outcome, Response | ForewordError):
            raise outcome
        early[place] = outcome
        while given in early:
            yield early.pop(given)
            given += 1
