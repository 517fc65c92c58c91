"""What the query tools answer with."""

from datetime import date, datetime
from typing import Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field

from apps.core.registry import Output
from apps.sources.models import Staleness


class Column(BaseModel):
    name: str
    role: Literal["group", "metric"]
    type: str | None = Field(description="`string`, `number`, `boolean`, `date` or `time`.")
    label: str
    grain: str | None = None
    unit: str = ""
    currency: str = ""


class Period(BaseModel):
    label: str
    first_day: date | None
    last_day: date | None
    time_zone: str


class TableRead(BaseModel):
    name: str
    version_id: UUID
    staleness: Staleness
    last_observed_at: datetime | None


class QueryCitation(BaseModel):
    label: str
    url: str = Field(description="Opens the result, for its readers alone.")
    source_id: UUID
    version_id: UUID = Field(description="Name it as evidence for an action that rests on this result.")
    connection: str
    tables: list[TableRead]
    metrics: list[str]
    model_version: int
    sql_hash: str
    ran_at: datetime
    row_count: int
    freshness: Staleness = Field(description="Of the least fresh of its tables.")


class QueryResult(Output):
    run_id: UUID
    columns: list[str]
    rows: list[list[Any]] = Field(
        description="Groups, then metrics. A number with more digits than a double holds is text."
    )
    truncated: bool = Field(description="There are more rows than these.")
    column_details: list[Column]
    definitions: dict[str, str] = Field(description="What each metric means.")
    period: Period | None
    cut_periods: list[str] = Field([], description="Those of its finest time of which a filter lets in only a part.")
    sql: str
    parameters: dict[str, Any]
    citation: QueryCitation
    warnings: list[str]


class Cost(BaseModel):
    estimate: float | None = Field(
        description="By the warehouse's EXPLAIN. Null if it was not asked or gives none, and under row constraints."
    )
    unit: str
    rows: int | None
    limit: float = Field(description="A query above this is held.")


class Preview(Output):
    connection: str
    model_version: int
    inputs: dict[str, Any]
    column_details: list[Column]
    definitions: dict[str, str]
    period: Period | None
    sql: str
    parameters: dict[str, Any]
    sql_hash: str
    sources: list[TableRead]
    sensitivity: str
    sensitive_columns: list[str]
    row_constrained: bool
    row_cap: int
    cost: Cost
    would_be_held: bool
    hold_reason: str | None
    warnings: list[str]
