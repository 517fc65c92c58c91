"""How each database spells the SQL that the planner adds around a model's own expressions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from sqlglot import exp

from apps.metrics.semantic.periods import WITHIN_A_DAY, Span


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    placeholder: str = ":{}"
    timestamp: str = "TIMESTAMP"
    instant: str = "TIMESTAMPTZ"
    text: str = "VARCHAR(100)"
    today: str = "CURRENT_DATE"
    truncation: str = "DATE_TRUNC('{grain}', {x})"
    truncations: Mapping[str, str] = field(default_factory=dict)
    addition: str = "({x} + {count} * INTERVAL '1 {unit}')"
    between_zones: str = "(({x} AT TIME ZONE '{stored}') AT TIME ZONE '{zone}')"
    position: str = "STRPOS(LOWER(CAST({x} AS TEXT)), LOWER({part}))"
    percentile: str | None = "PERCENTILE_{kind}({fraction}) WITHIN GROUP (ORDER BY {x})"
    ordering: str = "{x}{direction} NULLS LAST"
    limit: str = "LIMIT {}"

    def quote(self, name: str) -> str:
        return _quoted(name, self.name)

    def start_of(self, x: str, grain: str, fiscal_year_start: int) -> str:
        """A date, unless the grain is finer than a day."""
        if grain.startswith("fiscal_"):
            late = Span(fiscal_year_start - 1, "month")
            start = self.start_of(self.shift(x, -late), grain.removeprefix("fiscal_"), 1)
            return as_date(self.shift(start, late))
        if grain == "day":
            return as_date(x)
        start = self.truncations.get(grain, self.truncation).format(x=x, grain=grain)
        return start if grain in WITHIN_A_DAY else as_date(start)

    def shift(self, x: str, span: Span) -> str:
        if span.count == 0:
            return x
        if span.unit == "week":
            return self.add(x, str(span.count * 7), "day")
        return self.add(x, str(span.months or span.count), "month" if span.months else span.unit)

    def add(self, x: str, count: str, unit: str) -> str:
        return self.addition.format(x=x, count=count, unit=unit.upper())


def as_date(x: str) -> str:
    return f"CAST({x} AS DATE)"


@lru_cache(maxsize=16_384)
def _quoted(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)


_MIDNIGHT = "CAST(CAST({x} AS DATE) AS DATETIME)"

DIALECTS = {
    dialect.name: dialect
    for dialect in [
        Dialect("postgres", placeholder="%({})s"),
        Dialect("duckdb", placeholder="${}"),
        Dialect(
            "mysql",
            timestamp="DATETIME",
            instant="DATETIME",
            text="CHAR",
            truncations={
                "second": "DATE_SUB({x}, INTERVAL EXTRACT(MICROSECOND FROM {x}) MICROSECOND)",
                "minute": f"DATE_ADD({_MIDNIGHT}, INTERVAL (HOUR({{x}}) * 60 + MINUTE({{x}})) MINUTE)",
                "hour": f"DATE_ADD({_MIDNIGHT}, INTERVAL HOUR({{x}}) HOUR)",
                "week": "DATE_SUB({x}, INTERVAL WEEKDAY({x}) DAY)",
                "month": "DATE_SUB({x}, INTERVAL (DAYOFMONTH({x}) - 1) DAY)",
                "quarter": "DATE_ADD(MAKEDATE(YEAR({x}), 1), INTERVAL (QUARTER({x}) - 1) QUARTER)",
                "year": "MAKEDATE(YEAR({x}), 1)",
            },
            addition="DATE_ADD({x}, INTERVAL {count} {unit})",
            between_zones="CONVERT_TZ({x}, '{stored}', '{zone}')",
            position="INSTR(CAST(LOWER({x}) AS BINARY), CAST(LOWER({part}) AS BINARY))",
            percentile=None,
            ordering="{x} IS NULL, {x}{direction}",
        ),
        Dialect(
            "tsql",
            timestamp="DATETIME2",
            instant="DATETIMEOFFSET",
            today="CAST(GETDATE() AS DATE)",
            truncation="DATETRUNC({grain}, {x})",
            truncations={"week": "DATETRUNC(iso_week, {x})"},
            addition="DATEADD({unit}, {count}, {x})",
            between_zones="CAST(({x} AT TIME ZONE '{stored}') AT TIME ZONE '{zone}' AS DATETIME2)",
            position="CHARINDEX(LOWER({part}), LOWER(CAST({x} AS NVARCHAR(MAX))))",
            percentile=None,
            ordering="CASE WHEN {x} IS NULL THEN 1 ELSE 0 END, {x}{direction}",
            limit="OFFSET 0 ROWS FETCH FIRST {} ROWS ONLY",
        ),
        Dialect(
            "snowflake",
            timestamp="TIMESTAMP_NTZ",
            truncations={"week": "DATEADD(DAY, 1 - DAYOFWEEKISO({x}), {x})"},
            addition="DATEADD({unit}, {count}, {x})",
            between_zones="CONVERT_TIMEZONE('{stored}', '{zone}', {x})",
            position="CHARINDEX(LOWER({part}), LOWER(CAST({x} AS TEXT)))",
        ),
        Dialect(
            "bigquery",
            placeholder="@{}",
            text="STRING",
            instant="TIMESTAMP",
            timestamp="DATETIME",
            truncation="DATETIME_TRUNC(CAST({x} AS DATETIME), {grain})",
            truncations={"week": "DATETIME_TRUNC(CAST({x} AS DATETIME), ISOWEEK)"},
            addition="DATETIME_ADD(CAST({x} AS DATETIME), INTERVAL {count} {unit})",
            between_zones="DATETIME(TIMESTAMP({x}, '{stored}'), '{zone}')",
            position="STRPOS(LOWER(CAST({x} AS STRING)), LOWER({part}))",
            percentile=None,
        ),
    ]
}
