"""`foreword serve`."""

from contextlib import nullcontext
from typing import Annotated, Any

from typer import Option

from .options import Backend, Device, Queue


def _setting(name: str, help: str, *flags: str, **more: Any) -> object:
    return Option(*flags, envvar=f"FOREWORD_{name.upper()}", help=help, **more)


def serve(
    host: Annotated[str, _setting("host", "Any but loopback needs FOREWORD_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, _setting("port", "0 takes any free port.", min=0, max=65535)] = 8000,
    model: Annotated[
        str, _setting("model", "Loaded at start, and used when a request names none.", "--model", "-m")
    ] = "gpt2",
    allow_no_key: Annotated[
        bool, _setting("allow_no_key", "Serve other machines without a key.", "--allow-no-key")
    ] = False,
    allow_host: Annotated[
        list[str] | None, _setting("allow_host", "A name that clients reach this server by, or *.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, _setting("allow_origin", "A site whose pages may call it: https://example.com.")
    ] = None,
    max_requests: Annotated[
        int | None, _setting("max_requests", "Running or waiting; more get 429.", show_default="128")
    ] = None,
    max_body_bytes: Annotated[
        int | None, _setting("max_body_bytes", "A larger body gets 413.", show_default="2 MiB")
    ] = None,
    timeout: Annotated[
        float | None, _setting("timeout", "Seconds a request may take, waiting included.", show_default="300")
    ] = None,
    no_training: Annotated[
        bool, _setting("no_training", "Refuse uploads and training jobs.", "--no-training")
    ] = False,
    max_upload_bytes: Annotated[
        int | None, _setting("max_upload_bytes", "Of a data set, packed or unpacked.", show_default="64 MiB")
    ] = None,
    queue: Queue = None,
    worker: Annotated[
        bool | None, _setting("worker", "Run training jobs on this machine.", show_default="unless --queue")
    ] = None,
    device: Device = None,
    backend: Backend = None,
) -> None:
    """Run the REST service and its playground. With FOREWORD_API_KEY set, clients must send that key."""
    flags = locals()
    from ...store import store
    from ..jobs.supervisor import WorkerSupervisor
    from ..service.engine import Engine
    from ..service.policy import Policy
    from ..service.server import run

    policy = Policy.read({name: flags[name] for name in Policy.model_fields})
    store.find(model)
    trains = not no_training and (queue is None if worker is None else worker)
    supervisor = WorkerSupervisor(queue, device) if trains else nullcontext()
    run(Engine(model, device, backend), policy, host, port, supervisor)
