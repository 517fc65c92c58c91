"""The JSON Schema of the format, for editors and for programs that write definitions."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe
from pydantic.json_schema import models_json_schema

from apps.web.problems import json_response
from apps.workflows.format.definition import MOST_NODES, Definition
from apps.workflows.format.nodes import NODE_TYPES, Part, Unknown


def build() -> dict[str, Any]:
    models: list[type[Part]] = [Definition, Unknown, *NODE_TYPES.values()]
    references, shared = models_json_schema([(model, "validation") for model in models])

    def when(types: dict[str, Any], then: dict[str, Any]) -> dict[str, Any]:
        return {"if": {"required": ["type"], "properties": {"type": types}}, "then": then}

    skipped = {
        **references[Unknown, "validation"],
        "required": ["optional"],
        "properties": {"optional": {"const": True}},
    }
    by_type = [when({"const": name}, references[kind, "validation"]) for name, kind in NODE_TYPES.items()]
    node = {
        "type": "object",
        "required": ["id", "type"],
        "properties": {"type": {"type": "string", "examples": list(NODE_TYPES)}},
        "allOf": [*by_type, when({"not": {"enum": list(NODE_TYPES)}}, skipped)],
    }
    schema = shared["$defs"].pop(Definition.__name__)
    schema["properties"]["nodes"]["items"] = node
    schema["properties"]["steps"] = {
        "description": "In place of `nodes`: a straight line, whose ids and types may be left out.",
        "type": "array",
        "items": {"type": ["object", "string"]},
        "maxItems": MOST_NODES,
    }
    schema["properties"]["$schema"] = {"type": "string"}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "Cortex workflow",
        "required": ["name"],
        "oneOf": [{"required": ["nodes"]}, {"required": ["steps"]}],
        **shared,
    }


@login_not_required
@require_safe
def document(request: HttpRequest) -> HttpResponse:
    """Public: it describes the format, and nothing of any workspace."""
    return json_response(build())
