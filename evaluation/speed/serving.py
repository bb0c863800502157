"""Measures a real server's throughput and memory."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil

from ...errors import InternalError
from .work import KEYWORDS, Keywords, Report, counted, request, summary

CLIENTS = 16
_EACH = 6  # requests from each client, in a round
_BEAM_EVERY = 20  # requests, in the run that measures memory
_COMMAND = [sys.executable, "-m", "foreword"]
_READY = "ready on "


@dataclass(frozen=True)
class Server:
    address: str
    process: psutil.Process

    def ask(self, body: dict[str, Any]) -> dict[str, Any]:
        return next(self.events(body))

    def events(self, body: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """A stream's events as they arrive, or a plain reply alone. Dropping the iterator hangs up."""
        with closing(HTTPConnection(self.address.removeprefix("http://"))) as connection:
            connection.request("POST", "/generate", json.dumps(body), {"Content-Type": "application/json"})
            for line in filter(bytes.strip, connection.getresponse()):
                if "error" in (event := json.loads(line.removeprefix(b"data: "))):
                    raise InternalError(f"the server refused a request: {event['error']['message']}")
                yield event

    def answers(self, bodies: list[dict[str, Any]], clients: int) -> Iterator[int]:
        """The tokens of each reply. A client sends its next request when its last is answered."""
        with ThreadPoolExecutor(clients) as pool:
            yield from (reply["usage"]["completion_tokens"] for reply in pool.map(self.ask, bodies))


@contextmanager
def serve(flags: list[str]) -> Iterator[Server]:
    command = [*_COMMAND, "serve", "--host", "127.0.0.1", "--port", "0", "--no-training", *flags]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("w") as errors:
        keyless = os.environ | {"FOREWORD_API_KEY": ""}
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=keyless)
        try:
            while "\n" not in (rest := log.read_text(errors="replace").partition(_READY)[2]):
                if process.poll() is not None:
                    raise InternalError(f"the server did not start: {log.read_text(errors='replace')[-300:]}")
                time.sleep(0.1)
            yield Server(rest.split()[0], psutil.Process(process.pid))
        finally:
            process.kill()
            process.wait()


def _sampling(keywords: Keywords) -> Iterator[dict[str, Any]]:
    take = keywords.supply()
    return (request(take(count), seed=seed) for seed, count in enumerate(itertools.cycle(KEYWORDS)))


def throughput(flags: list[str], keywords: Keywords, rounds: int, report: Report) -> dict[str, Any]:
    bodies, rates = _sampling(keywords), {1: list[float](), CLIENTS: list[float]()}
    with serve(flags) as server:
        server.ask(next(bodies))
        for _, clients in counted(itertools.product(range(rounds), rates), report):
            some, started = list(itertools.islice(bodies, clients * _EACH)), time.perf_counter()
            rates[clients].append(sum(server.answers(some, clients)) / (time.perf_counter() - started))
    return {
        "tokens_a_second": {str(clients): summary(its) for clients, its in rates.items()},
        "ratio": summary(many / one for one, many in zip(*rates.values(), strict=True)),
    }


def memory(flags: list[str], keywords: Keywords, requests: int, report: Report) -> dict[str, Any]:
    """Resident megabytes, read at every reply: the most in each tenth of the run, and when it is over."""
    bodies, readings = list(itertools.islice(_sampling(keywords), requests)), list[int]()
    for body in bodies[_BEAM_EVERY - 1 :: _BEAM_EVERY]:
        del body["seed"]
        body |= {"decoding": "beam", "beams": 8}
    with serve(flags) as server:
        ready = server.process.memory_info().rss
        for _ in server.answers(bodies, CLIENTS):
            readings.append(server.process.memory_info().rss)
            report(len(readings), requests)
    tenths = (readings[part * requests // 10 : (part + 1) * requests // 10] for part in range(10))
    return {
        "requests": requests,
        "ready_mb": round(ready / 1e6),
        "tenths_mb": [round(max(tenth) / 1e6) for tenth in tenths if tenth],
        "final_mb": round(readings[-1] / 1e6),
    }
