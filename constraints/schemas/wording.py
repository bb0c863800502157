"""What a chat model is told of a schema."""

import json
from functools import partial
from typing import Any

from ..tree import described
from .document import TEXT_CONSTRAINTS, Document, Node, beside


def wording(document: Document) -> str:
    """Small models copy what they are shown, so a bare type is named, and titles that repeat a name go."""
    schema, rules = document.root.schema, list[str]()
    if schema in (True, {}):
        return "be JSON"
    if isinstance(schema, dict) and schema.keys() == {"type"} and isinstance(schema["type"], str):
        return f"be a JSON {schema['type']}"

    def told(value: Any, key: str | None, name: str) -> Any:
        """`name` is that of the nearest property around the value."""
        if isinstance(value, list):
            return [told(inner, "", name) for inner in value]
        if not isinstance(value, dict):
            return value
        node = document.nodes.get(id(value))
        kept = {k: told(inner, k, name if node else f'"{k}"') for k, inner in value.items()}
        if node and (key is None or _letters(str(kept.get("title"))) == _letters(key)):
            kept.pop("title", None)
        if node and kept.pop(TEXT_CONSTRAINTS, None) and (said := described(node.keywords[TEXT_CONSTRAINTS])):
            rules.append(f"The text of {name} must {said}")
        return kept

    shown = json.dumps(told(schema, None, "each string"), ensure_ascii=False)
    said = f"be JSON that is valid under this schema: {shown}"
    # Where it may choose the names, a small model takes those of the schema's own keywords.
    if values := _map_values(document.root):
        said = f"be a JSON object that maps each name to {_shape(values, set())}"
    elif any(map(_map_values, document.nodes.values())):
        said = f"be JSON with this shape: {_shape(document.root, set())}"
    return ". ".join([said, *rules])


def _map_values(node: Node) -> Node | None:
    """The schema of the values, if the node is a map."""
    values = node.keywords.get("additionalProperties")
    return values if values and values.keywords and not node.keywords.get("properties") else None


def _shape(node: Node, seen: set[Node]) -> str:
    """Such as {"name": <string>, "scores": {"<name>": <integer>, ...}}."""
    keywords, inner = node.keywords, partial(_shape, seen=seen)
    if node in seen:
        return "<as above>"
    seen.add(node)
    if options := keywords.get("enum") or [keywords[it] for it in ["const"] if it in keywords]:
        shape = " or ".join(json.dumps(option, ensure_ascii=False) for option in options)
    elif properties := keywords.get("properties"):
        fields = (f"{json.dumps(name, ensure_ascii=False)}: {inner(it)}" for name, it in properties.items())
        shape = f"{{{', '.join(fields)}}}"
    elif values := _map_values(node):
        shape = f'{{"<name>": {inner(values)}, ...}}'
    elif isinstance(items := keywords.get("items"), Node):
        shape = f"[{inner(items)}, ...]"
    elif "type" not in keywords and (others := list(beside(node))):
        shape = " or ".join(map(inner, others))
    else:
        kind = keywords.get("format") or keywords.get("type", "value")
        shape = f"<{kind if isinstance(kind, str) else ' or '.join(kind)}>"
    about = isinstance(node.schema, dict) and node.schema.get("description")
    return f"{shape} ({about})" if about else shape


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
