"""JSON Schemas of the bodies. Field names and bounds come from the classes that read them."""

from typing import Any, get_args

from pydantic import TypeAdapter

from ... import errors
from ...constraints import Report
from ...constraints.parse import RangeFields, fields_model, json_fields
from ...decoding import Response
from ...decoding.request import MAX_BIAS, MAX_STOPS, Request
from ...training.augment.examples import LABELS, TaskName
from ...utils.schemas import INTEGER, NULL, PHRASE, TEXT, Schema, array, either, read_by, record, ref
from ..jobs.job import STATUSES
from ..jobs.kinds import KINDS
from . import openai_schemas
from .checking import CheckRequest
from .predicting import MOST_INPUTS, Input, PredictRequest

_TASK = {"enum": list(get_args(TaskName))}
_MEANINGS = {
    "model": "An entry of /v1/models. Default: the first.",
    "prompt": "The text to continue.",
    "constraints": "What the completion must satisfy.",
    "max_tokens": "Left out, it follows from the constraints, and leaves room for a chat's reply.",
    "decoding": "Left out, it follows from the other fields, then from the model.",
    "beams": "For beam search only.",
    "length_penalty": "For beam search only. 0 seeks the likeliest text, and 1 the likeliest tokens.",
    "mbr": "For beam search only. Picks the finished beam that is most like the others.",
    "temperature": "For sample and smc only. 0 is greedy.",
    "particles": "For smc only: the texts that it weighs for each one returned.",
    "tell": "Whether the model reads the constraints in words. Default: where it can.",
    "finish": "sentence: prose ends where a sentence does, if the constraints and max_tokens allow.",
    "presence_penalty": "Taken off the logit of each token that the completion holds.",
    "frequency_penalty": "The same, for each time that it holds it.",
    "logit_bias": "Added to the logits, by token id. The constraints hold whatever it says.",
    "stop": "Ends the completion only where the text before it satisfies the constraints.",
    "strength": "Under bayes: 1 is Bayes' rule, and less lets keywords come later.",
    "weight": "Under geometric: the HMM's share.",
    "stream": "Reply with server-sent events.",
    "chat": "Put the prompt in the model's chat template.",
    "chat_template_kwargs": "Variables for the chat template, such as enable_thinking.",
    "max_reasoning_tokens": "For a thinking model, before the reply. They do not count towards max_tokens.",
    "reasoning_effort": "Sets max_reasoning_tokens.",
    "explain": "Add each token's probabilities.",
    "suffix": "Text that follows the completion, which leads into it. It is not returned.",
    "logprobs": "Add each token's log-probability under the unguided model, and the likeliest in its place.",
}
_TRAINING_MEANINGS = {
    "name": "The new model's.",
    "model": "The model to start from: an entry of /v1/models. Default: the first; for augment, DistilBERT.",
    "dataset": "A data set's id. augment needs one, and so does finetune without keywords.",
    "teacher": "An installed model, which writes the examples if there is no dataset. Default: model.",
    "test": "A data set's id. Default: a tenth of dataset.",
    "rules": "The rules' text. Default: the paper's.",
    "related": "Pairs of related words, beside those of the worker's WordNet.",
    "prompts": "A data set's id.",
    "steps": "Of gradient descent; for distill, passes of EM.",
    "minutes": "A time budget.",
    "words": "To avoid. Default: the public LDNOOBW list.",
    "weight": "Of the pseudo-semantic loss.",
}


def components() -> dict[str, Schema]:
    return _constraints() | _requests() | _replies() | openai_schemas.replies() | _training() | _predicting()


def _constraints() -> dict[str, Schema]:
    fields = json_fields()
    meanings = {field.name: field.description for field in fields if field.description}
    return {
        "Range": read_by(RangeFields, {}) | {"minProperties": 1},
        **{name: schema for field in fields for name, schema in field.definitions().items()},
        "Constraints": read_by(fields_model(), meanings, **{f.name: f.schema for f in fields if f.schema}),
    }


