"""Small builders of JSON Schemas, as OpenAPI takes them."""

from typing import Any

from .fields import Fields

__all__: list[str] = []

Schema = dict[str, Any]
TEXT, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
PHRASE = {"type": "string", "minLength": 1}


def ref(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def either(*options: Schema) -> Schema:
    return {"anyOf": list(options)}


def array(item: Schema, **bounds: int) -> Schema:
    return {"type": "array", "items": item, **bounds}


def record(optional: tuple[str, ...] = (), **properties: Schema) -> Schema:
    required = [name for name in properties if name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def read_by(fields: type[Fields], meanings: dict[str, str], /, **loose: Schema) -> Schema:
    """`loose` types the fields that are read by hand. Defaults are left out: many are the model's."""
    schema = fields.model_json_schema()
    required, properties = schema.get("required", []), {}
    for name, generated in schema["properties"].items():
        bare = {key: value for key, value in generated.items() if key not in ("title", "default")}
        own = loose.get(name, bare)
        options = [option for option in own.get("anyOf", [own]) if option != NULL]
        properties[name] = own if name in required else either(*options, NULL)  # null is left out
        if name in meanings:
            properties[name] = properties[name] | {"description": meanings[name]}
    for name, inert in getattr(fields, "INERT", {}).items():
        properties[name] = {"enum": [*inert, None], "description": "Accepted only where it asks for nothing."}
    return record(tuple(set(properties) - set(required)), **properties)
