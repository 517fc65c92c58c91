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
    conditions = [scope.formula(condition) for condition in measure.filters]
    is_shown = measure.spec.agg in {"min", "max"}
    value = (
        scope.formula(measure.formula, wholly=is_shown) if measure.formula and measure.formula.kind == "row" else "1"
    )
    if measure.gives_currency and measure.currency:  # a missing currency counts as one of its own
        conditions.append(f"{value} IS NOT NULL")
        value = f"COALESCE(CAST({scope.formula(measure.currency)} AS {scope.statement.dialect.text}), '?')"
    return [f"CASE WHEN {' AND '.join(conditions)} THEN {value} END" if conditions else value]


def total(statement: Statement, rows: Rows, measures: Sequence[Measure], *by_extras: str) -> Rows:
    """`rows.values` are the measures' inputs, in order."""
    dialect, spans, at = statement.dialect, [], 0
    for measure in measures:
        size = len(measure.formula.mentions) if measure.spec.agg == "custom" and measure.formula else 1
        spans.append((measure, at, at + size))
        at += size
    ranked = [at for measure, at, _ in spans if _is_ranked(statement, measure)]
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
            bindings = statement.model.bindings(measure.formula, measure.table)
            formula = statement.in_zone(measure.formula, bindings, wholly=True)
            aggregates.append(formula.sql(dialect.name, rows.values[at:end]))
        elif agg in _SIMPLE:
            aggregates.append(_SIMPLE[agg].format(rows.values[at]))
        elif agg == "average":
            aggregates.append(average(statement, rows.values[at]))
        else:
            aggregates.append(_percentile(statement, rows, measure, at))
    return rows.aggregated(statement, aggregates, *by_extras)


def _is_ranked(statement: Statement, measure: Measure) -> bool:
    """PostgreSQL and DuckDB interpolate in floating point, which loses a decimal's last digits."""
    is_inexact = statement.dialect.name in {"postgres", "duckdb"} and measure.spec.percentile not in {None, 0.5}
    return measure.spec.agg in {"median", "percentile"} and (is_inexact or not statement.dialect.percentile)


def average(statement: Statement, x: str) -> str:
    name = statement.dialect.name
    return f"AVG({x})" if name in {"postgres", "duckdb", "bigquery"} else f"AVG({x} * {widener(name)})"


def _percentile(statement: Statement, rows: Rows, measure: Measure, at: int) -> str:
    spec, x = measure.spec, rows.values[at]
    template = None if _is_ranked(statement, measure) else statement.dialect.percentile
    fraction = f"{Decimal(str(0.5 if spec.percentile is None else spec.percentile)):f}"
    if template and spec.discrete:
        return template.format(kind="DISC", fraction=fraction, x=x)
    if template and fraction == "0.5":  # halfway between the middle values, which is exact
        lower, upper = (template.format(kind="DISC", fraction=fraction, x=order) for order in (x, f"{x} DESC"))
        return f"(0.5 * {lower} + 0.5 * {upper})"
    if template:  # it would round to the scale of the column
        return template.format(kind="CONT", fraction=fraction, x=f"{x} * CAST(1 AS DECIMAL(19, 6))")
    place, size = rows.extras[f"place_{at}"], rows.extras[f"size_{at}"]
    if spec.discrete:
        return f"MIN(CASE WHEN {place} >= {fraction} * {size} THEN {x} END)"
    distance = f"ABS({place} - 1.0 - {fraction} * ({size} - 1.0))"
    return f"SUM(CASE WHEN {distance} < 1 THEN {x} * (1 - {distance}) END)"
