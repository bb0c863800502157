"""`foreword serve`."""

import ctypes
import platform
import socket
import sys
import threading
import time
from typing import Annotated

from typer import Option

from ..errors import InvalidRequest
from .options import Backend, Device

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_TRIM_SECONDS = 15  # memory that is given back must be cleared again when it is next used


def serve(
    host: Annotated[str, Option(envvar="FOREWORD_HOST")] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65535, envvar="FOREWORD_PORT", help="0 takes any free port.")
    ] = 8000,
    model: Annotated[
        str, Option("--model", "-m", help="Loaded at start, and used when a request names none.")
    ] = "gpt2",
    device: Device = None,
    backend: Backend = None,
) -> None:
    """Run the REST service."""
    import uvicorn

    from ..decoding import store
    from .engine import Engine
    from .service import create_app

    store.find(model)
    _return_freed_memory()
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InvalidRequest(f"cannot listen on {host}:{port}: {error.strerror}") from error
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    engine = Engine(model, device, backend)
    server = uvicorn.Server(uvicorn.Config(create_app(engine), log_level="warning"))

    def loaded() -> None:
        server.should_exit = engine.failure is not None
        if engine.ready:
            print(f"foreword: ready on {address}", file=sys.stderr)

    print(f"foreword: listening on {address}; loading {model}", file=sys.stderr)
    engine.start(loaded)
    server.run([listener])
    if engine.failure:
        raise engine.failure


def _return_freed_memory() -> None:
    """glibc keeps what a thread frees for that thread, and keeps the gaps that requests leave."""
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)
    libc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)  # tables stay out of the heap, where they would leave wide gaps
    libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)

    def trim() -> None:
        while True:
            time.sleep(_TRIM_SECONDS)
            libc.malloc_trim(0)

    threading.Thread(target=trim, daemon=True).start()
