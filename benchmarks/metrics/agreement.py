"""Runs what Cortex and MetricFlow write for the jaffle shop on the same data, and compares the rows."""

import json
import math
import sys
from collections.abc import Sequence
from datetime import date
from itertools import product
from pathlib import Path
from typing import Any

import duckdb

from apps.metrics.semantic import SemanticModel
from benchmarks.metrics.compilers import Compiler, Json

GROUPINGS = [
    [],
    *([f"metric_time__{grain}"] for grain in ("day", "week", "month", "year")),
    ["customer__customer_type"],
    ["metric_time__day", "product__product_type"],
    ["metric_time__week", "order_id__is_food_order"],
    ["order_id__customer__customer_type", "order_item__is_drink_item"],
    ["metric_time__day", "customer__customer_type"],
]
DATES = {"field": "metric_time__day", "op": "between", "value": ["2016-08-30", "2016-09-20"]}
FILTERS: list[list[Json]] = [
    [],
    [DATES],
    [{"field": "metric_time__day", "op": "between", "value": ["2016-09-07", "2016-10-09"]}],
    [DATES, {"field": "order_id__is_drink_order", "op": "=", "value": True}],
    [{"field": "customer__customer_type", "op": "in", "value": ["new"]}],
    [{"field": "product__product_type", "op": "!=", "value": "jaffle"}],
]
TOGETHER = [["revenue", "orders", "order_gross_profit"], ["food_orders", "order_total", "cumulative_revenue"]]
_ENDLESS = {"cumulative_revenue", "orders_fill_nulls_with_zero", "twice_orders_fill_nulls_with_0"}
"""Without dates, MetricFlow gives these a row for each day of whatever calendar table it has."""


def load(folder: Path) -> tuple[duckdb.DuckDBPyConnection, dict[str, dict[str, str]]]:
    """The database, and the types of its columns."""
    tables = json.loads((folder / "schema.json").read_text())["tables"]
    types = {table["name"]: {column["name"]: column["type"] for column in table["columns"]} for table in tables}
    database = duckdb.connect(config={"threads": 1})
    for name, columns in types.items():
        database.read_csv(str(folder / f"{name}.csv"), header=True, columns=columns).create(name)
    database.sql("SELECT range::DATE AS day FROM range(DATE '2016-01-01', DATE '2017-01-01', INTERVAL 1 DAY)").create(
        "time_spine"
    )
    return database, types


def _is_comparable(query: Json) -> bool:
    by_time = any(name.startswith("metric_time") for name in query["group_by"])
    has_dates = any(asked["field"].startswith("metric_time") for asked in query["where"])
    # Filtered by date but not grouped by it, MetricFlow adds up the running totals of all the days.
    return by_time == has_dates or not _ENDLESS & {*query["metrics"]}


def compare(database: duckdb.DuckDBPyConnection, model: SemanticModel, ours: Compiler, theirs: Compiler) -> int:
    """Exits unless they agree on every query that MetricFlow accepts. Gives the number of those."""
    wanted = [[metric.name] for metric in model.metrics] + TOGETHER
    queries: list[Json] = [
        {"metrics": metrics, "group_by": groups, "where": filters}
        for metrics, groups, filters in product(wanted, GROUPINGS, FILTERS)
    ]
    queries = list(filter(_is_comparable, queries))
    accepted = [(query, answer) for query, answer in zip(queries, theirs(queries), strict=True) if "sql" in answer]
    differences = []
    for query, answer in accepted:
        [plan] = ours([query])
        found = _rows(database.execute(plan["sql"], plan["parameters"]), query)
        expected = _rows(database.execute(answer["sql"]), query)
        if found.keys() != expected.keys() or not all(_same(found[key], expected[key]) for key in found):
            differences.append(f"{query}\n  Cortex: {found}\n  MetricFlow: {expected}")
    untried = {metric.name for metric in model.metrics} - {query["metrics"][0] for query, _ in accepted}
    if differences or untried:
        sys.exit("\n".join([*differences, f"{len(differences)} queries differ. Never compared: {sorted(untried)}"]))
    return len(accepted)


def _rows(result: duckdb.DuckDBPyConnection, query: Json) -> dict[tuple[Any, ...], list[Any]]:
    # MetricFlow writes out the whole path of a dimension that was asked for by the end of it.
    names = [
        next((name for name in query["group_by"] if column[0].endswith(name)), column[0])
        for column in result.description
    ]
    rows = [dict(zip(names, row, strict=True)) for row in result.fetchall()]
    found = {
        tuple(str(row[name])[:10] if isinstance(row[name], date) else row[name] for name in query["group_by"]): [
            row[name] for name in query["metrics"]
        ]
        for row in rows
    }
    assert len(found) == len(rows), f"A group has two rows in {query}"
    return found


def _same(ours: Sequence[Any], theirs: Sequence[Any]) -> bool:
    """Dividing by zero gives null in Cortex, and infinity in MetricFlow on DuckDB."""
    theirs = [value if value is None or math.isfinite(value) else None for value in theirs]
    return all(
        one is other if one is None or other is None else math.isclose(one, other, rel_tol=1e-9)
        for one, other in zip(ours, theirs, strict=True)
    )
