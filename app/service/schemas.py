"""JSON Schemas of the bodies. Field names and bounds come from the classes that read them."""

from typing import Any, get_args

from pydantic import TypeAdapter

from ... import errors
from ...constraints import Report
from ...constraints.parse import ConstraintFields, KeywordFields, RangeFields
from ...decoding import Response
from ...decoding.request import MAX_STOPS, Request
from ...training.augment.examples import LABELS, TaskName
from ...utils.fields import Fields
from ..jobs.job import STATUSES
from ..jobs.kinds import KINDS
from .checking import CheckRequest
from .openai_requests import ChatMessage, ChatRequest, CompletionRequest, StreamOptions, TextPart
from .predicting import MOST_INPUTS, Input, PredictRequest

Schema = dict[str, Any]
_TEXT, _INTEGER, _NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
_TASK = {"enum": list(get_args(TaskName))}
_PHRASE = {"type": "string", "minLength": 1}
_MEANINGS = {
    "model": "An entry of /v1/models. Default: the first.",
    "prompt": "The text to continue.",
    "constraints": "What the completion must satisfy.",
    "max_tokens": "Default 32.",
    "decoding": "Left out, it follows from the other fields, then from the model.",
    "beams": "For beam search only.",
    "temperature": "For sampling only. 0 is greedy.",
    "stop": "Ends the completion only where the text before it satisfies the constraints.",
    "strength": "Under bayes: 1 is Bayes' rule, and less lets keywords come later.",
    "weight": "Under geometric: the HMM's share.",
    "stream": "Reply with server-sent events.",
    "chat": "Put the prompt in the model's chat template.",
    "explain": "Add each token's probabilities.",
    "include": "Every clause appears. A list inside it gives alternatives.",
    "ordered": "The clauses match in the order given.",
    "exclude": "No entry appears.",
    "inflect": "Any inflection counts: drive, drove, driving.",
    "regex": "The whole completion, with its leading space, matches.",
    "position": "The word, from 1, at which a match starts.",
}
_TRAINING_MEANINGS = {
    "name": "The new model's.",
    "model": "The model to start from: an entry of /v1/models. Default: the first; for augment, DistilBERT.",
    "dataset": "A data set's id. finetune and augment need one.",
    "test": "A data set's id. Default: a tenth of dataset.",
    "rules": "The rules' text. Default: the paper's.",
    "related": "Pairs of related words, beside those of the worker's WordNet.",
    "prompts": "A data set's id.",
    "steps": "Of gradient descent; for distill, passes of EM.",
    "minutes": "A time budget.",
    "words": "To avoid. Default: the public LDNOOBW list.",
    "weight": "Of the pseudo-semantic loss.",
}


def ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def components() -> dict[str, Schema]:
    return {
        **_constraints(),
        **_requests(),
        **_replies(),
        **_openai_replies(),
        **_training(),
        **_predicting(),
    }


def _either(*options: Schema) -> Schema:
    return {"anyOf": list(options)}


def _list(item: Schema, **bounds: int) -> Schema:
    return {"type": "array", "items": item, **bounds}


def _object(optional: tuple[str, ...] = (), **properties: Schema) -> Schema:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _read_by(fields: type[Fields], meanings: dict[str, str] = _MEANINGS, /, **loose: Schema) -> Schema:
    """`loose` types the fields that are read by hand. Defaults are left out: many are the model's."""
    schema = fields.model_json_schema()
    required, properties = schema.get("required", []), {}
    for name, generated in schema["properties"].items():
        own = loose.get(
            name, {key: value for key, value in generated.items() if key not in ("title", "default")}
        )
        options = [option for option in own.get("anyOf", [own]) if option != _NULL]
        properties[name] = own if name in required else _either(*options, _NULL)  # null is left out
        if name in meanings:
            properties[name] = properties[name] | {"description": meanings[name]}
    for name, inert in getattr(fields, "INERT", {}).items():
        properties[name] = {"enum": [*inert, None], "description": "Accepted only where it asks for nothing."}
    return _object(tuple(set(properties) - set(required)), **properties)


def _constraints() -> dict[str, Schema]:
    texts, bounds = _either(_PHRASE, _list(_PHRASE, minItems=1)), ref("Range")
    return {
        "Range": _read_by(RangeFields) | {"minProperties": 1},
        "Clause": _either(
            *texts["anyOf"], _read_by(KeywordFields, text=texts, count=bounds, position=bounds)
        ),
        "Constraints": _read_by(
            ConstraintFields,
            **dict.fromkeys(("include", "exclude"), _list(ref("Clause"))),
            **dict.fromkeys(("words", "sentences", "characters"), bounds),
            **{"not": ref("Constraints")},
            ends_with=_PHRASE,
            regex=_TEXT,
            any_of=_list(ref("Constraints"), minItems=1),
        ),
    }


