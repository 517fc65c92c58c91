"""A JSON Schema as the list of fields that a person edits. Keywords that the form does not know are kept."""

from typing import Any

from apps.workflows.designer.schemas import Schema, as_object
from apps.workflows.drawing.outline import as_list

FIELDS: Schema = {
    "type": "array",
    "x-noun": "a field",
    "items": {
        "type": "object",
        "required": ["name"],
        "properties": {
            "name": {"type": "string"},
            "type": {"enum": ["string", "number", "integer", "boolean", "array", "object"]},
            "is_required": {"type": "boolean", "default": False, "x-label": "Required"},
            "description": {"type": "string"},
            "default": {"x-folded": True},
            "enum": {"type": "array", "x-label": "Choices", "x-folded": True},
            "minimum": {"x-folded": True},
            "maximum": {"x-folded": True},
        },
    },
}


def listed(schema: Any) -> list[dict[str, Any]]:
    required = as_list(as_object(schema).get("required"))
    return [
        ({"not": {}} if field is False else as_object(field))
        | {"name": name}
        | ({"is_required": True} if name in required else {})
        for name, field in as_object(as_object(schema).get("properties")).items()
    ]


def faults(fields: Any) -> dict[int, str]:
    """By place: why a field cannot go into a schema."""
    names = [as_object(field).get("name") for field in as_list(fields)]
    return {
        place: f"There are two named {name}." if name else "Give it a name."
        for place, name in enumerate(names)
        if not isinstance(name, str) or name in names[:place]
    }


def schema_with(schema: Any, fields: Any) -> Schema:
    schema, fields = {"type": "object"} | as_object(schema), as_list(fields)
    described = list(as_object(schema.get("properties")))
    undescribed = [name for name in as_list(schema.get("required")) if name not in described]
    schema["properties"] = {
        field["name"]: {key: value for key, value in field.items() if key not in ("name", "is_required")}
        for field in fields
    }
    schema["required"] = [field["name"] for field in fields if field.get("is_required")] + undescribed
    return {key: value for key, value in schema.items() if value or key not in ("properties", "required")}
