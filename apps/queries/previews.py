"""Describes a statement before it runs: for programs, and in words for approvers."""

from dataclasses import asdict
from typing import Any

from apps.connectors import health
from apps.core.actor import Sensitivity
from apps.queries import shapes, values
from apps.queries.shapes import Column, Cost, Preview, TableRead
from apps.queries.statements import Statement
from apps.sources import cautions, freshness


def of(statement: Statement, cost: Cost, hold_reason: str | None) -> Preview:
    return Preview(
        connection=statement.model.connector.name,
        model_version=statement.model.number,
        inputs=statement.request,
        column_details=[Column(**asdict(column)) for column in statement.columns],
        sql_hash=statement.sql_hash,
        sources=tables(statement),
        sensitivity=Sensitivity(statement.sensitivity).label,
        sensitive_columns=list(statement.sensitive_columns),
        row_constrained=bool(statement.constraints),
        row_cap=statement.limit,
        cost=cost,
        would_be_held=hold_reason is not None,
        hold_reason=hold_reason,
        warnings=warnings(statement),
        **meaning(statement),
    )


def meaning(statement: Statement) -> dict[str, Any]:
    """The fields that a preview and a result share."""
    period = statement.period
    return {
        "definitions": statement.definitions,
        "period": period and shapes.Period(label=str(period), **asdict(period)),
        "sql": statement.sql,
        "parameters": values.as_json(statement.parameters),
    }


def tables(statement: Statement) -> list[TableRead]:
    return [
        TableRead(
            name=table.external_id,
            version_id=table.current_id,
            staleness=table.staleness,
            last_observed_at=freshness.observed(table),
        )
        for table in statement.tables
    ]


def warnings(statement: Statement) -> list[str]:
    of_tables = [f"{table}: {text}" for table in statement.tables for text in cautions.warnings(table, table.staleness)]
    return list(filter(None, [*statement.warnings, *of_tables, health.warning(statement.model.connector)]))


def in_words(preview: Preview) -> dict[str, Any]:
    cost, inputs = preview.cost, preview.inputs
    estimate = f"{cost.estimate:,.0f} {cost.unit} (the limit is {cost.limit:,.0f})" if cost.estimate is not None else ""
    told = {
        "Metrics": [f"{name}: {definition}" for name, definition in preview.definitions.items()],
        "Grouped by": ", ".join(inputs.get("group_by", ())),
        "Filters": [filter_in_words(asked) for asked in inputs.get("where", ())],
        "Period": preview.period and preview.period.label,
        "Tables": [f"{table.name} ({table.staleness.label})" for table in preview.sources],
        "Sensitivity": ": ".join(filter(None, [preview.sensitivity, ", ".join(preview.sensitive_columns)])),
        "Rows": f"At most {preview.row_cap:,}{', within row constraints' if preview.row_constrained else ''}",
        "Estimated cost": estimate or ("Withheld under row constraints" if preview.row_constrained else "Not known"),
        "SQL": preview.sql,
        "Parameters": preview.parameters,
        "SQL hash": preview.sql_hash[:16],
    }
    return {label: value for label, value in told.items() if value}


def filter_in_words(asked: dict[str, Any]) -> str:
    value = asked.get("value")
    given = ", ".join(map(str, value if isinstance(value, list) else [] if value is None else [value]))
    return f"{asked['field']} {asked.get('op', '=').replace('_', ' ')} {given}".strip()
