"""Loads a new server on loopback with good, impatient and bad clients, and judges how it held up.

    python scripts/load.py [--clients 64] [--minutes 5]

A tenth of the clients hang up, and a tenth send bad or huge bodies. Texts are checked here, by none of
Foreword's code. It exits 1 on a 5xx, a wrong reply, a slow `/health` or growing memory.
"""

import argparse
import json
import multiprocessing
import random
import re
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any

import psutil
from foreword.evaluation.speed.serving import serve
from lemminflect.core.Inflections import Inflections

ROUTES = ("/generate", "/v1/completions", "/v1/chat/completions")
PROMPTS = ("", "The weather is", "Last night we", "She opened the door and", "In 1998, the company")
HEALTH_MS, GROWTH = 200, 1.05  # the second half's median memory ÷ the first's
BAD = [
    (b'{"prompt": "cut sho', 400),
    (b"\xff\xfe\xfd", 400),
    (b"[" * 500_000, 400),
    (b'{"max_token": 3}', 400),
    (b'{"model": "../gpt2"}', 404),
    (b'{"constraints": {"include": ["owl"], "exclude": ["owl"]}}', 400),
    (b'{"constraints": {"regex": "[ab]*a[ab]{22}"}}', 400),
    (json.dumps({"prompt": "word " * 400_000}).encode(), 400),
    (json.dumps({"constraints": {"exclude": [f"w{n}" for n in range(150_000)]}}).encode(), 400),
    (json.dumps({"stop": [[]] * 500_000}).encode(), 400),
    (json.dumps({"stop": [[]] * 90_000}).encode(), 400),
    (b" " * 20_000_000, 413),
]


def request(rng: random.Random, words: list[str], route: str) -> dict[str, Any]:
    *keywords, ban = rng.sample(words, rng.randint(2, 5))
    rule: dict[str, Any] = {"include": keywords, "exclude": [ban, "the"], "case": "exact"}
    rule |= rng.choice([{}, {}, {"ends_with": " at last."}, {"words": {"max": 15}}])
    prompt = rng.choice(PROMPTS)
    asked = {"messages": [{"role": "user", "content": prompt}]} if "chat" in route else {"prompt": prompt}
    mode = {"beams": 4} if rng.random() < 0.05 else {"seed": rng.randrange(10**9)}
    return {**asked, **mode, "constraints": rule, "stream": rng.random() < 0.5}


def meets(text: str, rule: dict[str, Any]) -> bool:
    def has(word: str) -> bool:
        return bool(re.search(rf"(?<![^\W_]){word}(?![^\W_])", text))

    count = sum(any(map(str.isalnum, run)) for run in text.split())
    shaped = text.endswith(rule.get("ends_with", "")) and count <= rule.get("words", {}).get("max", count)
    return shaped and all(map(has, rule["include"])) and not any(map(has, rule["exclude"]))


def text_of(data: bytes, streamed: bool) -> str:
    if not streamed:
        choice = json.loads(data)["choices"][0]
        return choice.get("message", {}).get("content", choice.get("text"))
    *events, done = (line.removeprefix("data: ") for line in data.decode().split("\n\n") if line)
    *pieces, last = map(json.loads, events)
    if done != "[DONE]":
        raise ValueError(done)
    if "timings" in last:
        whole = last["choices"][0]["text"]
        if pieces and "".join(piece["text"] for piece in pieces) != whole:
            raise ValueError("the pieces are not the text")
        return whole
    choices = (piece["choices"][0] for piece in pieces)
    return "".join(choice.get("delta", {}).get("content", choice.get("text")) for choice in choices)


def exchange(connection: HTTPConnection, role: str, rng: random.Random, words: list[str]) -> str:
    """One request's outcome. Those that start with FAULT fail the run."""
    if role == "bad":
        time.sleep(rng.uniform(0, 0.5))
        data, wanted = rng.choice(BAD)
        connection.request("POST", "/generate", data)
        (reply := connection.getresponse()).read()
        return (
            f"refused with {wanted}" if reply.status == wanted else f"FAULT: {reply.status} for {data[:30]}"
        )
    route = rng.choice(ROUTES)
    body = request(rng, words, route)
    if role == "impatient":
        body |= {"min_tokens": 100, "max_tokens": 100}
    connection.request("POST", route, json.dumps(body))
    if role == "impatient":
        time.sleep(rng.uniform(0, 12))  # in the queue, or in mid-text
        connection.close()
        return "hung up"
    data = (reply := connection.getresponse()).read()
    if reply.status != 200:
        return f"FAULT: {reply.status} {data[:200]}"
    text = text_of(data, body["stream"])
    return "answered" if meets(text, body["constraints"]) else f"FAULT: {text!r} for {body}"


def client(address: str, number: int, words: list[str], until: float) -> Counter[str]:
    role, rng, outcomes = (
        {0: "impatient", 1: "bad"}.get(number % 10, "good"),
        random.Random(number),
        Counter(),
    )
    with closing(HTTPConnection(address, timeout=120)) as connection:
        while time.time() < until:
            try:
                outcomes[exchange(connection, role, rng, words)] += 1
            except Exception as error:
                outcomes[f"FAULT: {role} client: {error!r}"] += 1
                connection.close()
    return outcomes


def probe(address: str, pid: int, until: float) -> tuple[list[float], list[int]]:
    """Ten times a second: `/health`'s milliseconds on a new connection, and the server's resident bytes."""
    delays, sizes, server = [], [], psutil.Process(pid)
    while time.time() < until:
        started = time.perf_counter()
        delay = float("inf")
        with suppress(OSError), closing(HTTPConnection(address, timeout=10)) as connection:
            connection.request("GET", "/health")
            reply = connection.getresponse()
            if reply.read() and reply.status == 200:
                delay = 1000 * (time.perf_counter() - started)
        delays.append(delay)
        sizes.append(server.memory_info().rss)
        time.sleep(0.1)
    return delays, sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--minutes", type=float, default=5)
    flags = parser.parse_args()
    words = [word for word in Inflections()._getInflDict() if re.fullmatch("[a-z]{4,7}", word)]
    # The probe has a process of its own, or it would time these clients' threads.
    with serve([]) as server, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as prober:
        address, until = server.address.removeprefix("http://"), time.time() + 60 * flags.minutes
        probed = prober.submit(probe, address, server.process.pid, until)
        with ThreadPoolExecutor(flags.clients) as pool:
            outcomes = sum(
                pool.map(lambda n: client(address, n, words, until), range(flags.clients)), Counter()
            )
        delays, sizes = probed.result()
    tenths = [sizes[n * len(sizes) // 10 : (n + 1) * len(sizes) // 10] for n in range(10)]
    growth = statistics.median(sizes[len(sizes) // 2 :]) / statistics.median(sizes[: len(sizes) // 2])
    memory = {"median_by_tenth": [round(statistics.median(tenth) / 1e6) for tenth in tenths]}
    memory |= {"peak_by_tenth": [round(max(tenth) / 1e6) for tenth in tenths], "growth": round(growth, 3)}
    health = {
        "median": statistics.median(delays),
        "p99": statistics.quantiles(delays, n=100)[98],
        "max": max(delays),
    }
    health = {name: round(value, 1) for name, value in health.items()} | {"probes": len(delays)}
    print(json.dumps({"outcomes": outcomes, "health_ms": health, "memory_mb": memory}))
    faults = any(outcome.startswith("FAULT") for outcome in outcomes)
    sys.exit(faults or max(delays) > HEALTH_MS or growth > GROWTH)


if __name__ == "__main__":
    main()
