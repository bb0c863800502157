"""Runs the app under uvicorn, from the first socket to the last request."""

import ipaddress
import os
import signal
import socket
import sys
import threading
from contextlib import AbstractContextManager

import uvicorn

from ...errors import InvalidRequest
from ...utils.collector import collector_paused
from ..starting import compiling_ahead
from .engine import Engine
from .policy import Policy
from .process import prepare_process
from .routes import create_app


def run(engine: Engine, policy: Policy, host: str, port: int, beside: AbstractContextManager[None]) -> None:
    """`beside` lasts for as long as the server listens."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        ip = str(socket.getaddrinfo(host or None, port, family, flags=socket.AI_PASSIVE)[0][4][0])
        app = create_app(engine, policy, ipaddress.ip_address(ip).is_loopback)
        listener = socket.create_server((ip, port), family=family)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise InvalidRequest(f"cannot listen on {host}:{port}: {cause}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # each event leaves at once
    address = f"http://{f'[{ip}]' if ':' in ip else ip}:{listener.getsockname()[1]}"
    prepare_process()
    config = uvicorn.Config(
        app,
        loop="asyncio",
        http="h11",  # unlike httptools, it bounds the headers
        ws="none",
        log_level="warning",
        timeout_keep_alive=75,  # past a proxy's own, which would otherwise send into a closing connection
        timeout_graceful_shutdown=int(policy.timeout) + 5,
    )
    server, failures = uvicorn.Server(config), list[Exception]()

    def load() -> None:
        try:
            with compiling_ahead(), collector_paused():
                engine.load()
            print(f"foreword: ready on {address}", file=sys.stderr)
        except Exception as error:
            failures.append(error)
            server.should_exit = True

    # uvicorn raises the signal again once it has finished the requests in flight. That is a clean end.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    print(f"foreword: listening on {address}; loading {engine.model}", file=sys.stderr)
    threading.Thread(target=load, daemon=True).start()  # meanwhile `/health` answers
    with beside:
        server.run([listener])
    if failures:
        raise failures[0]
    sys.stderr.flush()
    os._exit(0)  # a usual exit aborts if another thread is inside torch, loading or ending a step
