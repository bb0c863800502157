"""The bodies of requests in OpenAI's protocol."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field

from ...decoding.request import MAX_TOKENS, MAX_TOP_LOGPROBS, REASONING_TOKENS, Decoding
from ...errors import InvalidRequest
from ...utils.fields import Fields, join

MAX_TOOLS = 128
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORT_TOKENS = dict(
    zip(get_args(Effort), (0, 128, 512, REASONING_TOKENS, 4096, 16_384, MAX_TOKENS), strict=True)
)
_ADVICE = {
    "min_p": "use top_p or top_k",
    "best_of": "use beams",
    "functions": "use tools",
    "function_call": "use tool_choice and tool_calls",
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


class Function(OpenAIFields):
    name: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")
    description: str = ""
    parameters: Any = None
    strict: bool = False  # every schema is enforced


class Tool(OpenAIFields):
    """It is also the form of a `tool_choice` that names one."""

    type: Literal["function"]
    function: Any


class FunctionCall(OpenAIFields):
    name: str
    arguments: str
    parsed_arguments: Any = None  # the official client adds it


class ToolCall(Tool):
    id: str
    index: int = 0  # left over from a stream


class NamedSchema(OpenAIFields):
    name: str = ""
    description: str = ""
    its_schema: Any = Field(alias="schema")
    strict: bool = False


class ResponseFormat(OpenAIFields):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: Any = None


class ChatMessage(OpenAIFields):
    INERT: ClassVar = {"refusal": [], "audio": [], "function_call": [], "annotations": [[]]}
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Any = None
    name: str = ""
    tool_calls: list[Any] = Field([], max_length=MAX_TOOLS)
    tool_call_id: str | None = None
    reasoning_content: str = ""  # of an earlier reply, which a thinking model is not meant to read again
    parsed: Any = None  # the official client adds it
    provider_specific_fields: Any = None  # and LiteLLM this


class _Shared(OpenAIFields, Decoding):
    INERT: ClassVar = {"min_p": [0]}
    response_format: Any = None
    stream_options: Any = None
    user: str | None = None  # it asks nothing of the reply


class CompletionRequest(_Shared):
    INERT: ClassVar = _Shared.INERT | {"best_of": [1], "echo": [False]}
    prompt: Any = ""
    suffix: str = ""
    logprobs: Literal[False] | Annotated[int, Field(ge=0, le=MAX_TOP_LOGPROBS)] = False


class ChatRequest(_Shared):
    INERT: ClassVar = _Shared.INERT | {
        "functions": [[]],
        "function_call": ["none", "auto"],
        "modalities": [["text"]],
        "store": [False],
        "metadata": [{}],
        "service_tier": ["auto", "default"],
        "verbosity": ["medium"],
        "audio": [],
        "moderation": [],
        "prediction": [],
        "web_search_options": [],
        "prompt_cache_options": [],
        "prompt_cache_retention": [],
    }
    messages: list[Any] = Field(min_length=1, max_length=4096)
    max_completion_tokens: int | None = Field(None, ge=1, le=MAX_TOKENS)
    reasoning_effort: Effort | None = None
    tools: list[Any] = Field([], max_length=MAX_TOOLS)
    tool_choice: Any = None
    parallel_tool_calls: bool = True  # it allows several calls in a reply, and Foreword makes one
    logprobs: bool = False
    top_logprobs: int = Field(0, ge=0, le=MAX_TOP_LOGPROBS)
    prompt_cache_key: str | None = None
    safety_identifier: str | None = None
