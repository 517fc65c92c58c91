"""The explorer's form: from its fields to a query, and from a query to what it offers."""

import re
from typing import Any, get_args

from django.http import QueryDict

from apps.core.errors import Invalid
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
TAKE_LISTS, TAKE_NOTHING = ("=", "!=", "in", "not_in", "between"), ("is_null", "is_not_null")
NO_VALUE = "(none)"
QUOTED = r'"((?:[^"]|"")*)"'
# Not the csv module, which does not tell whether a value was in quotes.
ITEM = re.compile(rf"\s*{QUOTED}\s*(?=,|$)|([^,\n]+)")
COMMA_IN_NUMBER = re.compile(r"(?<![\w.-])-?\d{1,3},\d{3}(?!\d)|(?<!\S)-?[\d.]+,\d{1,2}(?=,?\s|$)")


class Ambiguous(str):
    """Text that could be one number or several. It stays as typed, so that the form can show it again."""

    __slots__ = ()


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


def refuse_ambiguous(query: dict[str, Any]) -> None:
    for asked in query.get("where", ()):
        if isinstance(asked.get("value"), Ambiguous):
            raise Invalid(
                f"In the filter on {asked['field']}, a comma between digits could be part of a number or separate two. "
                "Write numbers as 5001.5, put a space after a comma between values, or put a text in quotes."
            )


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
    if COMMA_IN_NUMBER.search(re.sub(QUOTED, "_", text)):
        return Ambiguous(text.strip())
    items = [_item(found) for found in ITEM.finditer(text) if found[0].strip()]
    return items[0] if op in ("=", "!=") and len(items) == 1 and items != [None] else items or None


def _item(found: re.Match[str]) -> str | None:
    if found[1] is not None:
        return found[1].replace('""', '"')
    return None if found[2].strip() == NO_VALUE else found[2].strip()


def _typed(item: Any) -> str:
    if item is None:
        return NO_VALUE
    text = str(item)
    is_plain = text == text.strip() and text not in ("", NO_VALUE) and not set(text) & set(',"')
    return text if is_plain else '"' + text.replace('"', '""') + '"'


def _row(asked: dict[str, Any]) -> dict[str, Any]:
    op, value = asked.get("op", "="), asked.get("value")
    if op in TAKE_LISTS and value is not None and not isinstance(value, Ambiguous):
        value = ", ".join(map(_typed, listed(value)))
    return {"field": asked["field"], "op": op, "value": "" if value is None else str(listed(value)[0])}
