"""The last check: `jsonschema`, with formats asserted and `x-constraints` judged by the checker."""

import json
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any
from urllib.parse import quote

from jsonschema import Draft7Validator, Draft202012Validator, FormatChecker, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend
from referencing import Registry

from .. import limits
from ..checker import Completion
from ..literals import TemplateText
from .document import TEXT_CONSTRAINTS, Document, Node
from .formats import FORMATS
from .patterns import matches

_STEPS, _STEPS_FOR_A_MATCH = 500_000, 20  # a few nested `allOf` and `$ref` can make their number exponential
_ASCII = "".join(map(chr, range(128)))
Errors = Iterator[ValidationError]


def exact(number: float) -> Fraction:
    """A number as it was written: 0.07 is seven hundredths, which no float is."""
    return Fraction(number if number == int(number) else repr(number))


def canonical(text: str) -> str:
    """The same for two JSON texts just if JSON Schema counts their values as equal."""
    value = json.loads(
        text, parse_float=lambda it: int(number) if (number := float(it)).is_integer() else number
    )
    return json.dumps(value, sort_keys=True)


def shorten(message: str) -> str:
    """The library's messages start with the whole value, and end with the reason."""
    return message if len(message) <= 300 else f"{message[:100]} … {message[-200:]}"


def _format_checker() -> FormatChecker:
    checker, known = FormatChecker(()), Draft202012Validator.FORMAT_CHECKER
    checker.checkers = {name: it for name, it in known.checkers.items() if name in (*FORMATS, "regex")}
    for name in ("uri", "uri-reference"):  # an IRI is a URI once it is percent-encoded (RFC 3987, 3.1)
        checker.checks(name.replace("uri", "iri"))(
            lambda it, name=name: not isinstance(it, str) or known.conforms(quote(it, _ASCII), name)
        )
    return checker


FORMAT_CHECKER = _format_checker()


class Validator:
    """Its methods replace the library's keywords that would resolve, backtrack, round or search a list."""

    def __init__(self, document: Document) -> None:
        self._nodes, self._steps = document.nodes, 0
        self._enums: dict[int, set[str]] = {}
        own = {
            "$ref": self._reference,
            "enum": self._enum,
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "multipleOf": self._multiple_of,
            "dependencies": Draft7Validator.VALIDATORS["dependencies"],
            TEXT_CONSTRAINTS: self._text,
        }
        counted = {name: self._counted(it) for name, it in (document.draft.VALIDATORS | own).items()}
        self._validator = extend(document.draft, counted)(
            {}, format_checker=FORMAT_CHECKER, registry=Registry()
        )

    def accepts(self, node: Node, value: object) -> bool:
        return self._validator.evolve(schema=node.schema).is_valid(value)

    def fault(self, node: Node, value: object) -> str | None:
        error = best_match(self._validator.evolve(schema=node.schema).iter_errors(value))
        return error and f"{error.json_path}: {shorten(error.message)}"

    def _spend(self, steps: int) -> None:
        self._steps += steps
        limits.check(self._steps, _STEPS, "steps to check values against a schema")

    def _counted(self, keyword: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: self._spend(1) or keyword(*arguments)

    def _matches(self, pattern: str, text: str) -> bool:
        self._spend(_STEPS_FOR_A_MATCH)
        return matches(pattern, text)

    def _enum(self, validator: Any, values: list[object], value: object, schema: object) -> Errors:
        if id(values) not in self._enums:
            self._enums[id(values)] = {canonical(json.dumps(it)) for it in values}
        if canonical(json.dumps(value)) not in self._enums[id(values)]:
            yield ValidationError(f"{value!r} is not one of {values[:20]!r}" + "…" * (len(values) > 20))

    def _reference(self, validator: Any, _: str, value: object, schema: object) -> Errors:
        yield from validator.descend(value, self._nodes[id(schema)].keywords["$ref"].schema)

    def _pattern(self, validator: Any, pattern: str, value: object, schema: object) -> Errors:
        if isinstance(value, str) and not self._matches(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    def _pattern_properties(self, validator: Any, patterns: Any, value: object, schema: object) -> Errors:
        for name, inner in value.items() if isinstance(value, dict) else ():
            for pattern in patterns:
                if self._matches(pattern, name):
                    yield from validator.descend(inner, patterns[pattern], path=name)

    def _additional_properties(self, validator: Any, additional: Any, value: object, schema: Any) -> Errors:
        for name, inner in value.items() if isinstance(value, dict) else ():
            patterns = schema.get("patternProperties", ())
            if name in schema.get("properties", ()) or any(
                self._matches(pattern, name) for pattern in patterns
            ):
                continue
            if additional is False:
                yield ValidationError(f"the property {name!r} is not allowed")
            else:
                yield from validator.descend(inner, additional, path=name)

    def _multiple_of(self, validator: Any, step: float, value: Any, schema: object) -> Errors:
        if validator.is_type(value, "number") and exact(value) % exact(step):
            yield ValidationError(f"{value!r} is not a multiple of {step}")

    def _text(self, validator: Any, _: object, value: object, schema: object) -> Errors:
        if isinstance(value, str):
            for violation in Completion(TemplateText(), value).violations(
                self._nodes[id(schema)].keywords[TEXT_CONSTRAINTS]
            ):
                yield ValidationError(f"{TEXT_CONSTRAINTS}.{violation.path}: {violation.message}")
