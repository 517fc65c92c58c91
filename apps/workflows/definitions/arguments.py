"""Checks what is written out in a node's arguments. What an expression gives is checked when the step runs."""

from collections.abc import Iterator, Sequence
from typing import Any

import jsonschema_rs
import pydantic

from apps.core.errors import CortexError, Invalid
from apps.core.registry import Input
from apps.core.text import did_you_mean
from apps.workflows.format import expressions
from apps.workflows.format.definition import Definition

Finding = tuple[str, str]
"""A field, and what is wrong with it."""

_WHATEVER_IS_IN_IT = {"required", "additionalProperties", "type"}


def has_expression(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(has_expression, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "{{" in value


def is_open(value: Any) -> bool:
    """Whether even its type is unknown until the step runs."""
    if not (isinstance(value, str) and value.startswith("{{") and value.endswith("}}")):
        return False
    try:
        return len(list(expressions.within(value))) == 1
    except Invalid:
        return True


def against_inputs(definition: Definition, given: dict[str, Any], *, is_template: bool = True) -> Iterator[Finding]:
    return against_schema(definition.input_validator, definition.input_defaults | given, "inputs", is_template)


def against_schema(
    validator: jsonschema_rs.Validator, given: dict[str, Any], field: str, is_template: bool = True
) -> Iterator[Finding]:
    in_doubt = is_template and has_expression(given)
    for error in validator.iter_errors(given):
        if in_doubt and (is_open(error.instance) or {"then", "else"} & set(error.schema_path)):
            continue
        if not (in_doubt and has_expression(error.instance)) or error.schema_path[-1] in _WHATEVER_IS_IN_IT:
            yield _dotted(field, error.instance_path), f"{error.message[:300]}."


def against_model(model: type[Input], given: dict[str, Any], field: str) -> Iterator[Finding]:
    try:
        model.model_validate(given)
    except CortexError as refusal:
        if not has_expression(given):
            yield field, refusal.detail
    except pydantic.ValidationError as refusal:
        for error in refusal.errors():
            path, kind = error["loc"], error["type"]
            if kind == "missing" and _is_in(given, path[:-1]):
                yield _dotted(field, path), "This argument is required."
            elif kind == "extra_forbidden" and _is_in(given, path):
                close = did_you_mean(str(path[0]), model.model_fields) if len(path) == 1 else ""
                yield _dotted(field, path), f"The tool takes no such argument.{close}"
            elif not has_expression(error["input"] if _is_in(given, path) else given):
                yield _dotted(field, path), error["msg"].removeprefix("Value error, ").rstrip(".") + "."


def _is_in(value: Any, path: Sequence[str | int]) -> bool:
    """Not so if the path names one member of a union, whose complaint another member may not share."""
    try:
        for name in path:
            value = value[name]
    except (LookupError, TypeError):
        return False
    return True


def _dotted(field: str, path: Sequence[str | int]) -> str:
    return ".".join([field, *map(str, path)])
