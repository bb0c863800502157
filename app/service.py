"""The REST routes."""

import asyncio
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from ..constraints import check
from ..decoding import request as generation
from ..errors import ForewordError, InternalError, InvalidRequest, Loading, NotFound, TooLarge
from ..fields import Fields, parse_json
from .catalogue import catalogue
from .engine import Engine

MAX_BODY_BYTES = 2 << 20
_CLIENT_GONE = 499  # as nginx has it; nobody reads this reply


class CheckRequest(Fields):
    prompt: str = ""
    text: str
    constraints: Any = None


def create_app(engine: Engine) -> FastAPI:
    # The documentation pages would load scripts from a CDN; /openapi.json remains.
    app = FastAPI(title="Foreword", version=version("foreword"), docs_url=None, redoc_url=None)
    for kind in (ForewordError, HTTPException, Exception):
        app.add_exception_handler(kind, _error_reply)

    @app.post("/generate", openapi_extra=_takes(generation.Request))
    async def generate(request: Request) -> JSONResponse:
        """Write text that meets the constraints."""
        reply = asyncio.wrap_future(await run_in_threadpool(engine.submit, await _body(request)))
        hang_up = asyncio.ensure_future(request.receive())  # after the body, nothing else can come
        await asyncio.wait([reply, hang_up], return_when=asyncio.FIRST_COMPLETED)
        hang_up.cancel()
        if reply.cancel():
            return JSONResponse(None, _CLIENT_GONE)
        return JSONResponse(reply.result().to_json())

    @app.post("/check", openapi_extra=_takes(CheckRequest))
    async def check_text(request: Request) -> JSONResponse:
        """Judge a text against constraints."""
        fields = CheckRequest.read(await _body(request))
        return JSONResponse(
            asdict(await run_in_threadpool(check, fields.text, fields.constraints, fields.prompt))
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        """200 once the default model is loaded, and 503 before."""
        engine.check_ready()
        return {"status": "ok"}

    @app.get("/v1/models")
    def models() -> dict[str, Any]:
        """The installed models, as OpenAI lists them."""
        return {"object": "list", "data": catalogue()}

    return app


async def _body(request: Request) -> Any:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_BODY_BYTES:
            raise TooLarge(f"the body is larger than {MAX_BODY_BYTES:,} bytes")
    return parse_json(bytes(data))


def _takes(fields: type[Fields]) -> dict[str, Any]:
    return {
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": fields.model_json_schema()}},
        }
    }


async def _error_reply(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        kind = NotFound if error.status_code == 404 else InvalidRequest
        body = kind(f"{request.method} {request.url.path}: {error.detail}").body()
        return JSONResponse(body, error.status_code, error.headers)
    if not isinstance(error, ForewordError):
        error = InternalError("the server failed; its log has the cause")
    return JSONResponse(
        error.body(), error.status, {"Retry-After": "2"} if isinstance(error, Loading) else None
    )
