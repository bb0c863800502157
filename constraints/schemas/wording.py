"""What a chat model is told of a schema."""

import json
from typing import Any

from ..tree import described
from .document import TEXT_CONSTRAINTS, Document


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
    return ". ".join([f"be JSON that is valid under this schema: {shown}", *rules])


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
