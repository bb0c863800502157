"""Queue, deadlines, hang-ups, logs, metrics and shutdown."""

import json
import logging
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import servers
import tiny
from foreword.constraints import Report, Violation
from foreword.decoding.engine import choices
from prometheus_client.parser import text_string_to_metric_families
from servers import app_around, events, metric, refusal, wait_for

LONG = {"min_tokens": 12, "max_tokens": 12, "seed": 0}
STREAM = LONG | {"stream": True}


def test_a_hang_up_frees_its_place_within_a_step(gate):
    with app_around(gate.generator, max_requests=1) as server:
        with server.stream("POST", "/generate", json=STREAM) as reply:
            stream = events(reply)  # dropping this would hang up at once
            assert next(stream)["text"] and gate.reached.wait(60)
        wait_for(lambda: metric(server, 'requests_total{route="/generate",status="499"}'))
        gate.open.set()
        assert server.post("/generate", json={"max_tokens": 1}).status_code == 200
        assert max(gate.lengths) == 3 and server.scheduler.running == 0


def test_a_full_queue_refuses_while_health_answers(gate):
    with app_around(gate.generator, max_requests=3) as server, ThreadPoolExecutor(3) as pool:
        replies = [pool.submit(server.post, "/generate", json=LONG)]
        assert gate.reached.wait(60)
        replies.append(pool.submit(server.post, "/generate", json=LONG))
        connection = socket.create_connection(("127.0.0.1", server.base_url.port))
        connection.sendall(b"POST /generate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}")
        wait_for(lambda: metric(server, "requests_waiting") == 2)
        refused = server.post("/generate", json=LONG)
        assert refusal(refused) == (429, "overloaded") and int(refused.headers["Retry-After"]) > 0
        assert server.get("/health").status_code == 200 and metric(server, "requests_running") == 1
        connection.close()  # it leaves the queue, though the batch stands still
        wait_for(lambda: (metric(server, "requests_waiting"), metric(server, "requests_in_flight")) == (1, 2))
        gate.open.set()
        assert [reply.result().status_code for reply in replies] == [200, 200]


def test_a_deadline_ends_a_stream_a_wait_and_a_slow_body(gate):
    with app_around(gate.generator, timeout=1) as server:
        with server.stream("POST", "/generate", json=STREAM) as reply:
            *pieces, last = events(reply)
        assert len(pieces) == 3 and last["error"]["code"] == "timeout"
        assert refusal(server.post("/generate", json=LONG)) == (504, "timeout")
        with socket.create_connection(("127.0.0.1", server.base_url.port)) as connection:
            connection.sendall(b"POST /check HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{")
            assert connection.recv(99).startswith(b"HTTP/1.1 504")
        gate.open.set()
        assert server.post("/generate", json={"max_tokens": 1}).status_code == 200 and max(gate.lengths) == 3


def test_the_body_limit_holds_with_a_length_or_without():
    with app_around(tiny.generator(), max_body_bytes=100) as server:
        assert server.post("/generate", content=b"{}".ljust(100)).status_code == 200
        for body in (b"{}".ljust(101), iter([b" " * 60] * 2)):
            assert refusal(server.post("/generate", content=body)) == (413, "too_large")


def test_a_failure_is_logged_without_its_text_and_harms_no_other(gate, caplog):
    sound = gate.generator._model.lm.logits_of

    def logits_of(tokens):
        if len(tokens) > 20:
            raise RuntimeError("the secret prompt")
        return sound(tokens)

    caplog.set_level(logging.INFO, "foreword.requests")
    with app_around(tiny.generator(logits_of=logits_of)) as server, ThreadPoolExecutor() as pool:
        healthy = pool.submit(server.post, "/generate", json=LONG)
        assert gate.reached.wait(60)
        broken = pool.submit(server.post, "/generate", json=LONG | {"prompt": "a" * 18})
        wait_for(lambda: server.scheduler.waiting)
        gate.open.set()
        assert refusal(broken.result()) == (500, "internal")
        assert (
            healthy.result().json()["choices"][0]["text"] == gate.generator.generate(**LONG).choices[0].text
        )
    [line] = [json.loads(record.message) for record in caplog.records if record.levelname == "ERROR"]
    assert line["request_id"] in broken.result().text and line["exception"] == "RuntimeError"
    assert "logits_of" in line["traceback"][-1] and "secret" not in caplog.text + broken.result().text


def test_a_text_that_fails_the_last_check_is_never_done(monkeypatch):
    monkeypatch.setattr(
        choices, "check", lambda *_: Report(False, [], [Violation("include[0]", "is missing")])
    )
    with app_around(tiny.generator()) as server:
        assert refusal(server.post("/generate", json=LONG)) == (500, "internal")
        with server.stream("POST", "/generate", json=STREAM) as reply:
            assert list(events(reply))[-1]["error"]["code"] == "internal"


def test_metrics_count_requests_and_tokens():
    with app_around(tiny.generator()) as server:
        server.post("/generate", json=LONG | {"prompt": "a b a"})
        server.post("/generate", json={"model": "absent"})
        server.get("/a/path/of/the/clients")
        text = server.get("/metrics").text
        assert "absent" not in text and "clients" not in text and list(text_string_to_metric_families(text))
        for name, value in {
            'requests_total{route="/generate",status="200"}': 1,
            'requests_total{route="/generate",status="404"}': 1,
            'requests_total{route="other",status="404"}': 1,
            'request_seconds_count{route="/generate"}': 1,
            'tokens_total{kind="prompt",model="tiny"}': 2,
            'tokens_total{kind="completion",model="tiny"}': 12,
        }.items():
            assert metric(server, name) == value, name


def test_the_log_has_the_id_and_nothing_that_the_client_wrote(server):
    request = {"prompt": "zebra", "constraints": {"include": ["zebra"]}, "max_tokens": 3}
    assert (
        server.post("/generate?zebra", json=request, headers={"X-Request-Id": "mine-1"}).headers[
            "X-Request-Id"
        ]
        == "mine-1"
    )
    server.post("/generate", json={"zebra": 1})
    made = server.get("/zebra", headers={"X-Request-Id": 'a "zebra"'}).headers["X-Request-Id"]
    wait_for(lambda: made in server.log())
    [line] = [json.loads(line) for line in server.log().splitlines() if "mine-1" in line]
    assert (line["route"], line["status"], line["model"]) == ("/generate", 200, "gpt2")
    assert "zebra" not in server.log().lower() and servers.KEY not in server.log()


def test_sigterm_finishes_the_requests_in_flight(tiny_folder):
    request = {"n": 64, "min_tokens": 90, "max_tokens": 90, "seed": 0}  # each fills the batch
    with servers.command("--model", tiny_folder) as server, ThreadPoolExecutor() as pool:
        server.wait_until_ready()
        with server.stream("POST", "/generate", json=request | {"stream": True}) as reply:
            waiting = pool.submit(server.post, "/generate", json=request)
            wait_for(lambda: metric(server, "requests_in_flight") == 2)
            server.process.send_signal(signal.SIGTERM)
            assert list(events(reply))[-1] == "[DONE]"
        assert len(waiting.result().json()["choices"]) == 64 and server.process.wait(60) == 0
        with pytest.raises(httpx.TransportError):
            server.get("/health")


def test_sigterm_while_loading_is_a_clean_end():
    with servers.command() as server:
        assert refusal(server.post("/generate", json={})) == (503, "loading")
        server.process.terminate()
        assert server.process.wait(60) == 0 and "Traceback" not in server.log()
