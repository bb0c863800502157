"""Tool calls for any model. One request picks the tool, and a second writes its arguments."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...constraints import Constraint
from ...constraints.parse import parse
from ...decoding.request import Request
from ...errors import ForewordError, InvalidRequest
from ...lm.chat import BEGUN, Message
from ...utils.fields import check_text
from .openai_fields import Function, Tool
from .tool_picking import Picking

_SCHEMA = "constraints.json_schema"
_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}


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

    def picking(self, messages: Sequence[Message]) -> Picking:
        descriptions = {name: tool.described["description"] for name, tool in self.offered.items()}
        return Picking(descriptions, self.required, messages)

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
        if "type" not in schema:  # the added type would hide that it is no schema at all
            schema_constraint(schema, f"{path}.parameters")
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
        fault = "asks for a tool that is not in tools" if values else "needs at least one tool in tools"
        raise InvalidRequest(fault, "tool_choice")
    return Tools(offered, True)


def schema_constraint(schema: object, path: str) -> Constraint:
    """Its errors name `path`, where the client put the schema."""
    try:
        return parse({"json_schema": schema})
    except ForewordError as error:
        error.param = path + (error.param or _SCHEMA).removeprefix(_SCHEMA)
        raise
