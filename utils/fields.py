"""Strict JSON objects, whose faults become `InvalidRequest` with the path of the field."""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import takewhile
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from ..errors import InvalidRequest

__all__: list[str] = []


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @classmethod
    def read(cls, value: object, path: str = "") -> Self:
        """A field that is null counts as left out."""
        if not isinstance(value, Mapping):
            message = "must be a JSON object" if path else "a request is a JSON object"
            raise InvalidRequest(message, path or None)
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for name in value:
            if name not in known:
                shown = str(name)[:80].encode(errors="replace").decode()
                nearest = get_close_matches(shown.lower(), known, n=1, cutoff=0.55)
                hint = f"did you mean {nearest[0]!r}?" if nearest else f"the fields are {', '.join(known)}"
                raise InvalidRequest(f"unknown field {shown!r}; {hint}", join(path, shown))
        try:
            return cls.model_validate({name: item for name, item in value.items() if item is not None})
        except ValidationError as error:
            errors = error.errors()
            of_field = (it for it in errors if it["loc"][0] == errors[0]["loc"][0])
            # Of the faults in a union such as `False | int`, the literal says the least.
            first = next((it for it in of_field if it["type"] != "literal_error"), errors[0])
            message = first["msg"].replace("Input should", "must").replace("Field required", "is required")
            message = message.replace("List should", "must").replace(" after validation", "")
            name, *inside = first["loc"]
            places = "".join(f"[{at}]" for at in takewhile(lambda at: isinstance(at, int), inside))
            raise InvalidRequest(message, join(path, str(name)) + places) from None


def join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def check_text(value: object, path: str) -> str:
    if not isinstance(value, str):
        raise InvalidRequest("must be a string", path)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise InvalidRequest("is not valid Unicode: it holds a lone surrogate", path) from None
    return value


def parse_json(text: str | bytes, what: str | None = None) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InvalidRequest(f"not valid JSON: {error}", what) from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """JSON readers keep only the last of two `exclude` fields, which would silently drop bans."""
    result = {}
    for name, value in pairs:
        if name in result:
            raise ValueError(f"the field {name!a} is given twice")
        result[name] = value
    return result
