"""Tool calls for any model. One request picks the tool, and a second writes its arguments."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...constraints import Constraint
from ...constraints.parse import parse
from ...decoding import Response
from ...decoding.request import Request, checked
from ...errors import ForewordError, InvalidRequest
from ...lm.chat import BEGUN, Message
from ...utils.fields import check_text
from .openai_fields import Function, Tool

_SCHEMA = "constraints.json_schema"
_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}
USE_RESULTS = "Now answer me in plain words, with what you have learnt."  # or a small model repeats them
_NONE = "none needed"  # which no tool can be named
_SURE = 0.8  # the probability of `_NONE` past which no tool is called
_TURNS, _RECENT = 3, 1500  # messages, and their characters, by which a tool is picked
_PICKING = """Each request goes to the tool that fits it, or to none.

Tools:
- play_music: Play a song.
{tools}

Request: Put on some jazz.
Tool: play_music

Request: Why is the sea salty?
Tool: none needed

Request: Play something calm.
The tool play_music, given {{"style": "calm"}}, returned: playing
{use}
Tool: none needed

Request: {request}
Tool:"""


class Offered(NamedTuple):
    described: dict[str, Any]
    arguments: Constraint
    path: str  # of its parameters in the request


@dataclass(frozen=True)
class Tools:
    offered: dict[str, Offered]  # by name
    required: bool

    def told(self, messages: Sequence[Message]) -> list[Message]:
        """The tools join the system message."""
        listed = "\n".join(json.dumps(tool.described, ensure_ascii=False) for tool in self.offered.values())
        text = f"You can call these tools, by replying with a name and arguments in JSON:\n{listed}"
        if messages[0].role == "system":
            return [Message("system", f"{messages[0].content}\n\n{text}"), *messages[1:]]
        return [Message("system", text), *messages]

    def picking(self, request: Request, messages: Sequence[Message]) -> Request:
        """A few-shot prompt, which small models follow better than an instruction."""
        tools = (f"- {name}: {tool.described['description']}".strip() for name, tool in self.offered.items())
        turns = [content for role, content in messages if role != "system"][-_TURNS:]
        prompt = _PICKING.format(tools="\n".join(tools), request="\n".join(turns)[-_RECENT:], use=USE_RESULTS)
        options = [*self.offered, *[_NONE] * (not self.required)]
        return checked({"model": request.model, "prompt": prompt, "constraints": {"choice": options}})

    def picked(self, response: Response, messages: Sequence[Message]) -> str | None:
        """The tool in the answer to `picking`, unless the model would rather reply in words."""
        chances = dict(response.probabilities or {})
        none, tool = chances.pop(_NONE, 0.0), max(chances, key=chances.__getitem__)
        # A small model leans towards none. Once a result is in, that is right, and it ends a loop of calls.
        enough = chances[tool] if messages[-1].content.endswith(USE_RESULTS) else _SURE
        return None if none > enough else tool

    def calling(self, name: str, request: Request) -> tuple[Request, Message]:
        """The request for the arguments, and the reply's beginning. `constraints` is for replies in words."""
        fields = {"constraints": self.offered[name].arguments, "tell": False, "stop": None, "min_tokens": 0}
        return request.model_copy(update=fields), Message(BEGUN, f'{{"name": "{name}", "arguments":')


def read_tools(values: list[Any], tool_choice: object) -> Tools | None:
    """None if none may be called. A schema that cannot be enforced is refused, whichever tool is picked."""
    offered = dict[str, Offered]()
    for at, value in enumerate(values):
        function = Function.read(Tool.read(value, f"tools[{at}]").function, path := f"tools[{at}].function")
        if function.name in offered:
            raise InvalidRequest("is the name of an earlier tool too", f"{path}.name")
        schema = function.parameters or _NO_PARAMETERS
        if not isinstance(schema, dict) or schema.get("type", "object") != "object":
            raise InvalidRequest("must be the schema of an object", f"{path}.parameters")
        described = {"name": function.name, "description": function.description, "parameters": schema}
        check_text(json.dumps(described, ensure_ascii=False), path)
        arguments = schema_constraint({"type": "object"} | schema, f"{path}.parameters")
        offered[function.name] = Offered(described, arguments, f"{path}.parameters")
    if tool_choice in (None, "auto", "none"):
        return Tools(offered, False) if offered and tool_choice != "none" else None
    if isinstance(tool_choice, dict):
        name = Function.read(Tool.read(tool_choice, "tool_choice").function, "tool_choice.function").name
        offered = {name: offered[name]} if name in offered else {}
    elif tool_choice != "required":
        raise InvalidRequest("must be 'none', 'auto', 'required' or a function", "tool_choice")
    if not offered:
        raise InvalidRequest("asks for a tool that is not in tools", "tool_choice")
    return Tools(offered, True)


def schema_constraint(schema: object, path: str) -> Constraint:
    """Its errors name `path`, where the client put the schema."""
    try:
        return parse({"json_schema": schema})
    except ForewordError as error:
        error.param = path + (error.param or _SCHEMA).removeprefix(_SCHEMA)
        raise


def result_text(name: str, arguments: str, result: str) -> str:
    return f"The tool {name}, given {arguments}, returned: {result}"
