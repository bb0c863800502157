"""JSON Schemas of the bodies in OpenAI's protocol."""

from ...utils.schemas import INTEGER, NULL, PHRASE, TEXT, Schema, array, either, read_by, record, ref
from . import openai_fields as fields


def requests(meanings: dict[str, str], shared: dict[str, Schema]) -> dict[str, Schema]:
    """`shared` has the schemas of the fields that they have in common with `/generate`."""
    schema = either({"type": "object"}, {"type": "boolean"})
    named = read_by(fields.NamedSchema, {}, schema=schema)
    shared = shared | {
        "stream_options": read_by(fields.StreamOptions, {}),
        "response_format": read_by(fields.ResponseFormat, {}, json_schema=named),
    }
    tool = read_by(fields.Tool, {}, function=read_by(fields.Function, {}, parameters=schema))
    call = read_by(fields.ToolCall, {}, function=read_by(fields.FunctionCall, {}))
    content = either(TEXT, array(read_by(fields.TextPart, {})))
    return {
        "CompletionRequest": read_by(
            fields.CompletionRequest,
            meanings,
            **shared,
            prompt=either(TEXT, array(TEXT, minItems=1)),
            suffix=either(PHRASE, {"const": ""}),
        ),
        "ChatRequest": read_by(
            fields.ChatRequest,
            meanings,
            **shared,
            messages=array(
                read_by(fields.ChatMessage, {}, content=content, tool_calls=array(call)), minItems=1
            ),
            tools=array(tool, maxItems=fields.MAX_TOOLS),
            tool_choice=either({"enum": ["none", "auto", "required"]}, tool),
        ),
    }


def replies() -> dict[str, Schema]:
    counts = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), INTEGER)
    details = {"completion_tokens_details": record(reasoning_tokens=INTEGER)}
    usage = record(tuple(details), **counts, **details)

    def reply(kind: str, streamed: bool, logprobs: Schema, **content: Schema) -> Schema:
        choice = record(
            ("matches",) * streamed,
            index=INTEGER,
            **content,
            logprobs=either(logprobs, NULL),
            finish_reason={"enum": ["stop", "length", "tool_calls", *[None] * streamed]},
            matches=array(ref("Match")),
        )
        return record(
            ("usage",) * streamed,
            id=TEXT,
            object={"const": kind},
            created=INTEGER,
            model=TEXT,
            choices=array(choice),
            usage=either(usage, NULL) if streamed else usage,
        )

    number, by_token = {"type": "number"}, record(content=array(ref("TokenLogprob")), refusal=NULL)
    by_field = record(
        tokens=array(TEXT),
        token_logprobs=array(number),
        top_logprobs=array({"type": "object", "additionalProperties": number}),
        text_offset=array(INTEGER),
    )
    said = {"role": {"const": "assistant"}, "content": either(TEXT, NULL), "reasoning_content": TEXT}
    call = {"id": TEXT, "type": {"const": "function"}, "function": record(name=TEXT, arguments=TEXT)}
    piece = call | {"index": INTEGER, "function": record(("name",), name=TEXT, arguments=TEXT)}
    seldom = ("reasoning_content", "tool_calls")
    message = record(seldom, **said, refusal=NULL, tool_calls=array(record((), **call)))
    delta = record(("role", *seldom), **said, tool_calls=array(record(("id", "type"), **piece)))
    return {
        "Completion": reply("text_completion", False, by_field, text=TEXT),
        "CompletionChunk": reply("text_completion", True, by_field, text=TEXT),
        "Chat": reply("chat.completion", False, by_token, message=message),
        "ChatChunk": reply("chat.completion.chunk", True, by_token, delta=delta),
    }
