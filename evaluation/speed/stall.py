"""How long a server's running streams wait for a token while it compiles another request's constraint."""

import itertools
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ...constraints import limits
from .serving import Server, serve
from .work import Keywords, Report, banning, counted, request, summary

_STREAMS, _STREAM_STEPS, _LARGE_STEPS = 3, 1_000, 320
Rows = list[dict[str, Any]]


def measure(flags: list[str], keywords: Keywords, context: int | None, rounds: int, report: Report) -> Rows:
    """Bans cost time in Python, and keywords in the kernels. No constraint is sent twice."""
    take, rows, steps = keywords.supply(), {}, min(_STREAM_STEPS, context - 8 if context else _STREAM_STEPS)
    bodies = {
        "bans": lambda seed: banning(keywords, take(3), limits.BANS, seed),
        "keywords": lambda seed: request(take(8), min(_LARGE_STEPS, steps), seed=seed),
    }
    with serve(flags) as server:
        for kind, body in counted(bodies.items(), report):
            server.ask(body(rounds))  # large constraints have kernels of their own
            times, waits, ends = zip(*(beside(server, body(n), steps) for n in range(rounds)), strict=True)
            rows[kind] = {"compile_s": summary(times), "wait_s": summary(waits), "outlasted": all(ends)}
    return [{"heavy_in": kind, **row} for kind, row in rows.items()]


def beside(server: Server, body: dict[str, Any], steps: int) -> tuple[float, float, bool]:
    """Seconds for compile and tables, the longest wait, and whether every stream outlasted the request."""
    # In ASCII, no token's text is held back, so each token is an event.
    asked = {"constraints": {"regex": "[ -~]*"}, "min_tokens": steps, "max_tokens": steps, "stream": True}
    streams = [server.events(asked | {"decoding": "sample", "seed": seed}) for seed in range(_STREAMS)]
    for stream in streams:
        next(stream)

    def watch(stream: Iterator[dict[str, Any]]) -> tuple[float, bool]:
        longest, last = 0.0, sent
        for _ in itertools.takewhile(lambda event: "text" in event, stream):
            outlasted, now = reply.done(), time.perf_counter()
            longest, last = max(longest, now - last), now
            if outlasted:
                return longest, True
        return longest, False

    with ThreadPoolExecutor(1 + _STREAMS) as pool:
        sent, reply = time.perf_counter(), pool.submit(server.ask, body)
        waits, lasted = zip(*pool.map(watch, streams), strict=True)
    timings = reply.result()["timings"]
    return (timings["compile_ms"] + timings["tables_ms"]) / 1e3, max(waits), all(lasted)
