"""Reads OpenAI's messages into the three roles that every chat template knows."""

from typing import Any

from ...errors import InvalidRequest
from ...lm.chat import Message
from ...utils.fields import check_text
from .openai_fields import ChatMessage, FunctionCall, TextPart, ToolCall

USE_RESULTS = "Now answer me in plain words, with what you have learnt."  # or a small model repeats them


def read_messages(values: list[Any]) -> list[Message]:
    """A call and its result join the user's turn. A small model would copy a call that it read as its own."""
    messages, calls, joins = list[Message](), dict[str | None, FunctionCall](), False  # calls are by id
    read = [ChatMessage.read(value, f"messages[{at}]") for at, value in enumerate(values)]
    # A small model opens its reply with any name that it reads, so names are shown only to tell users apart.
    several = len({message.name for message in read if message.role == "user"} - {""}) > 1
    for at, message in enumerate(read):
        path = f"messages[{at}]"
        if message.tool_calls and message.role != "assistant":
            raise InvalidRequest("belongs in a message of the assistant", f"{path}.tool_calls")
        for place, item in enumerate(message.tool_calls):
            call = ToolCall.read(item, its_path := f"{path}.tool_calls[{place}]")
            calls[call.id] = FunctionCall.read(call.function, f"{its_path}.function")
        if message.tool_calls and not message.content:
            joins = True
            continue
        role, text = (
            "system" if message.role == "developer" else message.role,
            _content(message.content, path),
        )
        if role == "tool":
            if not (function := calls.get(message.tool_call_id)):
                raise InvalidRequest("must be the id of a call in an earlier message", f"{path}.tool_call_id")
            role, text = "user", result_text(function.name, function.arguments, text)
        elif message.name and role == "user" and several:
            text = f"{message.name}: {text}"
        if joins and messages and role == messages[-1].role == "user":  # templates want roles to alternate
            text = f"{messages.pop().content}\n{text}"
        messages.append(Message(role, check_text(text, path)))
        joins = message.role == "tool"
    if not messages:
        raise InvalidRequest("must have a message with content", "messages")
    if joins and messages[-1].role == "user":
        messages.append(Message("user", f"{messages.pop().content}\n{USE_RESULTS}"))
    return messages


def result_text(name: str, arguments: str, result: str) -> str:
    return f"The tool {name}, given {arguments}, returned: {result}"


def _content(content: object, path: str) -> str:
    path = f"{path}.content"
    if isinstance(content, list):
        for at, part in enumerate(content):
            if isinstance(part, dict) and part.get("type", "text") != "text":
                raise InvalidRequest("only text parts are supported", f"{path}[{at}].type")
        content = "\n".join(TextPart.read(part, f"{path}[{at}]").text for at, part in enumerate(content))
    return check_text(content, path)
