"""Good, impatient and bad clients at once. Texts are checked here, by none of Foreword's code.

The suite runs it for a few seconds. `make load` runs it long enough to judge `/health` and memory too.
"""

import gzip
import json
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
from lemminflect.config import inflection_lu_fn
from servers import KEY, metric, wait_for

SECONDS, CLIENTS = float(os.environ.get("LOAD_SECONDS", 3)), int(os.environ.get("LOAD_CLIENTS", 6))
HEADERS = {"Authorization": f"Bearer {KEY}"}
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


def request(rng, words, route):
    *keywords, ban = rng.sample(words, rng.randint(2, 5))
    rule = {"include": keywords, "exclude": [ban, "the"], "case": "exact"}
    rule |= rng.choice([{}, {}, {"ends_with": " at last."}, {"words": {"max": 15}}])
    prompt = rng.choice(PROMPTS)
    asked = {"messages": [{"role": "user", "content": prompt}]} if "chat" in route else {"prompt": prompt}
    mode = {"beams": 4} if rng.random() < 0.05 else {"seed": rng.randrange(10**9)}
    return {**asked, **mode, "constraints": rule, "stream": rng.random() < 0.5}


def meets(text, rule):
    def has(word):
        return bool(re.search(rf"(?<![^\W_]){word}(?![^\W_])", text))

    count = sum(any(map(str.isalnum, run)) for run in text.split())
    shaped = text.endswith(rule.get("ends_with", "")) and count <= rule.get("words", {}).get("max", count)
    return shaped and all(map(has, rule["include"])) and not any(map(has, rule["exclude"]))


def text_of(data, streamed):
    if not streamed:
        choice = json.loads(data)["choices"][0]
        return choice.get("message", {}).get("content", choice.get("text"))
    *events, done = (line.removeprefix("data: ") for line in data.decode().split("\n\n") if line)
    *pieces, last = map(json.loads, events)
    assert done == "[DONE]"
    if "timings" in last:
        whole = last["choices"][0]["text"]
        assert not pieces or "".join(piece["text"] for piece in pieces) == whole
        return whole
    choices = (piece["choices"][0] for piece in pieces)
    return "".join(choice.get("delta", {}).get("content", choice.get("text")) for choice in choices)


def good(connection, rng, words):
    body = request(rng, words, route := rng.choice(ROUTES))
    connection.request("POST", route, json.dumps(body), HEADERS)
    data = (reply := connection.getresponse()).read()
    assert reply.status == 200, data[:200]
    assert meets(text := text_of(data, body["stream"]), body["constraints"]), (text, body)
    yield "answered"


def impatient(connection, rng, words):
    body = request(rng, words, route := rng.choice(ROUTES)) | {"min_tokens": 100, "max_tokens": 100}
    connection.request("POST", route, json.dumps(body), HEADERS)
    time.sleep(rng.uniform(0, min(12, SECONDS / 4)))  # in the queue, or in mid-text
    connection.close()
    yield "hung up"


def bad(connection, rng, words):
    for data, wanted in rng.sample(BAD, len(BAD)):
        time.sleep(rng.uniform(0, min(0.5, SECONDS / 100)))
        connection.request("POST", "/generate", data, HEADERS)
        (reply := connection.getresponse()).read()
        assert reply.status == wanted, data[:30]
        yield "refused"


def client(address, number, words, until):
    role, rng, outcomes = {0: impatient, 1: bad}.get(number % 10, good), random.Random(number), Counter()
    with closing(HTTPConnection(address, timeout=300)) as connection:
        while not outcomes or time.monotonic() < until:
            outcomes.update(role(connection, rng, words))
    return outcomes


def test_the_server_holds_up(server, tmp_path):
    with gzip.open(inflection_lu_fn, "rt") as lemmas:
        words = sorted(set(re.findall("^([a-z]{4,7}),", lemmas.read(), re.MULTILINE)))
    address, until = server.base_url.netloc.decode(), time.monotonic() + SECONDS
    # The probe has a process of its own, or it would time these clients' threads.
    probe = [sys.executable, Path(__file__).with_name("health_probe.py"), address, str(server.process.pid)]
    with (
        (tmp_path / "probes").open("w") as probes,
        subprocess.Popen(probe, stdin=subprocess.PIPE, stdout=probes),
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        outcomes = sum(pool.map(lambda n: client(address, n, words, until), range(CLIENTS)), Counter())
    delays, sizes = np.loadtxt(tmp_path / "probes", unpack=True)
    first, second = map(np.median, np.array_split(sizes, 2))
    print(f"\n{dict(outcomes)}; {len(delays)} probes")
    print("/health's median, 99th percentile and slowest, ms:", np.percentile(delays, [50, 99, 100]).round(1))
    print("Median memory by tenth, MB:", [round(np.median(its) / 1e6) for its in np.array_split(sizes, 10)])
    print(f"Second half ÷ first: {second / first:.3f}; peak: {sizes.max() / 1e6:.0f} MB")

    assert set(outcomes) == {"answered", "hung up", "refused"} and np.isfinite(delays).all()
    wait_for(lambda: metric(server, "requests_in_flight") == metric(server, "requests_running") == 0)
    if "LOAD_SECONDS" in os.environ:  # these want a quiet machine, and time for the caches to fill
        assert delays.max() <= HEALTH_MS and second / first <= GROWTH
