"""The few Jinja calls that dbt's semantic layer is written with. They are parsed, and never run."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from apps.core.errors import Invalid
from apps.metrics.importing.entries import Entry
from apps.metrics.semantic.format import listed

LONGEST_CALL = 5_000

_EXPRESSION = re.compile(r"\{\{-?((?:(?!\{\{).)*?)-?\}\}", re.DOTALL)
_TEMPLATE = re.compile(r"\{[{%#]")
_COMMENT = re.compile(r"\{#(?:(?!\{#).)*?#\}", re.DOTALL)
_NAME = re.compile(r"\w+")
_PARAMETERS = {
    "Dimension": ("name", "entity_path"),
    "TimeDimension": ("time_dimension_name", "time_granularity_name", "entity_path", "descending", "date_part_name"),
    "Entity": ("entity_name", "entity_path"),
    "Metric": ("metric_name", "group_by"),
}
_CHAINED = {"grain": "time_granularity_name", "date_part": "date_part_name"}
_DATE_PARTS = {"year", "quarter", "month", "day"}


@dataclass(frozen=True, slots=True)
class Call:
    function: str
    arguments: list[Any]
    keywords: dict[str, Any]
    """Like `arguments`, with `...` for a value that only running the template would give."""


def call(text: str) -> Call:
    text = text.strip().removeprefix("{{").removesuffix("}}").strip()
    with suppress(SyntaxError, ValueError, MemoryError):
        if len(text) <= LONGEST_CALL and (found := _call(ast.parse(f"({text})", mode="eval").body)):
            return found
    raise Invalid(f"It has the template {text[:100]!r}, and templates are never run.")


def _call(node: ast.expr) -> Call | None:
    match node:
        case ast.Call(ast.Name(function), arguments, keywords):
            return Call(
                function, list(map(_literal, arguments)), {one.arg or "": _literal(one.value) for one in keywords}
            )
        case ast.Call(ast.Attribute(owner, method), [argument]) if method in _CHAINED and (inner := _call(owner)):
            return Call(inner.function, inner.arguments, inner.keywords | {_CHAINED[method]: _literal(argument)})
    return None


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Name) and node.id in {"true", "false", "none"}:
        return {"true": True, "false": False}.get(node.id)
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ...


def plain(text: str) -> str:
    if found := _TEMPLATE.search(text):
        raise Invalid(f"It has the template {text[found.start() :][:100]!r}, and templates are never run.")
    return text


def configuration(sql: str) -> dict[str, Any]:
    """The keywords of a model's `config()`."""
    texts = [text.strip() for text in _EXPRESSION.findall(_COMMENT.sub("", sql))]
    calls = [call(text) for text in texts if re.match(r"config\s*\(", text) and re.search("alias|schema|enabled", text)]
    return {key: value for found in calls for key, value in found.keywords.items()}


def conditions(written: Any) -> list[str]:
    """A filter in any of its forms, with names in braces."""
    if isinstance(written, dict):
        entry = Entry(written)
        entry.allow_only({"where_filters", "where_sql_template"})
        return conditions(entry.get("where_filters", "where_sql_template"))
    if isinstance(written, list):
        return [condition for part in written for condition in conditions(part)]
    text = _COMMENT.sub("", "" if written is None else str(written)).strip()
    return [plain(_EXPRESSION.sub(_reference, text))] if text else []


def _reference(expression: re.Match[str]) -> str:
    found = call(expression[1])
    if found.function not in _PARAMETERS or not (found.arguments or found.keywords):
        raise Invalid(f"Its filter calls {found.function}(), and templates are never run.")
    parameters = _PARAMETERS[found.function]
    given = dict(zip(parameters, found.arguments, strict=False)) | found.keywords
    name = _word(given.get(parameters[0]))
    if found.function == "Metric":
        if len(groups := listed(given.get("group_by"))) != 1:
            raise Invalid(f"Its filter must group the metric {name} by one entity.")
        return f"{{{name} per {_word(groups[0])}}}"
    steps = [*listed(given.get("entity_path")), name, *listed(given.get("time_granularity_name"))]
    field = "{" + "__".join(map(_word, steps)).lower() + "}"
    if part := given.get("date_part_name"):
        if _word(part).lower() not in _DATE_PARTS:
            raise Invalid(f"Its filter takes the {part} of a date, which databases count in different ways.")
        return f"EXTRACT({part.upper()} FROM {field})"
    return field


def _word(value: Any) -> str:
    if isinstance(value, str) and _NAME.fullmatch(value.strip()):
        return value.strip()
    raise Invalid("Its filter has a call whose arguments are not names in quotes.")
