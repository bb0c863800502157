"""`GET /openapi.json`. The routes read their bodies themselves, so FastAPI cannot work this out."""

from functools import cache
from importlib.metadata import version

from ...utils.schemas import TEXT, Schema, either, ref
from .schemas import components

_ERRORS = {
    400: "A bad field, or a constraint that is unsatisfiable or too complex.",
    401: "The server has a key, and it was not sent.",
    403: "The Host or Origin is not allowed, or training is switched off.",
    404: "No such model, data set or job.",
    409: "The name is taken, or the data set is in use.",
    413: "The body is too large.",
    429: "The queue is full. See Retry-After.",
    500: "A fault in Foreword.",
    503: "The model is loading, or the job queue cannot be reached. See Retry-After.",
    504: "The deadline passed.",
    507: "The disk is full or cannot be written.",
}
_OF_TRAINING = {409, 507}
_WINTER = {
    "prompt": "The weather is",
    "constraints": {"include": ["winter", ["lake", "pool"]], "exclude": ["cold"]},
}
_QUESTION = {
    "messages": [{"role": "user", "content": "What did you see?"}],
    "constraints": {"include": ["owl"]},
}
_SHAPED = {"include": ["drive", "snow"], "inflect": True, "ordered": True, "words": {"max": 10}}
_EXAMPLES = {  # by the schema of the request
    "Request": {
        "keywords": _WINTER,
        "streamed": _WINTER | {"stream": True, "seed": 1},
        "beams": {"prompt": "Last night we", "constraints": _SHAPED, "beams": 4},
    },
    "CompletionRequest": {
        "keywords": _WINTER,
        "streamed": _WINTER | {"stream": True, "stream_options": {"include_usage": True}},
    },
    "ChatRequest": {"keywords": _QUESTION, "streamed": _QUESTION | {"stream": True}},
    "CheckRequest": {"satisfied": _WINTER | {"text": " mild this winter by the lake."}},
    "DistillRequest": {"small": {"name": "quick", "minutes": 5}},
    "DetoxifyRequest": {"mild": {"name": "mild", "words": ["damn", "hell"]}},
}


@cache
def document() -> Schema:
    key = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Foreword", "version": version("foreword")},
        "security": [{"key": []}, {}],
        "components": {"schemas": components(), "securitySchemes": {"key": key}},
        "paths": _serving() | _training(),
    }


def _serving() -> Schema:
    def get(name: str, summary: str, content: Schema, *statuses: int) -> Schema:
        return {"get": _operation(name, summary, content, 403, *statuses)}

    def post(name: str, summary: str, takes: str, gives: str, *events: str) -> Schema:
        content, statuses = _json(gives) | (_events(*events) if events else {}), _ERRORS.keys() - _OF_TRAINING
        return {"post": _operation(name, summary, content, *sorted(statuses)) | _body(takes)}

    writes = "Write text that meets the constraints"
    completes, chats = "OpenAI's completions, with constraints", "OpenAI's chat completions, with constraints"
    by_model = {"parameters": [_in_path("model") | {"example": "gpt2"}]}
    return {
        "/generate": post("generate", writes, "Request", "Response", "Piece", "Response"),
        "/v1/completions": post("complete", completes, "CompletionRequest", "Completion", "CompletionChunk"),
        "/v1/chat/completions": post("chat", chats, "ChatRequest", "Chat", "ChatChunk"),
        "/check": post("check", "Judge a text against constraints", "CheckRequest", "Report"),
        "/predict": post("predict", "Run a model that augment made", "PredictRequest", "Predictions"),
        "/v1/models": get("models", "The models that clients may choose", _json("Models"), 401),
        "/v1/models/{model}": get("model", "One of them", _json("Model"), 401, 404) | by_model,
        "/health": get("health", "200 once the model is loaded. Needs no key", _json("Health"), 503),
        "/metrics": get("metrics", "Prometheus metrics", {"text/plain": {"schema": TEXT}}, 401),
    }


def _training() -> Schema:
    def of(name: str, summary: str, gives: str, *statuses: int) -> Schema:
        return _operation(name, summary, _json(gives), 401, 403, *statuses)

    def start(kind: str, summary: str) -> Schema:
        operation = of(kind, summary, "Job", *_ERRORS) | _body(f"{kind.title()}Request")
        operation["responses"]["202"] = operation["responses"].pop("200") | {"description": "Queued"}
        return {"post": operation}

    by_id = {"parameters": [_in_path("id")]}
    form = {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": ref("Upload")}}}}
    return {
        "/training/datasets": {
            "post": of("upload", "Upload text, CSV, TSV or JSON Lines", "Dataset", *_ERRORS) | form,
            "get": of("datasets", "The uploaded data sets", "Datasets"),
        },
        "/training/datasets/{id}": {
            **by_id,
            "get": of("dataset", "One of them", "Dataset", 400, 404),
            "delete": of("removeDataset", "Remove a data set", "Dataset", 400, 404, 409, 507),
        },
        "/training/distill": start("distill", "Fit an HMM to a model"),
        "/training/finetune": start("finetune", "Fine-tune a model on a data set"),
        "/training/detoxify": start("detoxify", "Teach a model to avoid words"),
        "/training/augment": start("augment", "Train a network with and without logical rules"),
        "/training/jobs": {"get": of("jobs", "All jobs, the newest first, without curves", "Jobs")},
        "/training/jobs/{id}": {
            **by_id,
            "get": of("job", "A job, with its curves", "Job", 400, 404),
            "delete": of("cancel", "Cancel a job. One that has ended stays as it is", "Job", 400, 404, 507),
        },
    }


def _json(name: str) -> Schema:
    return {"application/json": {"schema": ref(name)}}


def _events(*names: str) -> Schema:
    """The schema of each event."""
    content = either(*map(ref, (*names, "Error")))
    data = either({"const": "[DONE]"}, {"contentMediaType": "application/json", "contentSchema": content})
    event = {"type": "object", "required": ["data"], "properties": {"data": {"type": "string", **data}}}
    return {"text/event-stream": {"schema": event}}


def _operation(name: str, summary: str, content: Schema, *statuses: int) -> Schema:
    responses = {"200": {"description": "OK", "content": content}}
    for status in statuses:
        responses[str(status)] = {"description": _ERRORS[status], "content": _json("Error")}
    return {"operationId": name, "summary": summary, "responses": responses}


def _in_path(name: str) -> Schema:
    return {"name": name, "in": "path", "required": True, "schema": TEXT}


def _body(takes: str) -> Schema:
    examples = {title: {"value": value} for title, value in _EXAMPLES.get(takes, {}).items()}
    body = {"schema": ref(takes), "examples": examples}
    return {"requestBody": {"required": True, "content": {"application/json": body}}}