def _requests() -> dict[str, Schema]:
    shared = {"constraints": ref("Constraints"), "stop": _either(_PHRASE, _list(_PHRASE, maxItems=MAX_STOPS))}
    openai = shared | {"stream_options": _read_by(StreamOptions)}
    message = _read_by(ChatMessage, content=_either(_TEXT, _list(_read_by(TextPart))))
    return {
        "Request": _read_by(Request, **shared),
        "CheckRequest": _read_by(CheckRequest, **shared),
        "CompletionRequest": _read_by(
            CompletionRequest, **openai, prompt=_either(_TEXT, _list(_TEXT, minItems=1))
        ),
        "ChatRequest": _read_by(ChatRequest, **openai, messages=_list(message, minItems=1)),
    }


def _replies() -> dict[str, Schema]:
    adapters: Any = [(kind, "validation", TypeAdapter(kind)) for kind in (Response, Report)]
    _, generated = TypeAdapter.json_schemas(adapters, ref_template=ref("{model}")["$ref"])
    codes = sorted({getattr(errors, name).code for name in errors.__all__})
    return {
        **generated["$defs"],
        "Piece": _object(index=_INTEGER, text=_PHRASE),
        "Error": _object(error=_object(code={"enum": codes}, message=_TEXT, param=_either(_TEXT, _NULL))),
        "Health": _object(status={"const": "ok"}),
        "Models": _object(object={"const": "list"}, data=_list(ref("Model"))),
        "Model": _object(
            ("base", "error", "task"),
            task=_TASK,
            **dict.fromkeys(("id", "owned_by", "base", "error"), _TEXT),
            object={"const": "model"},
            created=_INTEGER,
            hmm_states=_either(_INTEGER, _NULL),
        ),
    }


def _openai_replies() -> dict[str, Schema]:
    usage = _object(prompt_tokens=_INTEGER, completion_tokens=_INTEGER, total_tokens=_INTEGER)

    def reply(kind: str, streamed: bool, **content: Schema) -> Schema:
        choice = _object(
            ("matches",) * streamed,
            index=_INTEGER,
            **content,
            logprobs=_NULL,
            finish_reason={"enum": ["stop", "length", *[None] * streamed]},
            matches=_list(ref("Match")),
        )
        return _object(
            ("usage",) * streamed,
            id=_TEXT,
            object={"const": kind},
            created=_INTEGER,
            model=_TEXT,
            choices=_list(choice),
            usage=_either(usage, _NULL) if streamed else usage,
        )

    said = {"role": {"const": "assistant"}, "content": _TEXT}
    return {
        "Completion": reply("text_completion", False, text=_TEXT),
        "CompletionChunk": reply("text_completion", True, text=_TEXT),
        "Chat": reply("chat.completion", False, message=_object((), **said, refusal=_NULL)),
        "ChatChunk": reply("chat.completion.chunk", True, delta=_object(("role",), **said)),
    }


def _predicting() -> dict[str, Schema]:
    number, inputs = (
        {"type": "number"},
        _list(_either(_TEXT, _read_by(Input, {})), minItems=1, maxItems=MOST_INPUTS),
    )
    prediction = _either(
        _object(words=_list(_TEXT), tags=_list(_TEXT)),
        _object(label={"enum": list(LABELS)}, probabilities=_object((), **dict.fromkeys(LABELS, number))),
        _object(answer=_TEXT, start=_INTEGER, end=_INTEGER, probability=number),
    )
    return {
        "PredictRequest": _read_by(PredictRequest, {"model": "One that augment made."}, inputs=inputs),
        "Predictions": _object(model=_TEXT, task=_TASK, predictions=_list(prediction)),
    }


def _training() -> dict[str, Schema]:
    number = {"type": "number"}
    numbers, moment = {"type": "object", "additionalProperties": number}, _either(number, _NULL)
    job = _object(
        ("curves",),
        id=_TEXT,
        kind={"enum": list(KINDS)},
        request={"type": "object"},
        status={"enum": list(STATUSES)},
        progress=number | {"minimum": 0, "maximum": 1},
        stage=_either(_object(name=_TEXT, done=_INTEGER, total=_INTEGER, note=_TEXT), _NULL),
        metrics=numbers,
        curves={"type": "object", "additionalProperties": _list(_list(number, minItems=2, maxItems=2))},
        result=_either(_object(model=_TEXT, metrics=numbers), _NULL),
        error=_either(_object(code=_TEXT, message=_TEXT, param=_either(_TEXT, _NULL)), _NULL),
        created=number,
        started=moment,
        finished=moment,
    )
    return {
        **{f"{kind.title()}Request": _read_by(fields, _TRAINING_MEANINGS) for kind, fields in KINDS.items()},
        "Upload": _object(("column",), file=_TEXT | {"format": "binary"}, column=_TEXT),
        "Dataset": _object(
            ("task",),
            task=_TASK,
            **dict.fromkeys(("id", "filename", "first"), _TEXT),
            examples=_INTEGER,
            keywords={"type": "boolean"},
            created=_INTEGER,
        ),
        "Datasets": _object(object={"const": "list"}, data=_list(ref("Dataset"))),
        "Job": job,
        "Jobs": _object(object={"const": "list"}, data=_list(ref("Job"))),
    }
