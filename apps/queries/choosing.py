"""The explorer's form: from its fields to a query, and from a query to what it offers."""

import csv
import io
from typing import Any, get_args

from django.http import QueryDict

from apps.metrics.governance.serving import Approved
from apps.metrics.planning import Choice
from apps.metrics.planning.queries import Operator
from apps.metrics.planning.resolving import in_words
from apps.metrics.semantic.format import listed

WORDS = {
    "=": "is",
    "!=": "is not",
    "<": "is below or before",
    "<=": "is up to",
    ">": "is above or after",
    ">=": "is at least or from",
    "in": "is one of",
    "not_in": "is none of",
    "between": "is between",
    "is_null": "has no value",
    "is_not_null": "has a value",
}
OPERATORS = [(operator, WORDS.get(operator, operator)) for operator in get_args(Operator)]
TAKE_LISTS, TAKE_NOTHING = ("in", "not_in", "between"), ("is_null", "is_not_null")
NO_VALUE = "(none)"


def query_from(form: QueryDict) -> dict[str, Any]:
    """Unchecked: the tool that it is given to says what is wrong with it."""
    rows = zip(form.getlist("field"), form.getlist("op"), form.getlist("value"), strict=False)
    query = {
        "metrics": form.getlist("metric"),
        "group_by": list(filter(None, form.getlist("group"))),
        "where": [{"field": field, "op": op, "value": _value(op, text)} for field, op, text in rows if field],
        "order_by": list(filter(None, form.get("order", "").split(","))),
        "limit": form.get("limit", "").strip(),
    }
    return {name: value for name, value in query.items() if value}


def offer(model: Approved, query: dict[str, Any]) -> dict[str, Any]:
    """Whatever the query has is offered too, so that opening a saved one changes nothing in it."""
    metrics, groups = query.get("metrics", []), query.get("group_by", [])
    usable = [name for name in metrics if model.holds(name)]
    dimensions = model.dimensions(usable)
    labels = _labels(dimensions)
    times = [one for one in dimensions if one.grains and one.can_group]
    clocks = [_clock(one, labels[one.name], groups) for one in times]
    plain = {one.name: labels[one.name] for one in dimensions if one.can_group and not one.grains}
    timed = {clock["chosen"] for clock in clocks}
    measured = {one.spec.name: one.spec.label or in_words(one.spec.name) for one in model.metrics}
    chosen = {name: measured.get(name, name) for name in metrics}
    filters = [_row(asked) for asked in query.get("where", [])]
    fields = {one.name: labels[one.name] for one in dimensions if one.can_filter}
    orders = {"": "By group"}
    for name, label in chosen.items():
        orders |= {f"-{name}": f"{label}, highest first", name: f"{label}, lowest first"}
    order = ",".join(query.get("order_by", []))
    return {
        "metrics": _options(measured, metrics),
        "has_metrics": bool(metrics),
        "clocks": clocks,
        "groups": _options(plain, [name for name in groups if name not in timed]),
        "filters": [
            row | {"fields": _options(fields | chosen, [row["field"]] if row["field"] else [])}
            for row in [*filters, _row({"field": ""})]
        ],
        "operators": OPERATORS,
        "orders": _options(orders, [order]),
        "limit": query.get("limit", ""),
    }


def _labels(dimensions: list[Choice]) -> dict[str, str]:
    """With the table, where two have the same label."""
    labels = [one.label for one in dimensions]
    return {one.name: one.label if labels.count(one.label) == 1 else in_words(one.name) for one in dimensions}


def _clock(dimension: Choice, label: str, groups: list[str]) -> dict[str, Any]:
    grains = {f"{dimension.name}__{grain}": f"By {in_words(grain).lower()}" for grain in dimension.grains}
    chosen = next((name for name in groups if name in grains), "")
    return {"label": label, "chosen": chosen, "options": _options({"": "Not grouped"} | grains, [chosen])}


def _options(labels: dict[str, str], chosen: list[str]) -> list[dict[str, Any]]:
    every = labels | {name: labels.get(name, name) for name in chosen}
    return [{"value": name, "label": label, "chosen": name in chosen} for name, label in every.items()]


def _value(op: str, text: str) -> Any:
    if op in TAKE_NOTHING or not text.strip():
        return None
    if op not in TAKE_LISTS:
        return text.strip()
    items = (item.strip() for line in csv.reader(text.splitlines(), skipinitialspace=True) for item in line)
    return [None if item == NO_VALUE else item for item in items]


def _row(asked: dict[str, Any]) -> dict[str, Any]:
    op, value = asked.get("op", "="), asked.get("value")
    if isinstance(value, list):
        op = {"=": "in", "!=": "not_in"}.get(op, op)
    if op in TAKE_LISTS and value is not None:
        line = io.StringIO()
        csv.writer(line).writerow(NO_VALUE if item is None else item for item in listed(value))
        value = line.getvalue().strip()
    return {"field": asked["field"], "op": op, "value": "" if value is None else str(listed(value)[0])}
