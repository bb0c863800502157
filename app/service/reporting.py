"""Gives each request an id, its errors one shape, and its outcome a log line and metrics."""

import json
import logging
import re
import time
import traceback
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...decoding import Response as Written
from ...errors import ForewordError, InternalError, InvalidRequest, NoSpace, NotFound, forget_frames
from ...utils.settings import home
from .events import EventStream
from .metrics import Metrics

log = logging.getLogger("foreword.requests")
HUNG_UP = 499  # as nginx has it
_ROUTINE = {"/health", "/metrics", "/playground/{name}"}  # logged only when they are refused or fail
_RETRY = {"Retry-After": "2"}
_FINAL = {"X-Should-Retry": "false"}  # OpenAI's clients would otherwise try twice more
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: _RETRY, 503: _RETRY, 504: _FINAL}


@dataclass
class Record:
    """What is logged of a request. Of all that its client wrote, only the id is here."""

    id: str
    route: str  # as declared, or "other"
    arrived: float = field(default_factory=time.perf_counter)
    status: int = HUNG_UP  # until a reply is sent whole
    first_byte: float | None = None  # seconds
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.arrived

    def count(self, responses: list[Written]) -> None:
        self.details["model"] = responses[0].model
        for name in ("prompt_tokens", "completion_tokens"):
            self.details[name] = sum(getattr(response.usage, name) for response in responses)


def record_of(scope: Scope) -> Record:
    return scope["foreword.record"]


class Reporting:
    def __init__(self, app: ASGIApp, metrics: Metrics, sends_id: bool) -> None:
        self._app, self._metrics, self._sends_id = app, metrics, sends_id

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        record = scope["foreword.record"] = Record(_id_of(scope), _route_of(scope))
        status = HUNG_UP

        async def watch(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, record.first_byte = message["status"], record.seconds
                if self._sends_id:
                    MutableHeaders(scope=message).update({"X-Request-Id": record.id})
            elif not message.get("more_body"):
                record.status = status
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except Exception as cause:
            error = _for_the_client(cause, record)
            forget_frames(cause)
            if record.first_byte is None:
                await error_reply(error)(scope, receive, watch)
            elif record.status == HUNG_UP:
                await EventStream(watch, begun=True).fail(error)
            record.status, record.details["error"] = error.status, error.code
        finally:
            self._report(record, scope["method"])

    def _report(self, record: Record, method: str) -> None:
        self._metrics.observe(record.route, record.status, record.seconds, record.first_byte, record.details)
        if record.route not in _ROUTINE or record.status not in (200, 503):
            line = {"time": datetime.now(UTC).isoformat(timespec="milliseconds"), "request_id": record.id}
            line |= {"method": method[:10], "route": record.route, "status": record.status}
            line |= {"ms": round(1000 * record.seconds, 1), **record.details}
            log.log(logging.ERROR if record.status == 500 else logging.INFO, json.dumps(line))


def error_reply(error: ForewordError) -> Response:
    """In ASCII, since a message may quote what is not valid Unicode."""
    headers = _ERROR_HEADERS.get(error.status)
    return Response(json.dumps(error.body()), error.status, headers, "application/json")


async def routing_error(request: Request, cause: Exception) -> Response:
    assert isinstance(cause, HTTPException)
    kind = NotFound if cause.status_code == 404 else InvalidRequest
    reply = error_reply(kind(f"{request.method} {request.scope['path'][:200]}: {cause.detail}"))
    record_of(request.scope).details["error"] = kind.code
    reply.status_code = cause.status_code
    if cause.status_code == 405:  # Starlette would name only the methods of the first route with this path
        routes = [route for route in request.app.routes if route.matches(request.scope)[0] != Match.NONE]
        reply.headers["Allow"] = ", ".join(sorted({method for route in routes for method in route.methods}))
    return reply


def _for_the_client(cause: Exception, record: Record) -> ForewordError:
    if not isinstance(cause, ForewordError) or cause.status == 500:
        # An exception's message may quote the prompt, so only its type and its place are logged.
        frames = traceback.extract_tb(cause.__traceback__)
        record.details["exception"] = type(cause).__name__
        record.details["traceback"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    if isinstance(cause, ForewordError):
        return cause
    if isinstance(cause, OSError) and Path(str(cause.filename)).is_relative_to(home()):
        return NoSpace(f"the server cannot use its FOREWORD_HOME, which must be writable: {cause.strerror}")
    return InternalError(f"the server failed; its log has the cause, under the request id {record.id}")


def _id_of(scope: Scope) -> str:
    given = Headers(scope=scope).get("x-request-id", "")
    return given if re.fullmatch(r"[A-Za-z0-9._-]{1,64}", given) else uuid.uuid4().hex


def _route_of(scope: Scope) -> str:
    routes = scope["app"].routes
    return next((route.path for route in routes if route.matches(scope)[0] != Match.NONE), "other")
