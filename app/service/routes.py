"""The routes, and the layers around them."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files

from fastapi import FastAPI, Request, Response
from fastapi.responses import RedirectResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from ...decoding.request import checked
from ...errors import NotFound
from ..catalogue import check_served, served
from . import openai_replies
from .access import PAGE_REDIRECTS, Access
from .checking import judge
from .engine import Engine
from .exchange import AdmissionQueue, Call
from .metrics import Metrics
from .openai_requests import ParsedRequest, read_chat, read_completion
from .openapi import document
from .pasted import read_pasted
from .policy import Policy
from .predicting import Predicting
from .reporting import Reporting, routing_error
from .training_routes import add_training

_MEDIA = {"html": "text/html", "js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(engine: Engine, policy: Policy, loopback: bool, sends_id: bool = True) -> FastAPI:
    """`loopback` says that no other machine can connect. Without `sends_id`, a proxy adds X-Request-Id."""
    key, origins = policy.key(loopback), policy.origins()
    # The documentation pages would load scripts from a CDN; /openapi.json remains.
    app = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False)
    app.openapi = document
    why_full = f"--max-requests is {policy.max_requests}"
    admission = AdmissionQueue(policy.timeout, policy.max_requests, policy.max_body_bytes, why_full)
    metrics = Metrics()
    _add_writing(app, engine, admission)
    app.add_route("/predict", admission.route(Predicting(engine.device).answer), ["POST"])
    _add_status(app, engine, admission, metrics)
    add_training(app, engine.model, admission, policy)
    _add_playground(app)
    app.add_exception_handler(HTTPException, routing_error)
    # From the innermost layer outwards.
    app.add_middleware(Access, key=key, loopback=loopback, hosts=policy.hosts(), origins=origins)
    app.add_middleware(Reporting, metrics=metrics, sends_id=sends_id)
    if origins:
        exposed = ["X-Request-Id", "Retry-After"]
        app.add_middleware(CORSMiddleware, origins, ["*"], ["*"], expose_headers=exposed)  # methods, headers
    return app


def _add_writing(app: FastAPI, engine: Engine, admission: AdmissionQueue) -> None:
    async def generate(call: Call) -> object:
        request = await engine.aside(lambda: checked(call.json()))

        async def send(index: int | None, text: str) -> None:
            await call.events.send({"reasoning": text} if index is None else {"index": index, "text": text})

        [response] = await engine.write([request], send)
        call.record.count([response])
        body = await engine.aside(response.to_json)
        return await call.events.send(body) if request.stream else body

    async def openai(read: Callable[[object], ParsedRequest], call: Call) -> object:
        return await openai_replies.answer(engine, await engine.aside(lambda: read(call.json())), call)

    async def check(call: Call) -> object:
        return await engine.aside(lambda: judge(call.json()))

    async def pasted(call: Call) -> object:
        return await engine.aside(lambda: read_pasted(call.json()))

    app.add_route("/generate", admission.route(generate), ["POST"])
    app.add_route("/v1/completions", admission.route(partial(openai, read_completion)), ["POST"])
    app.add_route("/v1/chat/completions", admission.route(partial(openai, read_chat)), ["POST"])
    app.add_route("/check", admission.route(check), ["POST"])
    app.add_route("/pasted", admission.route(pasted), ["POST"])


def _add_status(app: FastAPI, engine: Engine, admission: AdmissionQueue, metrics: Metrics) -> None:
    def jobs(state: str) -> int:
        return getattr(engine.scheduler, state, 0)

    metrics.gauge("requests_in_flight", "What --max-requests bounds.", lambda: admission.in_flight)
    metrics.gauge("requests_running", "In the batch.", partial(jobs, "running"))
    metrics.gauge("requests_waiting", "Waiting for room in the batch.", partial(jobs, "waiting"))

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> dict[str, str]:
        engine.check_ready()
        return {"status": "ok"}

    @app.get("/metrics")
    async def scrape() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/v1/models")
    def models() -> dict[str, object]:
        return {"object": "list", "data": served(engine.model)}

    @app.get("/v1/models/{model:path}")
    def model(model: str) -> dict[str, object]:
        if not model:
            return models()
        check_served(model, engine.model)
        return next(entry for entry in served(engine.model) if entry["id"] == model)


def _add_playground(app: FastAPI) -> None:
    contents = {file.name: file.read_bytes() for file in (files(__package__ or "") / "playground").iterdir()}

    @app.get("/playground/{name}")
    async def file(name: str) -> Response:
        if name not in contents:
            raise NotFound(f"the playground has no file {name[:100]!r}")
        return Response(contents[name], headers=_PAGE_HEADERS, media_type=_MEDIA[name.rpartition(".")[2]])

    @app.api_route("/", methods=["GET", "HEAD"])
    async def page() -> Response:
        return await file("index.html")

    @app.api_route("/jobs", methods=["GET", "HEAD"])
    async def jobs() -> Response:
        return await file("jobs.html")

    async def redirect(target: str, request: Request) -> Response:
        return RedirectResponse(target + f"?{request.url.query}".removesuffix("?"))

    for path, target in PAGE_REDIRECTS.items():
        app.add_route(path, partial(redirect, target), ["GET"], name=path)
