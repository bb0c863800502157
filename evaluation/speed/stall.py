"""How long a server's running streams wait for a token while it compiles another request's constraint."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

from ...constraints import limits
from .serving import Server, serve
from .work import Keywords, Report, banning, counted, request, summary

_STREAMS, _STREAM_STEPS, _LARGE_STEPS = 3, 1_000, 128
_LEAD = 8  # tokens that each stream has before the large request is sent


def measure(
    flags: list[str], keywords: Keywords, context: int | None, rounds: int, report: Report
) -> list[dict[str, Any]]:
    """Bans cost time in Python, and keywords in the kernels. No constraint is sent twice."""
    take, steps = keywords.supply(), min(_STREAM_STEPS, context - 8 if context else _STREAM_STEPS)
    bodies = {
        "bans": lambda seed: banning(keywords, take(3), limits.BANS, seed),
        "keywords": lambda seed: request(take(8), min(_LARGE_STEPS, steps), seed=seed),
    }
    runs = {kind: list[tuple[float, float, bool]]() for kind in bodies}
    with serve(flags) as server:
        for body in bodies.values():  # large constraints have kernels of their own
            server.ask(body(rounds))
        for seed, kind in counted(itertools.product(range(rounds), bodies), report):
            runs[kind].append(beside_streams(server, bodies[kind](seed), steps))
    return [
        {"heavy_in": kind, "compile_s": summary(compiles), "wait_s": summary(waits), "outlasted": all(lasted)}
        for kind, (compiles, waits, lasted) in ((kind, zip(*its, strict=True)) for kind, its in runs.items())
    ]


def beside_streams(server: Server, body: dict[str, Any], steps: int) -> tuple[float, float, bool]:
    """Seconds for compile and tables, the longest wait, and whether every stream outlasted the request."""
    answered, started = Event(), [Event() for _ in range(_STREAMS)]

    def token_times(seed: int) -> list[float]:
        # In ASCII, no token's text is held back, so each one is an event.
        stream = {"constraints": {"regex": "[ -~]*"}, "min_tokens": steps, "max_tokens": steps, "seed": seed}
        times = []
        try:
            for _ in server.stream(stream):
                last = answered.is_set()
                times.append(time.perf_counter())
                if len(times) == _LEAD:
                    started[seed].set()
                if last:
                    break
        finally:
            started[seed].set()
        return times

    with ThreadPoolExecutor(_STREAMS) as pool:
        streams = pool.map(token_times, range(_STREAMS))
        try:
            for event in started:
                event.wait()
            sent, timings, ended = time.perf_counter(), server.ask(body)["timings"], time.perf_counter()
        finally:
            answered.set()
    return (timings["compile_ms"] + timings["tables_ms"]) / 1e3, *longest_wait(list(streams), sent, ended)


def longest_wait(streams: list[list[float]], sent: float, ended: float) -> tuple[float, bool]:
    """Of the waits that overlap the request, and whether each stream has a token on either side of it."""
    waits = (b - a for times in streams for a, b in itertools.pairwise(times) if b > sent and a < ended)
    return max(waits, default=0.0), all(times[0] <= sent and ended <= times[-1] for times in streams)
