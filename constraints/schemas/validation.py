"""The last check: `jsonschema`, with formats asserted and `x-constraints` judged by the checker."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any
from urllib.parse import quote

from jsonschema import Draft7Validator, Draft202012Validator, FormatChecker, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend
from referencing import Registry

from .. import limits
from ..checker import Completion
from .document import TEXT_CONSTRAINTS, Document, Node
from .formats import FORMATS
from .patterns import matches

_REFERENCES = 200_000  # a few nested `allOf` can make their number exponential
_ASCII = "".join(map(chr, range(128)))
Errors = Iterator[ValidationError]


def exact(number: float) -> Fraction:
    """A number as it was written: 0.07 is seven hundredths, which no float is."""
    return Fraction(number if number == int(number) else repr(number))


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
    """Its methods replace the library's keywords that would resolve, backtrack or round."""

    def __init__(self, document: Document) -> None:
        self._nodes, self._references = document.nodes, 0
        own = {
            "$ref": self._reference,
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "multipleOf": self._multiple_of,
            "dependencies": Draft7Validator.VALIDATORS["dependencies"],
            TEXT_CONSTRAINTS: self._text,
        }
        self._validator = extend(document.draft, own)({}, format_checker=FORMAT_CHECKER, registry=Registry())

    def accepts(self, node: Node, value: object) -> bool:
        return self._validator.evolve(schema=node.schema).is_valid(value)

    def fault(self, node: Node, value: object) -> str | None:
        error = best_match(self._validator.evolve(schema=node.schema).iter_errors(value))
        return error and f"{error.json_path}: {error.message}"

    def _reference(self, validator: Any, _: str, value: object, schema: object) -> Errors:
        self._references += 1
        limits.check(self._references, _REFERENCES, "uses of $ref to check a value")
        yield from validator.descend(value, self._nodes[id(schema)].keywords["$ref"].schema)

    def _pattern(self, validator: Any, pattern: str, value: object, schema: object) -> Errors:
        if isinstance(value, str) and not matches(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")

    def _pattern_properties(self, validator: Any, patterns: Any, value: object, schema: object) -> Errors:
        for name, inner in value.items() if isinstance(value, dict) else ():
            for pattern in patterns:
                if matches(pattern, name):
                    yield from validator.descend(inner, patterns[pattern], path=name)

    def _additional_properties(self, validator: Any, additional: Any, value: object, schema: Any) -> Errors:
        for name, inner in value.items() if isinstance(value, dict) else ():
            patterns = schema.get("patternProperties", ())
            if name in schema.get("properties", ()) or any(matches(pattern, name) for pattern in patterns):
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
            for violation in Completion("", value).violations(
                self._nodes[id(schema)].keywords[TEXT_CONSTRAINTS]
            ):
                yield ValidationError(f"{TEXT_CONSTRAINTS}.{violation.path}: {violation.message}")
