"""Reads requests in OpenAI's protocol into Foreword's own."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from ...decoding.request import MAX_ROWS, Decoding, Request, checked, refuse_stray_constraints
from ...errors import InvalidRequest
from ...lm.chat import Message
from ...utils.fields import Fields, check_text, join

_ADVICE = {
    "logprobs": "POST /generate has `explain`",
    "suffix": "use constraints.ends_with",
    "logit_bias": "use constraints.include and constraints.exclude",
    "frequency_penalty": "use repetition_penalty",
    "presence_penalty": "use repetition_penalty",
    "best_of": "use beams",
    "response_format": "use constraints.regex",
}


class OpenAIFields(Fields):
    # The fields that cannot be honoured, each with the values besides null that ask for nothing.
    INERT: ClassVar[dict[str, list[object]]] = {}

    @classmethod
    def read(cls, value: object, path: str = "") -> Self:
        if isinstance(value, Mapping):
            for name, inert in cls.INERT.items():
                if not any(_same(value.get(name), allowed) for allowed in [None, *inert]):
                    advice = f"leave it out, or send {json.dumps(inert[0])}" if inert else "leave it out"
                    advice = _ADVICE.get(name, advice)
                    raise InvalidRequest(f"{name} is not supported; {advice}", join(path, name))
            value = {name: item for name, item in value.items() if name not in cls.INERT}
        return super().read(value, path)


def _same(a: object, b: object) -> bool:
    return a == b and isinstance(a, bool) == isinstance(b, bool)


class StreamOptions(OpenAIFields):
    INERT: ClassVar = {"include_obfuscation": [False]}
    include_usage: bool = False


class TextPart(OpenAIFields):
    INERT: ClassVar = {"prompt_cache_breakpoint": []}
    type: Literal["text"]
    text: str


class ChatMessage(OpenAIFields):
    INERT: ClassVar = {
        "name": [],
        "refusal": [],
        "parsed": [],
        "audio": [],
        "function_call": [],
        "tool_calls": [[]],
        "annotations": [[]],
    }
    role: Literal["system", "developer", "user", "assistant"]
    content: Any


class _Shared(OpenAIFields, Decoding):
    INERT: ClassVar = {
        "frequency_penalty": [0],
        "presence_penalty": [0],
        "logit_bias": [{}],
        "logprobs": [False],
    }
    stream_options: Any = None
    user: str | None = None  # it asks nothing of the reply


class CompletionRequest(_Shared):
    INERT: ClassVar = _Shared.INERT | {"best_of": [1], "echo": [False], "suffix": [""]}
    prompt: Any = ""


class ChatRequest(_Shared):
    INERT: ClassVar = _Shared.INERT | {
        "tools": [[]],
        "tool_choice": ["none", "auto"],
        "parallel_tool_calls": [True, False],
        "functions": [[]],
        "function_call": ["none", "auto"],
        "response_format": [{"type": "text"}],
        "modalities": [["text"]],
        "top_logprobs": [0],
        "store": [False],
        "metadata": [{}],
        "service_tier": ["auto", "default"],
        "reasoning_effort": ["none"],
        "verbosity": ["medium"],
        "audio": [],
        "moderation": [],
        "prediction": [],
        "web_search_options": [],
        "prompt_cache_options": [],
        "prompt_cache_retention": [],
    }
    messages: list[Any] = Field(min_length=1, max_length=4096)
    max_completion_tokens: int | None = Field(None, ge=1, le=4096)
    prompt_cache_key: str | None = None
    safety_identifier: str | None = None


@dataclass(frozen=True)
class ParsedRequest:
    requests: list[Request]  # one for each prompt
    include_usage: bool
    messages: list[Message] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # what the client calls a request's fields


def read_completion(body: object) -> ParsedRequest:
    refuse_stray_constraints(body)
    fields = CompletionRequest.read(body)
    prompts = fields.prompt if isinstance(fields.prompt, list) else [fields.prompt]
    if not prompts or not all(isinstance(prompt, str) for prompt in prompts):
        raise InvalidRequest("must be a string or a list of strings; token ids are not supported", "prompt")
    if len(prompts) * fields.n > MAX_ROWS:
        raise InvalidRequest(f"its prompts × n pass the limit of {MAX_ROWS} texts", "prompt")
    request = checked(_decoding(fields))
    return ParsedRequest(
        [request.model_copy(update={"prompt": prompt}) for prompt in prompts], _include_usage(fields)
    )


def read_chat(body: object) -> ParsedRequest:
    refuse_stray_constraints(body)
    fields = ChatRequest.read(body)
    messages = [_message(item, f"messages[{at}]") for at, item in enumerate(fields.messages)]
    given, names = _decoding(fields), {"prompt": "messages"}
    if (most := fields.max_completion_tokens) is not None:
        if given.setdefault("max_tokens", most) != most:
            raise InvalidRequest("differs from max_tokens; send one of them", "max_completion_tokens")
        names["max_tokens"] = "max_completion_tokens"
    return ParsedRequest([checked(given)], _include_usage(fields), messages, names)


def _decoding(fields: _Shared) -> dict[str, object]:
    """OpenAI's clients send sampling settings whatever the mode, where `/generate` would refuse them."""
    given = {name: getattr(fields, name) for name in fields.model_fields_set & set(Decoding.model_fields)}
    searches = fields.decoding in ("greedy", "beam") or "beams" in given
    idle = {name for name in ("temperature", "top_p") if searches and given.get(name) == 1}
    if fields.temperature == 0:
        idle |= {"top_p", "top_k", "seed"}  # none of them changes the likeliest token
    given = {name: value for name, value in given.items() if name not in idle}
    if fields.temperature == 0 and fields.n > 1 and not searches:
        given |= {"temperature": 1.0, "top_k": 1}  # the greedy text, n times
    return given


def _include_usage(fields: _Shared) -> bool:
    options = {} if fields.stream_options is None else fields.stream_options
    return StreamOptions.read(options, "stream_options").include_usage


def _message(value: object, path: str) -> Message:
    message, path = ChatMessage.read(value, path), f"{path}.content"
    content = message.content
    if isinstance(content, list):
        for at, part in enumerate(content):
            if isinstance(part, dict) and part.get("type", "text") != "text":
                raise InvalidRequest("only text parts are supported", f"{path}[{at}].type")
        content = "\n".join(TextPart.read(part, f"{path}[{at}]").text for at, part in enumerate(content))
    return Message("system" if message.role == "developer" else message.role, check_text(content, path))
