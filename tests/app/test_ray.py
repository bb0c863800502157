"""Two replicas on a local Ray."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
import servers
from foreword.errors import InvalidRequest
from servers import KEY, events, metric, refusal, wait_for

DRIVER = """
import sys, ray
from ray import serve
from foreword.app.ray_serve import build

folder, model, port = sys.argv[1:]
ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20, _temp_dir=folder,
         _node_ip_address="127.0.0.1")
serve.start(http_options={"host": "127.0.0.1", "port": int(port)})
serve.run(build({"model": model, "replicas": 2}), route_prefix="/text")
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture
def cluster(tiny_folder, tmp_path):
    folder, port = tempfile.mkdtemp(prefix="ray"), servers.free_port()  # short, for the sockets in it
    environment = os.environ | {"FOREWORD_API_KEY": KEY, "RAY_USAGE_STATS_ENABLED": "0"}
    environment["RAY_memory_monitor_refresh_ms"] = "0"  # it judges by the whole machine
    with (log := tmp_path / "log").open("w") as output:
        command = [sys.executable, "-c", DRIVER, folder, tiny_folder, str(port)]
        driver = psutil.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=output)
    try:
        wait_for(lambda: "ready" in log.read_text().splitlines() or driver.poll() is not None)
        assert driver.poll() is None, log.read_text()
        with servers.client_of(f"http://127.0.0.1:{port}/text/", KEY) as client:
            yield client
    finally:
        for process in [*driver.children(recursive=True), driver] if driver.poll() is None else []:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        driver.wait()
        shutil.rmtree(folder, ignore_errors=True)


def test_two_replicas_serve_the_same_app(cluster):
    def text(seed):
        request = {"constraints": {"include": ["boat"]}, "seed": seed % 2, "max_tokens": 8}
        return cluster.post("generate", json=request).json()["choices"][0]["text"]

    with ThreadPoolExecutor(8) as pool:
        texts = list(pool.map(text, range(40)))
    assert texts == texts[:2] * 20 and all("boat" in text.lower() for text in texts)
    # A replica counts its own requests, and a scrape reaches either.
    starts = {}
    for _ in range(60):
        lines = dict(line.rsplit(" ", 1) for line in cluster.get("metrics").text.splitlines())
        starts[lines['foreword_requests_created{route="/generate",status="200"}']] = float(
            lines['foreword_requests_total{route="/generate",status="200"}']
        )
    assert len(starts) == 2 and sum(starts.values()) == 40

    with cluster.stream("POST", "generate", json={"stream": True, "min_tokens": 8, "seed": 0}) as reply:
        *pieces, whole, done = events(reply)
    assert "".join(piece["text"] for piece in pieces) == whole["choices"][0]["text"] and done == "[DONE]"
    long = {"stream": True, "n": 256, "min_tokens": 90, "max_tokens": 90}
    with cluster.stream("POST", "generate", json=long) as reply:
        next(events(reply))
    wait_for(lambda: metric(cluster, 'requests_total{route="/generate",status="499"}'), 60)

    with servers.client_of(cluster.base_url) as stranger:
        assert refusal(stranger.post("generate", json={})) == (401, "unauthorized")
        assert len(stranger.get("health").headers.get_list("X-Request-Id")) == 1
        assert [stranger.get(path).status_code for path in ("health", "", "playground/main.js")] == [200] * 3


def test_it_needs_a_key_or_the_opt_out(monkeypatch):
    from foreword.app.ray_serve import build

    monkeypatch.delenv("FOREWORD_API_KEY", raising=False)
    with pytest.raises(InvalidRequest, match="FOREWORD_API_KEY"):
        build({})
    with pytest.raises(InvalidRequest, match="did you mean 'replicas'"):
        build({"replica": 2})
    assert build({"allow_no_key": "true", "replicas": "2"})  # `serve run` passes strings
