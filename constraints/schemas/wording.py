"""A schema as a chat model is told it."""

import json
from typing import Any

from ..tree import described
from .document import TEXT_CONSTRAINTS, Document


def told_schema(document: Document) -> str:
    """`x-constraints` become words. Titles that only repeat a name go, since small models copy them."""

    def told(value: Any, name: str | None) -> Any:
        if isinstance(value, list):
            return [told(inner, "") for inner in value]
        if not isinstance(value, dict):
            return value
        kept = {key: told(inner, key) for key, inner in value.items()}
        if node := document.nodes.get(id(value)):
            if name is None or _letters(str(kept.get("title"))) == _letters(name):
                kept.pop("title", None)
            if kept.pop(TEXT_CONSTRAINTS, None) and (said := described(node.keywords[TEXT_CONSTRAINTS])):
                kept["description"] = f"{kept.get('description', '')} It must {said}.".strip().replace(
                    '"', "'"
                )
        return kept

    return json.dumps(told(document.root.schema, None), ensure_ascii=False)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
