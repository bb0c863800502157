"""The types that a schema's author meant. `{"properties": …}` allows any string, but nobody wants one."""

from .cases import Goal, Solver
from .document import Node
from .facts import TYPES, type_of
from .formats import FORMATS

_KEYWORDS = {
    "object": "properties required additionalProperties patternProperties propertyNames minProperties "
    "maxProperties dependencies dependentRequired dependentSchemas",
    "array": "items prefixItems contains minItems maxItems uniqueItems",
    "string": "minLength maxLength pattern x-constraints",
    "number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
}
_IMPLIED = {keyword: type_ for type_, keywords in _KEYWORDS.items() for keyword in keywords.split()}


def intended_types(goal: Goal, solver: Solver) -> list[str]:
    """All types, unless the schemas point to some that have values."""
    known: dict[Node, set[str]] = {}
    meant = set[str]().union(*(_meant(node, known) for node, holds in goal if holds))
    return [type_ for type_ in TYPES if type_ in meant and solver.cases(goal, type_)] or list(TYPES)


def _meant(node: Node, known: dict[Node, set[str]]) -> set[str]:
    if node in known:
        return known[node]
    keywords = node.keywords
    if "type" in keywords:
        types = [keywords["type"]] if isinstance(keywords["type"], str) else keywords["type"]
        found = {"number" if type_ == "integer" else type_ for type_ in types}
    elif keywords.keys() & {"enum", "const"}:
        found = set(map(type_of, keywords.get("enum") or [keywords.get("const")]))
    else:
        found = {_IMPLIED[keyword] for keyword in keywords if keyword in _IMPLIED}
        found |= {"string"} if keywords.get("format") in FORMATS else set()
        for inner in (*keywords.get("allOf", ()), *filter(None, map(keywords.get, ("$ref", "then", "else")))):
            found |= _meant(inner, known)
        for options in filter(None, map(keywords.get, ("anyOf", "oneOf"))):
            found |= set[str]().union(*(_meant(inner, known) or found or TYPES for inner in options))
    known[node] = found
    return found
