"""Restates a model of dbt's newest spec, whose columns bear the semantics, as a semantic model and its metrics."""

from typing import Any

from apps.metrics.importing.entries import Entry, name_of


def is_semantic(model: Any) -> bool:
    return isinstance(model, dict) and str(model.get("semantic_model") or "false").lower() not in {"false", "no"}


def separate(model: Entry) -> tuple[dict[str, Any], list[Any]]:
    own = model.entry("semantic_model") if isinstance(model.get("semantic_model"), dict) else Entry(None)
    name, derived = own.text("name") or model.required("name"), model.entry("derived_semantics")
    columns = [column for column in model.members("columns") if isinstance(column, dict)]
    semantic_model = {
        "description": model.get("description"),
        "primary_entity": model.get("primary_entity"),
        "enabled": None if isinstance(model.get("semantic_model"), dict) else model.get("semantic_model"),
        **own.values,
        "name": name,
        "model": f"ref({model.required('name')!r})",
        "defaults": {"agg_time_dimension": model.get("agg_time_dimension") or own.get("agg_time_dimension")},
        "entities": [*_borne(columns, "entity"), *derived.members("entities")],
        "dimensions": [*_borne(columns, "dimension"), *derived.members("dimensions")],
    }
    metrics = [one | {"semantic_model": name} if isinstance(one, dict) else one for one in model.members("metrics")]
    return semantic_model, metrics


def _borne(columns: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    """`entity: primary` is short for its type."""
    return [
        {"name": name_of(column), "expr": name_of(column), "quote": column.get("quote")}
        | {shared: column.get(shared) for shared in ("description", "granularity")}
        | (column[key] if isinstance(column[key], dict) else {"type": column[key]})
        for column in columns
        if column.get(key)
    ]