def _requests() -> dict[str, Schema]:
    shared = {"constraints": ref("Constraints"), "stop": either(PHRASE, array(PHRASE, maxItems=MAX_STOPS))}
    shared["logit_bias"] = {
        "type": "object",
        "propertyNames": {"pattern": "^[0-9]{1,9}$"},
        "additionalProperties": {"type": "number", "minimum": -MAX_BIAS, "maximum": MAX_BIAS},
    }
    return {
        "Request": read_by(Request, _MEANINGS, **shared),
        "CheckRequest": read_by(CheckRequest, _MEANINGS, **shared),
        **openai_schemas.requests(_MEANINGS, shared),
    }


def _replies() -> dict[str, Schema]:
    adapters: Any = [(kind, "validation", TypeAdapter(kind)) for kind in (Response, Report)]
    _, generated = TypeAdapter.json_schemas(adapters, ref_template=ref("{model}")["$ref"])
    codes = sorted(
        {getattr(errors, name).code for name in errors.__all__} | {errors.ContextOverflow.OPENAI_CODE}
    )
    return {
        **generated["$defs"],
        "Piece": either(record(index=INTEGER, text=PHRASE), record(reasoning=PHRASE)),
        "Error": record(error=record(code={"enum": codes}, message=TEXT, param=either(TEXT, NULL))),
        "Health": record(status={"const": "ok"}),
        "Models": record(object={"const": "list"}, data=array(ref("Model"))),
        "Model": record(
            ("base", "error", "task"),
            task=_TASK,
            **dict.fromkeys(("id", "owned_by", "base", "error"), TEXT),
            object={"const": "model"},
            created=INTEGER,
            hmm_states=either(INTEGER, NULL),
        ),
    }


def _predicting() -> dict[str, Schema]:
    number = {"type": "number"}
    inputs = array(either(TEXT, read_by(Input, {})), minItems=1, maxItems=MOST_INPUTS)
    prediction = either(
        record(words=array(TEXT), tags=array(TEXT)),
        record(label={"enum": list(LABELS)}, probabilities=record((), **dict.fromkeys(LABELS, number))),
        record(answer=TEXT, start=INTEGER, end=INTEGER, probability=number),
    )
    return {
        "PredictRequest": read_by(PredictRequest, {"model": "One that augment made."}, inputs=inputs),
        "Predictions": record(model=TEXT, task=_TASK, predictions=array(prediction)),
    }


def _training() -> dict[str, Schema]:
    number = {"type": "number"}
    numbers, moment = {"type": "object", "additionalProperties": number}, either(number, NULL)
    job = record(
        ("curves",),
        id=TEXT,
        kind={"enum": list(KINDS)},
        request={"type": "object"},
        status={"enum": list(STATUSES)},
        progress=number | {"minimum": 0, "maximum": 1},
        stage=either(record(name=TEXT, done=INTEGER, total=INTEGER, note=TEXT), NULL),
        metrics=numbers,
        curves={"type": "object", "additionalProperties": array(array(number, minItems=2, maxItems=2))},
        result=either(record(model=TEXT, metrics=numbers), NULL),
        error=either(record(code=TEXT, message=TEXT, param=either(TEXT, NULL)), NULL),
        created=number,
        started=moment,
        finished=moment,
    )
    return {
        **{f"{kind.title()}Request": read_by(fields, _TRAINING_MEANINGS) for kind, fields in KINDS.items()},
        "Upload": record(("column",), file=TEXT | {"format": "binary"}, column=TEXT),
        "Dataset": record(
            ("task", "column", "encoding"),
            task=_TASK,
            **dict.fromkeys(("id", "filename", "first", "column", "encoding"), TEXT),
            examples=INTEGER,
            keywords={"type": "boolean"},
            created=INTEGER,
        ),
        "Datasets": record(object={"const": "list"}, data=array(ref("Dataset"))),
        "Job": job,
        "Jobs": record(object={"const": "list"}, data=array(ref("Job"))),
    }
