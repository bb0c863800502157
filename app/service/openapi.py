"""`GET /openapi.json`. The routes read their bodies themselves, so FastAPI cannot work this out."""

from functools import cache
from importlib.metadata import version
from typing import Any

from .schemas import Schema, components, ref

_ERRORS = {
    400: "A bad field, or a constraint that is unsatisfiable or too complex.",
    401: "The server has a key, and it was not sent.",
    403: "The Host or Origin is not allowed.",
    404: "No such model.",
    413: "The body is too large.",
    429: "The queue is full. See Retry-After.",
    500: "A fault in Foreword.",
    503: "The model is loading. See Retry-After.",
    504: "The deadline passed.",
}
_WINTER = {
    "prompt": "The weather is",
    "constraints": {"include": ["winter", ["lake", "pool"]], "exclude": ["cold"]},
}
_QUESTION = {
    "messages": [{"role": "user", "content": "What did you see?"}],
    "constraints": {"include": ["owl"]},
}
_SHAPED = {"include": ["drive", "snow"], "inflect": True, "ordered": True, "words": {"max": 10}}


@cache
def document() -> dict[str, Any]:
    model = {"name": "model", "in": "path", "required": True, "schema": {"type": "string"}, "example": "gpt2"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Foreword", "version": version("foreword")},
        "security": [{"key": []}, {}],
        "components": {
            "schemas": components(),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
        "paths": {
            "/generate": _post(
                "generate",
                "Write text that meets the constraints",
                "Request",
                _json("Response") | _events("Piece", "Response"),
                keywords=_WINTER,
                streamed=_WINTER | {"stream": True, "seed": 1},
                beams={"prompt": "Last night we", "constraints": _SHAPED, "beams": 4},
            ),
            "/v1/completions": _post(
                "complete",
                "OpenAI's completions, with constraints",
                "CompletionRequest",
                _json("Completion") | _events("CompletionChunk"),
                keywords=_WINTER,
                streamed=_WINTER | {"stream": True, "stream_options": {"include_usage": True}},
            ),
            "/v1/chat/completions": _post(
                "chat",
                "OpenAI's chat completions, with constraints",
                "ChatRequest",
                _json("Chat") | _events("ChatChunk"),
                keywords=_QUESTION,
                streamed=_QUESTION | {"stream": True},
            ),
            "/check": _post(
                "check",
                "Judge a text against constraints",
                "CheckRequest",
                _json("Report"),
                satisfied=_WINTER | {"text": " mild this winter by the lake."},
            ),
            "/v1/models": _get("models", "The models that clients may choose", _json("Models"), 401),
            "/v1/models/{model}": _get("model", "One of them", _json("Model"), 401, 404)
            | {"parameters": [model]},
            "/health": _get("health", "200 once the model is loaded. Needs no key", _json("Health"), 503),
            "/metrics": _get(
                "metrics", "Prometheus metrics", {"text/plain": {"schema": {"type": "string"}}}, 401
            ),
        },
    }


def _json(name: str) -> Schema:
    return {"application/json": {"schema": ref(name)}}


def _events(*names: str) -> Schema:
    """The schema of each event."""
    content = {"anyOf": [ref(name) for name in (*names, "Error")]}
    data = {
        "anyOf": [{"const": "[DONE]"}, {"contentMediaType": "application/json", "contentSchema": content}]
    }
    event = {"type": "object", "required": ["data"], "properties": {"data": {"type": "string", **data}}}
    return {"text/event-stream": {"schema": event}}


def _operation(name: str, summary: str, content: Schema, *statuses: int) -> Schema:
    failures = {
        str(status): {"description": _ERRORS[status], "content": _json("Error")} for status in statuses
    }
    return {
        "operationId": name,
        "summary": summary,
        "responses": {"200": {"description": "OK", "content": content}, **failures},
    }


def _get(name: str, summary: str, content: Schema, *statuses: int) -> Schema:
    return {"get": _operation(name, summary, content, 403, *statuses)}


def _post(name: str, summary: str, takes: str, content: Schema, **examples: Any) -> Schema:
    body = {"schema": ref(takes), "examples": {title: {"value": value} for title, value in examples.items()}}
    request = {"requestBody": {"required": True, "content": {"application/json": body}}}
    return {"post": _operation(name, summary, content, *_ERRORS) | request}
