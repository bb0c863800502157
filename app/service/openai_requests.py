"""Reads requests in OpenAI's protocol into Foreword's own."""

from dataclasses import dataclass, field

from ...decoding.request import BEAM_FIELDS, MAX_ROWS, Decoding, Request, checked, refuse_stray_constraints
from ...errors import InvalidRequest
from ...lm.chat import Message
from .openai_fields import (
    EFFORT_TOKENS,
    ChatRequest,
    CompletionRequest,
    NamedSchema,
    ResponseFormat,
    StreamOptions,
)
from .openai_messages import read_messages
from .tools import Tools, read_tools, schema_constraint

_FORMAT = "response_format.json_schema.schema"
Body = CompletionRequest | ChatRequest


@dataclass(frozen=True)
class ParsedRequest:
    requests: list[Request]  # one for each prompt
    include_usage: bool
    messages: list[Message] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # what the client calls a request's fields
    tools: Tools | None = None


def read_completion(body: object) -> ParsedRequest:
    refuse_stray_constraints(body)
    fields = CompletionRequest.read(body)
    prompts = fields.prompt if isinstance(fields.prompt, list) else [fields.prompt]
    if not prompts or not all(isinstance(prompt, str) for prompt in prompts):
        raise InvalidRequest("must be a string or a list of strings; token ids are not supported", "prompt")
    if len(prompts) * fields.n > MAX_ROWS:
        raise InvalidRequest(f"its prompts × n pass the limit of {MAX_ROWS} texts", "prompt")
    logprobs = None if fields.logprobs is False else fields.logprobs
    request = _request(_decoding(fields) | {"suffix": fields.suffix, "logprobs": logprobs}, fields)
    requests = [request.model_copy(update={"prompt": prompt}) for prompt in prompts]
    return ParsedRequest(requests, _include_usage(fields), names=_names(fields))


def read_chat(body: object) -> ParsedRequest:
    refuse_stray_constraints(body)
    fields = ChatRequest.read(body)
    messages, tools = read_messages(fields.messages), read_tools(fields.tools, fields.tool_choice)
    if fields.top_logprobs and not fields.logprobs:
        raise InvalidRequest("needs logprobs to be true", "top_logprobs")
    given = _decoding(fields) | {"logprobs": fields.top_logprobs if fields.logprobs else None}
    if fields.reasoning_effort:
        given.setdefault("max_reasoning_tokens", EFFORT_TOKENS[fields.reasoning_effort])
    names = _names(fields) | {"prompt": "messages"}
    if (most := fields.max_completion_tokens) is not None:
        if given.setdefault("max_tokens", most) != most:
            raise InvalidRequest("differs from max_tokens; send one of them", "max_completion_tokens")
        names["max_tokens"] = "max_completion_tokens"
    return ParsedRequest([_request(given, fields)], _include_usage(fields), messages, names, tools)


def _request(given: dict[str, object], fields: Body) -> Request:
    """`response_format` joins the constraints."""
    request = checked(given)
    wanted = ResponseFormat.read(fields.response_format or {"type": "text"}, "response_format")
    if wanted.type != "json_schema" and wanted.json_schema is not None:
        raise InvalidRequest("needs the type 'json_schema'", "response_format.json_schema")
    if wanted.type == "text":
        return request
    schema: object = {"type": "object"}
    if wanted.type == "json_schema":
        schema = NamedSchema.read(wanted.json_schema, "response_format.json_schema").its_schema
    return request.model_copy(
        update={"constraints": request.constraints & schema_constraint(schema, _FORMAT)}
    )


def _names(fields: Body) -> dict[str, str]:
    return {"constraints.json_schema": _FORMAT} if fields.response_format else {}


def _decoding(fields: Body) -> dict[str, object]:
    """OpenAI's clients send sampling settings whatever the mode, where `/generate` would refuse them."""
    given = {name: getattr(fields, name) for name in fields.model_fields_set & set(Decoding.model_fields)}
    searches = fields.decoding in ("greedy", "beam") or bool(given.keys() & BEAM_FIELDS)
    idle = {name for name in ("temperature", "top_p") if searches and given.get(name) == 1}
    if fields.temperature == 0:
        idle |= {"top_p", "top_k", "seed"}  # none of them changes the likeliest token
    given = {name: value for name, value in given.items() if name not in idle}
    if fields.temperature == 0 and fields.n > 1 and not searches:
        given |= {"temperature": 1.0, "top_k": 1}  # the greedy text, n times
    return given


def _include_usage(fields: Body) -> bool:
    options = {} if fields.stream_options is None else fields.stream_options
    return StreamOptions.read(options, "stream_options").include_usage
