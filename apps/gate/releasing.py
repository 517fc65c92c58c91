"""Masks a connector's result, and keeps it acceptable to clients that check it against the tool's output schema."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import jsonschema_rs

from apps.connectors.bound import BoundTool
from apps.core import jsontext
from apps.ledger import secret_signs
from apps.ledger.redaction import Mask, Masked

UNFIT = "The call succeeded. Cortex masked a value, so the result no longer fits its schema and is given as text."
# The protocol's own members, which a sensitive field of the same name must not break.
_FRAME = {"type", "mimeType", "annotations", "data", "blob", "size", "icons"}


def masked(result: dict[str, Any], mask: Mask) -> Masked:
    if not mask.may_change(result):
        return Masked(result)
    return Masked(_apply(mask.echoes, _apply(mask.fields, result)))


def as_offered(tool: BoundTool, sensitive_fields: frozenset[str]) -> BoundTool:
    """Without its output schema, if masking can be foreseen to break it."""
    if "outputSchema" not in tool.definition or not (sensitive_fields or _names_secret(tool.upstream["outputSchema"])):
        return tool
    return replace(tool, upstream={key: value for key, value in tool.upstream.items() if key != "outputSchema"})


def fitted(result: dict[str, Any], offered: BoundTool) -> Masked:
    """For a result that masking changed. Clients check no error against the schema, so one that is unfit is flagged."""
    schema, structured = offered.definition.get("outputSchema"), result.get("structuredContent")
    if schema is None or _validator(jsontext.dumps(schema)).is_valid(structured):
        return Masked(result)
    content = result["content"] or [{"type": "text", "text": jsontext.dumps(structured)}]
    note = [] if result.get("isError") else [{"type": "text", "text": UNFIT}]
    return Masked(result, content=[*note, *content], structuredContent=None, isError=True)


def _apply(step: Callable[[Any], Any], result: dict[str, Any]) -> dict[str, Any]:
    return {
        key: [_in_block(step, block) for block in value] if key == "content" else step(value)
        for key, value in result.items()
    }


def _in_block(step: Callable[[Any], Any], block: Any) -> Any:
    if not isinstance(block, dict):
        return step(block)
    return {
        key: value if key in _FRAME else _in_block(step, value) if key == "resource" else step(value)
        for key, value in block.items()
    }


def _names_secret(schema: Any) -> bool:
    if isinstance(schema, dict):
        return any(secret_signs.may_name_secret(key) or _names_secret(part) for key, part in schema.items())
    return isinstance(schema, list) and any(map(_names_secret, schema))


@lru_cache(maxsize=256)
def _validator(schema: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(schema, offline=True, validate_formats=True)
