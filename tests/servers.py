"""Real servers on loopback: the command in its own process, or the app on a thread around a tiny model."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import uvicorn
from foreword.app.service.engine import Engine
from foreword.app.service.policy import Policy
from foreword.app.service.routes import create_app
from foreword.decoding.engine.scheduler import Scheduler

KEY = "sesame-0123456789"


def wait_for(condition, seconds=300):
    until = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < until, "waited in vain"
        time.sleep(0.02)
    return found


def program(*names):
    """CI installs every program that a test needs, so there a missing one is a failure."""
    found = next(filter(None, map(shutil.which, names)), None)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on PATH")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def client_of(address, key=None):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    return httpx.Client(base_url=address, headers=headers, timeout=300, trust_env=False)


@contextmanager
def started(command, environment, **options):
    """A client, once the server listens. It also has `process`, `log()` and `wait_until_ready()`."""
    with tempfile.TemporaryDirectory() as folder, (path := Path(folder, "log")).open("w") as log:
        process = subprocess.Popen(command, env=environment, stderr=log, **options)

        def announced(news):
            assert process.poll() is None, path.read_text()
            return re.search(rf"{news} on (http://[\d.:]+)\W", path.read_text())

        try:
            with client_of(
                wait_for(lambda: announced("listening"))[1], environment.get("FOREWORD_API_KEY")
            ) as client:
                client.process, client.log = process, path.read_text
                client.wait_until_ready = lambda: wait_for(lambda: announced("ready"), 600)
                yield client
        finally:
            process.kill()
            process.wait()


def command(*flags, **variables):
    return started([sys.executable, "-m", "foreword", "serve", "--port", "0", *flags], os.environ | variables)


@contextmanager
def app_around(generator, key=None, loopback=True, **policy):
    engine = Engine(generator.name)
    engine._default, engine.scheduler = generator._model, Scheduler()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOREWORD_API_KEY", key or "")
        app = create_app(engine, Policy.read(policy), loopback)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(app, loop="asyncio", http="h11", lifespan="off", log_config=None))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        with client_of(f"http://127.0.0.1:{listener.getsockname()[1]}", key) as client:
            client.scheduler = engine.scheduler
            yield client
    finally:
        server.should_exit = server.force_exit = True
        thread.join()


def job_when(client, id, condition=lambda job: job["finished"]):
    """Polls until the job meets `condition`. One that ends without meeting it is a failure."""

    def met():
        job = client.get(f"/training/jobs/{id}").json()
        assert condition(job) or not job["finished"], job
        return job if condition(job) else time.sleep(0.1)

    return wait_for(met, 600)


def upload(client, content, name="data.txt", **form):
    return client.post("/training/datasets", files={"file": (name, content)}, data=form)


def events(reply):
    data = (line.removeprefix("data: ") for line in reply.iter_lines() if line)
    return (item if item == "[DONE]" else json.loads(item) for item in data)


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def metric(client, name):
    found = re.search(rf"^foreword_{re.escape(name)} (\S+)$", client.get("/metrics").text, re.MULTILINE)
    return found and float(found[1])
