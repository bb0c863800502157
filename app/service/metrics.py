"""Prometheus metrics."""

from collections.abc import Callable, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 60, 120, 300)


class Metrics:
    """Labels come from the server's own routes and models, so a client cannot add series."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        ours: dict[str, Any] = {"namespace": "foreword", "registry": self.registry}
        self._requests = Counter("requests", "Requests that have ended.", ["route", "status"], **ours)
        self._tokens = Counter("tokens", "Tokens of answered requests.", ["model", "kind"], **ours)
        self._seconds, self._first_byte = (
            Histogram(name, f"From arrival to the {byte} byte of a 200.", ["route"], buckets=_SECONDS, **ours)
            for name, byte in (("request_seconds", "last"), ("first_byte_seconds", "first"))
        )

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(name, meaning, namespace="foreword", registry=self.registry).set_function(read)

    def observe(
        self, route: str, status: int, seconds: float, first_byte: float | None, details: Mapping[str, Any]
    ) -> None:
        self._requests.labels(route, status).inc()
        if status == 200 and first_byte is not None:
            self._seconds.labels(route).observe(seconds)
            self._first_byte.labels(route).observe(first_byte)
        if "model" in details:
            for kind in ("prompt", "completion"):
                self._tokens.labels(details["model"], kind).inc(details[f"{kind}_tokens"])
