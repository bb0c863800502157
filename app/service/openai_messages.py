"""Reads OpenAI's messages into the three roles that every chat template knows."""

from typing import Any

from ...errors import InvalidRequest
from ...lm.chat import Message
from ...utils.fields import check_text
from .openai_fields import ChatMessage, FunctionCall, TextPart, ToolCall
from .tools import call_text, result_text


def read_messages(values: list[Any]) -> list[Message]:
    messages, called, after_result = list[Message](), dict[str | None, str](), False  # tools, by a call's id
    for at, value in enumerate(values):
        message = ChatMessage.read(value, path := f"messages[{at}]")
        if message.tool_calls and message.role != "assistant":
            raise InvalidRequest("belongs in a message of the assistant", f"{path}.tool_calls")
        lines = [] if message.tool_calls and not message.content else [_content(message.content, path)]
        for place, item in enumerate(message.tool_calls):
            call = ToolCall.read(item, its_path := f"{path}.tool_calls[{place}]")
            function = FunctionCall.read(call.function, f"{its_path}.function")
            called[call.id] = function.name
            lines.append(check_text(call_text(function.name, function.arguments), f"{its_path}.function"))
        role, text = "system" if message.role == "developer" else message.role, "\n".join(lines)
        if role == "tool":
            if message.tool_call_id not in called:
                raise InvalidRequest("must be the id of a call in an earlier message", f"{path}.tool_call_id")
            role, text = "user", result_text(called[message.tool_call_id], text)
        elif role == "user" and message.name:
            text = f"{check_text(message.name, f'{path}.name')}: {text}"
        if role == "user" and after_result:  # many templates want the roles to alternate
            text = f"{messages.pop().content}\n\n{text}"
        messages.append(Message(role, text))
        after_result = message.role == "tool"
    return messages


def _content(content: object, path: str) -> str:
    path = f"{path}.content"
    if isinstance(content, list):
        for at, part in enumerate(content):
            if isinstance(part, dict) and part.get("type", "text") != "text":
                raise InvalidRequest("only text parts are supported", f"{path}[{at}].type")
        content = "\n".join(TextPart.read(part, f"{path}[{at}]").text for at, part in enumerate(content))
    return check_text(content, path)
