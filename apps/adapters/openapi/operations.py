"""Turns the chosen operations of an OpenAPI document into tool definitions."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote

from apps.adapters.openapi.requests import FORM, NOT_IN_A_HEADER, NOT_IN_A_PATH, PLACEHOLDER, ROUTE, TEXT
from apps.adapters.openapi.schemas import Schemas, follow
from apps.adapters.settings import FRAMING_HEADERS
from apps.core import documents
from apps.core.errors import Invalid

MOST_CHOSEN = 1000
METHODS = ("get", "head", "post", "put", "patch", "delete")
# With these a caller could pass for someone else, or make the request another one than was approved.
RESERVED_HEADERS = FRAMING_HEADERS | {"accept", "content-type", "authorization", "cookie", "idempotency-key"}
REROUTING_HEADER = re.compile(r"(x-)?forwarded|x-(http-)?method|x-(original|rewrite)-", re.IGNORECASE)
REFUSED_TEXT = {"path": NOT_IN_A_PATH, "header": NOT_IN_A_HEADER}


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    fields: dict[str, Any]
    shared_parameters: Any

    @property
    def name(self) -> str:
        given = self.fields.get("operationId")
        return str(given) if given else "_".join(re.findall(r"[A-Za-z0-9]+", f"{self.method.lower()} {self.path}"))

    def is_named(self, pattern: str) -> bool:
        method, _, path = pattern.partition(" ")
        return fnmatchcase(self.name, pattern) or (method.upper() == self.method and fnmatchcase(self.path, path))


def definitions(text: str, chosen: list[str], own_headers: Collection[str] = ()) -> list[dict[str, Any]]:
    """An operation that cannot be a tool is listed without a schema, with the reason, so that it fails alone."""
    document = _parse(text)
    reserved = RESERVED_HEADERS | {header.lower() for header in own_headers}
    offered = list(_operations(document))
    picked = [operation for operation in offered if any(map(operation.is_named, chosen))]
    if len(picked) > MOST_CHOSEN:
        raise Invalid(f"More than the limit of {MOST_CHOSEN:,} of its operations are chosen.")
    tools = []
    for operation in picked:
        try:
            tools.append(_define(document, operation, reserved))
        except Invalid as error:
            tools.append(_unusable(operation.name, error.detail))
        except (AttributeError, LookupError, TypeError):
            tools.append(_unusable(operation.name, "Its parameters or body are not written as OpenAPI has them."))
    unknown = [pattern for pattern in chosen if not any(operation.is_named(pattern) for operation in picked)]
    return tools + [_unusable(pattern, "The document has no such operation.") for pattern in unknown]


def _unusable(name: str, reason: str) -> dict[str, Any]:
    return {"name": name, "description": reason}


def _parse(text: str) -> dict[str, Any]:
    text = text.lstrip("\ufeff")
    document = (documents.parse_json if text.lstrip().startswith(("{", "/")) else documents.parse_yaml)(text)
    if not isinstance(document, dict) or not re.match(r"3\.[01](\.|$)", str(document.get("openapi"))):
        raise Invalid("It is not OpenAPI 3.0 or 3.1, which starts with a line such as `openapi: 3.1.0`.")
    return document


def _operations(document: dict[str, Any]) -> Iterator[Operation]:
    for path, item in follow(document, document.get("paths")).items():
        item = follow(document, item)
        for method in METHODS:
            if isinstance(item.get(method), dict):
                yield Operation(method.upper(), path, item[method], item.get("parameters"))


def _define(document: dict[str, Any], operation: Operation, reserved: set[str]) -> dict[str, Any]:
    if not re.fullmatch(r"/[^?#\s]*", operation.path) or re.search(r"\\|/\.\.?(?![^/;])", unquote(operation.path)):
        raise Invalid("Its path is not a plain path that starts with /.")
    schemas = Schemas(document)
    properties: dict[str, Any] = {}
    required = []
    route: dict[str, Any] = {"method": operation.method, "path": operation.path, "parameters": {}}
    body = follow(document, operation.fields.get("requestBody"))
    if media_type := _media_type(body):
        route["body"] = media_type
        schema = {"type": "string"} if media_type == TEXT else (body["content"][media_type] or {}).get("schema", {})
        properties["body"] = _described(schemas.convert(schema), body)
        required += ["body"] if body.get("required") else []
    for parameter in _parameters(document, operation, reserved):
        name, place = str(parameter["name"]), parameter["in"]
        argument = name
        while argument in properties:
            argument += f"_{place}"
        properties[argument] = _parameter_schema(schemas, parameter)
        required += [argument] if parameter.get("required") or place == "path" else []
        how: dict[str, Any] = {key: parameter[key] for key in ("style", "explode") if key in parameter}
        how |= {"style": "json"} if "content" in parameter else {}
        route["parameters"][argument] = {"name": name, "in": place, **how}
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    if referred := schemas.definitions():
        schema["$defs"] = referred
    words = [str(operation.fields[key]).strip() for key in ("summary", "description") if operation.fields.get(key)]
    return {
        "name": operation.name,
        "description": "\n\n".join(words) or f"{operation.method} {operation.path}",
        "inputSchema": schema,
        # Annotations are pinned with the definition, so a changed route waits for review. Clients do not get them.
        "annotations": {"readOnlyHint": operation.method in ("GET", "HEAD"), ROUTE: route},
    }


def _media_type(body: dict[str, Any]) -> str | None:
    offered = body.get("content") or {}
    as_json = [name for name in offered if re.fullmatch(r"application/([\w.-]+\+)?json(;[ -~]*)?", name)]
    usable = [*as_json, *(name for name in (FORM, TEXT) if name in offered)]
    if not usable and body.get("required"):
        raise Invalid("Its body is not JSON, a form or plain text.")
    return usable[0] if usable else None


def _parameters(document: dict[str, Any], operation: Operation, reserved: set[str]) -> Iterator[dict[str, Any]]:
    """Those that a caller may give. The operation's own replace those of its path."""
    declared = [*(operation.shared_parameters or ()), *(operation.fields.get("parameters") or ())]
    merged = {("path", name): {"name": name, "in": "path"} for name in PLACEHOLDER.findall(operation.path)}
    merged |= {(each["in"], str(each["name"])): each for each in (follow(document, given) for given in declared)}
    for (place, name), parameter in merged.items():
        if place == "header" and name.lower() in reserved:
            continue
        is_header = place == "header" and re.fullmatch(r"[\w-]+", name, re.ASCII) and not REROUTING_HEADER.match(name)
        if is_header or place == "query" or (place == "path" and parameter.get("style", "simple") == "simple"):
            yield parameter
        elif parameter.get("required") or place == "path":
            raise Invalid(f"It needs the {place} parameter {name}, of a kind that Cortex does not send.")


def _parameter_schema(schemas: Schemas, parameter: dict[str, Any]) -> dict[str, Any]:
    holder = next(iter(parameter["content"].values())) if "content" in parameter else parameter
    schema = _described(schemas.convert(holder.get("schema", {"type": "string"})), parameter)
    if refused := REFUSED_TEXT.get(parameter["in"]):  # in the schema too, so that such a call is never held
        rule = {"not": {"type": "string", "pattern": refused.pattern}}
        return {"allOf": [schema, rule]} if "not" in schema else schema | rule
    return schema


def _described(schema: Any, holder: dict[str, Any]) -> dict[str, Any]:
    described = {"description": str(holder["description"])} if holder.get("description") else {}
    return ({} if schema is True else schema) | described
