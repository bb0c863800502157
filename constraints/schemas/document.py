"""Reads a schema into a graph of nodes, and refuses the keywords that cannot be enforced."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft4Validator, Draft6Validator, Draft7Validator, Draft201909Validator
from jsonschema import Draft202012Validator as Latest
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from ...errors import InvalidRequest
from .. import limits
from ..tree import Constraint
from .patterns import check_pattern

TEXT_CONSTRAINTS = "x-constraints"
_DRAFTS = {"draft-04": Draft4Validator, "draft-06": Draft6Validator, "draft-07": Draft7Validator}
_OLD_DRAFTS = tuple(_DRAFTS.values())  # in these, `$ref` replaces the keywords beside it
_DRAFTS |= {"draft/2019-09": Draft201909Validator, "draft/2020-12": Latest}
_OBJECTS, _PATTERNS = 5_000, 30
_REFUSED = {"unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef"}
_HELPERS = {"then": "if", "else": "if", "minContains": "dependentRequired"}  # each came with that keyword
_HELPERS |= {"maxContains": "dependentRequired", "exclusiveMinimum": "type", "exclusiveMaximum": "type"}
_KEYWORDS = {*_HELPERS, *(keyword for draft in _DRAFTS.values() for keyword in draft.VALIDATORS)}
_OWN = {*_KEYWORDS, TEXT_CONSTRAINTS}
_MEANT = {keyword.lower().replace("-", ""): keyword for keyword in _OWN} | {"xconstraint": TEXT_CONSTRAINTS}
_ANNOTATION = re.compile(
    r"(\$|x-|content[A-Z]).*|default|definitions|deprecated|description|examples|id|readOnly|title|writeOnly"
)
_ONE = {"items", "additionalItems", "contains", "additionalProperties", "propertyNames", "not"}
_ONE |= {"if", "then", "else"}
_LISTS = {"allOf", "anyOf", "oneOf", "prefixItems", "items"}
_MAPS = {"properties", "patternProperties", "dependentSchemas", "dependencies"}


@dataclass(frozen=True, eq=False)
class Node:
    """A schema. In `keywords`, subschemas and the targets of `$ref` are nodes, and annotations are gone."""

    schema: Any
    path: str
    keywords: dict[str, Any] = field(default_factory=dict, repr=False)
    matching: dict[str, list["Node"]] = field(default_factory=dict, repr=False)  # a cache, by property name


ANYTHING = Node(True, "")


class Document:
    """`read_text` reads the value of an `x-constraints`, given with its path."""

    def __init__(self, text: str, path: str, read_text: Callable[[object, str], Constraint]) -> None:
        schema = json.loads(text)  # a copy, in which no two places share an object
        self._named = isinstance(schema, dict) and "$schema" in schema
        self.draft: Any = _draft(schema["$schema"], f"{path}.$schema") if self._named else Latest
        self._specification = specification_with(self.draft.ID_OF(self.draft.META_SCHEMA))
        self._read_text, self._paths = read_text, dict(_paths(schema, path))
        limits.check(len(self._paths), _OBJECTS, "objects in a schema", path)
        self._checked: set[int] = set()
        self.nodes: dict[int, Node] = {}  # by the `id` of their schema
        self._unread: list[tuple[Node, Any]] = []
        self._check(schema, path)
        # This registry is empty and has no way to retrieve, so nothing is ever fetched.
        resolver = Registry().resolver_with_root(self._specification.create_resource(schema))
        self.root = self._node(schema, path, resolver)
        for node, resolver in self._unread:
            self._read(node, resolver)
        _refuse_lookalike(self.root)
        finished: set[Node] = set()
        for node in self.nodes.values():
            _refuse_loops(node, (), finished)
            node.schema.pop("$schema", None)  # it would make `jsonschema` switch to a plain validator
            if "additionalItems" not in node.keywords:
                node.schema.pop("additionalItems", None)  # `jsonschema` fails on it beside `"items": true`

    def _check(self, schema: object, path: str) -> None:
        if isinstance(schema, bool) or id(schema) in self._checked:
            return
        if error := best_match(self.draft(self.draft.META_SCHEMA).iter_errors(schema)):
            # For an unknown type, the fault inside lists the known ones.
            error = next((it for it in error.context or [] if it.validator == "enum"), error)
            where = path + "".join(
                f"[{at}]" if isinstance(at, int) else f".{at}" for at in error.absolute_path
            )
            advice = "" if self._named else "; for a draft older than 2020-12, name it in $schema"
            raise InvalidRequest(f"is not valid JSON Schema: {error.message[-200:]}{advice}", where)
        inside = [schema]
        for inner in inside:
            self._checked.add(id(inner))
            if isinstance(inner, dict):
                inside += self._specification.subresources_of(inner)

    def _node(self, schema: Any, path: str, resolver: Any) -> Node:
        if isinstance(schema, bool):
            return Node(schema, path)
        if id(schema) not in self.nodes:
            self.nodes[id(schema)] = Node(schema, self._paths[id(schema)])
            self._unread.append((self.nodes[id(schema)], resolver))
        return self.nodes[id(schema)]

    def _read(self, node: Node, resolver: Any) -> None:
        schema = node.schema
        self._check(schema, node.path)
        if "$schema" in schema and _draft(schema["$schema"], f"{node.path}.$schema") is not self.draft:
            raise InvalidRequest("must name the same draft as the whole schema", f"{node.path}.$schema")

        def child(inner: Any, path: str) -> Any:
            if not isinstance(inner, dict):
                return inner if isinstance(inner, list) else Node(inner, path)  # `dependencies` has lists
            try:
                return self._node(
                    inner, path, resolver.in_subresource(self._specification.create_resource(inner))
                )
            except ValueError as error:
                raise InvalidRequest(f"has an identifier that is no URI: {error}", path) from None

        for keyword, value in schema.items():
            path = f"{node.path}.{keyword}"
            if not self._applies(keyword, schema, path):
                continue
            if keyword == "$ref":
                value = self._target(value, path, resolver)
            elif keyword == TEXT_CONSTRAINTS:
                if "string" not in schema.get("type", "string"):
                    raise InvalidRequest("belongs in the schema of a string", path)
                value = self._read_text(value, path)
            elif keyword in _LISTS and isinstance(value, list):
                value = [child(inner, f"{path}[{i}]") for i, inner in enumerate(value)]
            elif keyword in _ONE:
                value = child(value, path)
            elif keyword in _MAPS:
                value = {name: child(inner, f"{path}.{name}") for name, inner in value.items()}
            patterns = {"pattern": [value], "patternProperties": value}.get(keyword, ())
            limits.check(len(patterns), _PATTERNS, "patterns", path)
            for pattern in patterns:
                check_pattern(pattern, path)
            node.keywords[keyword] = value

    def _applies(self, keyword: str, schema: dict[str, Any], path: str) -> bool:
        """False for an annotation."""
        replaced = self.draft in _OLD_DRAFTS and "$ref" in schema and keyword != "$ref"
        # An underscore in front is how authors switch a keyword off.
        if (meant := _MEANT.get(re.sub(r"(?<=.)[-_]", "", keyword.lower()), keyword)) != keyword:
            raise InvalidRequest(f"unknown keyword; did you mean {meant!r}?", path)
        if keyword == TEXT_CONSTRAINTS:
            if replaced:
                raise InvalidRequest("has no effect beside $ref in this draft; put the $ref in allOf", path)
            return True
        if replaced or keyword not in _KEYWORDS:
            return False
        if keyword in _REFUSED:
            raise InvalidRequest(f"the keyword {keyword} cannot be enforced", path)
        if keyword == "additionalItems":
            return isinstance(schema.get("items"), list)
        if keyword in ("$ref", "format") and not isinstance(schema[keyword], str):  # draft 4 lets them pass
            raise InvalidRequest("must be a string", path)
        if _HELPERS.get(keyword, keyword) not in self.draft.VALIDATORS and self._named:
            raise InvalidRequest(f"the keyword {keyword} is not in the draft that $schema names", path)
        return True

    def _target(self, reference: str, path: str, resolver: Any) -> Node:
        try:
            found = resolver.lookup(reference)
        except (
            Unresolvable,
            ValueError,
            TypeError,
            AttributeError,
        ):  # the last three: a pointer into a value
            why = "is not in this schema, and no other document is ever fetched"
            raise InvalidRequest(f"{reference[:200]!r} {why}", path) from None
        if not isinstance(found.contents, dict | bool):
            raise InvalidRequest(f"{reference[:200]!r} is not a schema", path)
        return self._node(found.contents, path, found.resolver)


def beside(node: Node) -> Iterator[Node]:
    """The subschemas that judge the same value as `node` does."""
    for keyword, value in node.keywords.items():
        if keyword in ("$ref", "not", "if", "then", "else"):
            yield value
        elif keyword in ("allOf", "anyOf", "oneOf"):
            yield from value
        elif keyword in ("dependencies", "dependentSchemas"):
            yield from (inner for inner in value.values() if isinstance(inner, Node))


def _refuse_lookalike(root: Node) -> None:
    """An example value, or a wrapper around a schema, is a schema too: one that allows everything."""
    names = [] if root.keywords or isinstance(root.schema, bool) else root.schema
    if unknown := [name for name in names if name not in _KEYWORDS and not _ANNOTATION.fullmatch(name)]:
        advice = "give the value of 'schema' alone" if "schema" in unknown else "list fields in 'properties'"
        fault = f"{unknown[0][:80]!r} is no keyword of JSON Schema, and nothing here limits the value"
        raise InvalidRequest(f"{fault}; {advice}", root.path)


def _refuse_loops(node: Node, around: tuple[Node, ...], finished: set[Node]) -> None:
    if node in around:
        raise InvalidRequest("refers to itself with no property or item in between", node.path)
    if node not in finished:
        for inner in beside(node):
            _refuse_loops(inner, (*around, node), finished)
        finished.add(node)


def _draft(address: object, path: str) -> Any:
    bare = str(address).removesuffix("#").partition("://")[2]
    if bare == "json-schema.org/schema":  # the address for whichever is the latest
        return Latest
    for name, draft in _DRAFTS.items():
        if bare == f"json-schema.org/{name}/schema":
            return draft
    raise InvalidRequest("must name draft 4, 6, 7, 2019-09 or 2020-12 of JSON Schema", path)


def _paths(value: object, path: str) -> Iterator[tuple[int, str]]:
    if isinstance(value, dict):
        yield id(value), path
        for name, inner in value.items():
            yield from _paths(inner, f"{path}.{name}")
    elif isinstance(value, list):
        for i, inner in enumerate(value):
            yield from _paths(inner, f"{path}[{i}]")
