"""What each measure takes from a row, and how it sums those values up."""

from collections.abc import Sequence
from decimal import Decimal

from apps.metrics.planning.rows import Rows, over
from apps.metrics.planning.scopes import Scope
from apps.metrics.planning.statements import Statement
from apps.metrics.semantic.formulas import widener
from apps.metrics.semantic.members import Measure

ADDITIVE = {"sum": "SUM", "count": "SUM", "min": "MIN", "max": "MAX"}
"""Each with the function that combines its subtotals."""

_SIMPLE = {
    "sum": "SUM({})",
    "count": "COUNT({})",
    "count_distinct": "COUNT(DISTINCT {})",
    "min": "MIN({})",
    "max": "MAX({})",
}


def inputs(scope: Scope, measure: Measure) -> list[str]:
    if measure.spec.agg == "custom" and measure.formula:
        return scope.mentions(measure.formula)
    value = scope.formula(measure.formula) if measure.formula else "1"
    if measure.filters:
        return [f"CASE WHEN {' AND '.join(map(scope.formula, measure.filters))} THEN {value} END"]
    return [value]


def total(statement: Statement, rows: Rows, measures: Sequence[Measure], *by_extras: str) -> Rows:
    """`rows.values` are the measures' inputs, in order."""
    dialect, spans, at = statement.dialect, [], 0
    for measure in measures:
        size = len(measure.formula.mentions) if measure.spec.agg == "custom" and measure.formula else 1
        spans.append((measure, at, at + size))
        at += size
    ranked = [at for measure, at, _ in spans if measure.spec.agg in {"median", "percentile"} and not dialect.percentile]
    if ranked:
        keys, ranks = [*rows.groups, *(rows.extras[name] for name in by_extras)], {}
        for at in ranked:
            value = rows.values[at]
            ranks[f"place_{at}"] = f"ROW_NUMBER() {over(keys, dialect.ordering.format(x=value, direction=''))}"
            ranks[f"size_{at}"] = f"COUNT({value}) {over(keys)}"
        rows = rows.staged(statement, "ranked", False, **ranks)
    aggregates = []
    for measure, at, end in spans:
        agg = measure.spec.agg
        if agg == "custom" and measure.formula:
            aggregates.append(measure.formula.sql(dialect.name, rows.values[at:end]))
        elif agg in _SIMPLE:
            aggregates.append(_SIMPLE[agg].format(rows.values[at]))
        elif agg == "average":
            aggregates.append(average(statement, rows.values[at]))
        else:
            aggregates.append(_percentile(statement, rows, measure, at))
    return rows.aggregated(statement, aggregates, *by_extras)


def average(statement: Statement, x: str) -> str:
    name = statement.dialect.name
    return f"AVG({x})" if name in {"postgres", "duckdb", "bigquery"} else f"AVG({x} * {widener(name)})"


def _percentile(statement: Statement, rows: Rows, measure: Measure, at: int) -> str:
    spec, x, template = measure.spec, rows.values[at], statement.dialect.percentile
    fraction = f"{Decimal(str(0.5 if spec.percentile is None else spec.percentile)):f}"
    if template and spec.discrete:
        return template.format(kind="DISC", fraction=fraction, x=x)
    if template and statement.dialect.name == "postgres":  # which interpolates in floating point
        return f"CAST({template.format(kind='CONT', fraction=fraction, x=x)} AS NUMERIC)"
    if template:  # the others round to the scale of the column
        return template.format(kind="CONT", fraction=fraction, x=f"{x} * 1.000000")
    place, size = rows.extras[f"place_{at}"], rows.extras[f"size_{at}"]
    if spec.discrete:
        return f"MIN(CASE WHEN {place} >= {fraction} * {size} THEN {x} END)"
    distance = f"ABS({place} - 1.0 - {fraction} * ({size} - 1.0))"
    return f"SUM(CASE WHEN {distance} < 1 THEN {x} * (1 - {distance}) END)"
