"""The service as a Ray Serve application: `serve run foreword.app.ray_serve:build`."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal

from fastapi import FastAPI
from pydantic import ConfigDict, Field
from ray import serve

from ..decoding.request import DEFAULT_MODEL
from .service.engine import Engine
from .service.policy import Policy
from .service.process import prepare_process
from .service.routes import create_app

__all__ = ["build"]


class _Arguments(Policy):
    model_config = ConfigDict(strict=False)  # `serve run` passes every value as a string

    queue: str | None = Field(default_factory=lambda: os.environ.get("FOREWORD_QUEUE") or None)
    replicas: int = Field(1, ge=1)
    model: str = DEFAULT_MODEL
    device: str | None = None
    backend: Literal["sparse", "dense"] | None = None


@serve.ingress()
class _Replica:
    """Ray sends it no requests until its model is loaded."""

    def __init__(self, arguments: _Arguments) -> None:
        engine = Engine(arguments.model, arguments.device, arguments.backend)
        # Ray's proxy may listen anywhere, and gives each request an id.
        self._app = create_app(engine, arguments, loopback=False, sends_id=False)
        prepare_process()
        with ThreadPoolExecutor(1) as loader:
            loader.submit(engine.load).result()

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._app


def build(arguments: dict[str, object]) -> serve.Application:
    """`arguments` are `replicas`, and the flags of `foreword serve` other than host, port and worker."""
    given = _Arguments.read(arguments)
    given.key(loopback=False)  # fails here, and not in each replica
    deployment: Any = serve.deployment(
        name="foreword",
        num_replicas=given.replicas,
        # Ray holds back what passes its own limit. The replica must see those, to answer 429 and /health.
        max_ongoing_requests=4 * given.max_requests + 64,
        graceful_shutdown_timeout_s=given.timeout + 5,
    )
    return deployment(_Replica).bind(given)
