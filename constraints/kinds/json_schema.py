"""`json_schema`: the completion is one JSON value that is valid under a schema."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

from pydantic import BaseModel

from ...errors import InvalidRequest, TooComplex
from ...utils.fields import check_text
from ...utils.schemas import either
from .. import limits
from ..checker import Completion
from ..literals import spaced
from ..parse import Scope, parse
from ..tree import All, Constraint, Hints, JsonField, Started, conjuncts, prose_parts

if TYPE_CHECKING:  # `jsonschema` is slow to import, and most requests have no use for it
    from ..schemas.document import Document

_CHARACTERS = 200_000


def json_schema(schema: Mapping[str, Any] | bool | type[BaseModel]) -> Constraint:
    """The completion is one JSON value that is valid under the schema, or under a pydantic model's."""
    if schema is None:  # in a request, null counts as left out
        raise InvalidRequest("must be an object, a boolean or a pydantic model", "constraints.json_schema")
    return parse({"json_schema": schema})


@dataclass(frozen=True)
class JsonSchema(Constraint):
    text: str  # the schema as JSON
    contents: tuple[Constraint, ...]  # its `x-constraints`, as they were read
    document: "Document" = field(compare=False, repr=False)

    json_field = JsonField(
        "json_schema",
        either({"type": "object"}, {"type": "boolean"}),
        "The completion is one JSON value that is valid under this JSON Schema.",
    )

    @classmethod
    def read(cls, value: object, path: str, scope: Scope) -> list[Constraint]:
        from ..schemas.document import TEXT_CONSTRAINTS, Document

        if isinstance(value, type) and issubclass(value, BaseModel):
            value = value.model_json_schema()
        if not isinstance(value, Mapping | bool):
            raise InvalidRequest("must be an object, a boolean or a pydantic model", path)
        try:
            document = Document(text := _as_json(value, path), path, scope.nested)
        except RecursionError:
            raise TooComplex("is nested too deeply", path) from None
        nodes = [node.keywords for node in document.nodes.values()]
        return [cls(text, tuple(it[TEXT_CONSTRAINTS] for it in nodes if TEXT_CONSTRAINTS in it), document)]

    def check(self, completion: Completion, path: str) -> str | None:
        from ..schemas.validation import Validator

        try:
            try:
                value = read_value(completion.text)
            except ValueError as error:
                return f"is not JSON: {error}"
            return Validator(self.document).fault(self.document.root, value)
        except RecursionError:
            raise TooComplex("the value is nested too deeply to check", path) from None

    def compile(self) -> Started:
        from ..schemas.compiler import schema_dfa

        try:
            return schema_dfa(self.document)
        except RecursionError:
            raise TooComplex("is nested too deeply") from None

    def compile_after(self, prompt: str, path: str) -> Started:
        dfa, start = super().compile_after(prompt, path)
        after_space = dfa.table.item(start, dfa.alphabet.column(" "))
        return dfa, start if spaced(prompt, ("{",)) == [" {"] else after_space

    def children(self) -> tuple[Constraint, ...]:
        return self.contents

    def hints(self) -> Hints:
        holes = tuple(part for content in self.contents for part in prose_parts(content))
        return Hints(
            prose=False, format=True, tokens=self._tokens, outline=self._outline, json=True, holes=holes
        )

    @cached_property
    def _tokens(self) -> int:
        from ..schemas.budget import usual_tokens

        return usual_tokens(self.document.root)

    @cached_property
    def _outline(self) -> Constraint | None:
        from ..schemas.document import Document

        if not any(map(_asks_for_words, self.contents)):
            return None
        return JsonSchema(self.text, (), Document(self.text, self.document.root.path, lambda *_: All()))

    def describe(self) -> str:
        from ..schemas.wording import wording

        return wording(self.document)

    def results(self, text: str, prompt: str) -> dict[str, Any]:
        return {"parsed": read_value(text)}


def _asks_for_words(constraint: Constraint) -> bool:
    parts = conjuncts(constraint)
    return any(part.hints().literal or any(map(_asks_for_words, part.children())) for part in parts)


def read_value(text: str) -> Any:
    """Raises `ValueError` for what only Python takes for JSON, and for what it could not write back."""
    value = json.loads(text, parse_constant=_refuse, parse_float=_finite)
    json.dumps(value, ensure_ascii=False).encode()  # fails on a lone surrogate
    return value


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"{text[:40]} is not a finite number")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse(text)


def _as_json(schema: Mapping[str, Any] | bool, path: str) -> str:
    try:
        text = json.dumps(
            schema if isinstance(schema, bool) else dict(schema), ensure_ascii=False, allow_nan=False
        )
    except (TypeError, ValueError) as error:
        raise InvalidRequest(f"is not JSON: {error}", path) from None
    limits.check(len(text), _CHARACTERS, "characters in a schema", path)
    return check_text(text, path)
