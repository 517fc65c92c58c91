"""An OpenAPI document's references and schemas, as JSON Schema that stands on its own."""

import re
from typing import Any
from urllib.parse import unquote

from apps.core.errors import Invalid

MOST_HOPS = 20
MOST_DEFINITIONS = 300

ONE_SCHEMA = {"items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames"}
ONE_SCHEMA |= {"unevaluatedItems", "unevaluatedProperties"}
LISTED_SCHEMAS = {"allOf", "anyOf", "oneOf", "prefixItems"}
NAMED_SCHEMAS = {"properties", "patternProperties", "dependentSchemas"}
DROPPED = {"$id", "$schema", "$defs", "$anchor", "nullable", "discriminator", "xml", "externalDocs", "example"}


def follow(document: dict[str, Any], node: Any) -> dict[str, Any]:
    """The object itself, or the one that it refers to."""
    for _ in range(MOST_HOPS):
        if not isinstance(node, dict):
            return {}
        if "$ref" not in node:
            return node
        node = _target(document, node["$ref"])
    raise Invalid("Its references go round in a circle.")


def declared_properties(root: dict[str, Any], schema: Any) -> set[str]:
    """The keys that a schema names, itself or in the schemas that it is made of."""
    names: set[str] = set()
    waiting, seen = [schema], set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict) and id(node) not in seen:
            seen.add(id(node))
            names.update(node.get("properties", ()))
            waiting += [part for key in ("allOf", "anyOf", "oneOf") for part in node.get(key, ())]
            waiting += [_target(root, node["$ref"])] if "$ref" in node else []
    return names


class Schemas:
    """Converts one tool's schemas. What they refer to is gathered once, so a schema may refer to itself."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self._names: dict[str, str] = {}

    def convert(self, schema: Any) -> Any:
        if not isinstance(schema, dict):
            return schema
        kept = {key: value for key, value in schema.items() if key not in DROPPED and not key.startswith("x-")}
        for key, value in kept.items():
            if key == "$ref":
                kept[key] = f"#/$defs/{self._name(value)}"
            elif key in ONE_SCHEMA:
                kept[key] = self.convert(value)
            elif key in LISTED_SCHEMAS:
                kept[key] = list(map(self.convert, value))
            elif key in NAMED_SCHEMAS:
                kept[key] = {name: self.convert(part) for name, part in value.items()}
        if isinstance(kept.get("required"), list):
            properties = schema.get("properties", {})
            # What only the server sets is required in its answers, not in a request.
            kept["required"] = [
                name for name in kept["required"] if not follow(self._document, properties.get(name)).get("readOnly")
            ]
        for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
            if isinstance(kept.get(flag), bool) and kept.pop(flag) and bound in kept:  # as 3.0 writes it
                kept[flag] = kept.pop(bound)
        return {"anyOf": [kept, {"type": "null"}]} if schema.get("nullable") is True else kept

    def definitions(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        while waiting := [(pointer, name) for pointer, name in self._names.items() if name not in found]:
            for pointer, name in waiting:
                found[name] = self.convert(_target(self._document, pointer))
        return found

    def _name(self, pointer: Any) -> str:
        _target(self._document, pointer)
        if pointer not in self._names:
            if len(self._names) == MOST_DEFINITIONS:
                raise Invalid(f"It refers to more than the limit of {MOST_DEFINITIONS} schemas.")
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", pointer.rpartition("/")[2])
            while name in self._names.values():
                name += "_"
            self._names[pointer] = name
        return self._names[pointer]


def _target(document: Any, pointer: Any) -> Any:
    if not isinstance(pointer, str) or not pointer.startswith("#/"):
        raise Invalid(f"It refers to {str(pointer)[:200]}, outside the document. Bundle the document into one file.")
    try:
        for step in unquote(pointer[2:]).split("/"):
            key = step.replace("~1", "/").replace("~0", "~")
            document = document[int(key) if isinstance(document, list) else key]
    except (LookupError, TypeError, ValueError):
        raise Invalid(f"It refers to {pointer[:200]}, which the document does not have.") from None
    return document
