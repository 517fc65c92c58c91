"""What the planner answers with."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from apps.core.actor import Sensitivity


@dataclass(frozen=True, slots=True)
class Output:
    """A column of the result."""

    name: str
    role: Literal["group", "metric"]
    type: str | None
    """`string`, `number`, `boolean`, `date` or `time`, or None if neither the model nor the catalog says."""
    label: str
    grain: str | None = None
    unit: str = ""
    currency: str = ""


@dataclass(frozen=True, slots=True)
class Guard:
    """A statement to run before the result is released. If it gives a row, the query is refused with `message`."""

    sql: str
    parameters: dict[str, Any]
    message: str


@dataclass(frozen=True, slots=True)
class Period:
    """What the query's time filters cover, in the model's zone."""

    first_day: date | None
    last_day: date | None
    time_zone: str

    def __str__(self) -> str:
        if self.first_day and self.last_day:
            return f"{self.first_day} to {self.last_day} ({self.time_zone})"
        if self.first_day or self.last_day:
            return f"{'From' if self.first_day else 'Up to'} {self.first_day or self.last_day} ({self.time_zone})"
        return "All time"


@dataclass(frozen=True, slots=True)
class Plan:
    sql: str
    """Its parameters are written as sqlglot prints named placeholders in the dialect."""
    parameters: dict[str, Any]
    columns: tuple[Output, ...]
    limit: int
    """How many rows to keep. The SQL asks for one more, and if that comes the result is truncated."""
    tables: dict[str, frozenset[str]]
    """The physical tables that it reads, named as in the model, each with the columns that it is known to read."""
    sensitivity: Sensitivity
    """The highest that the model declares for anything in it. The connection's own may be higher."""
    sensitive_columns: tuple[str, ...]
    """What is confidential or restricted in it, as `table.column` or a metric's name."""
    constrained: bool
    """Whether it reads a table with row constraints, which makes the result the caller's alone."""
    definitions: dict[str, str]
    """Each metric's, in words."""
    period: Period
    warnings: tuple[str, ...]
    guards: tuple[Guard, ...]


@dataclass(frozen=True, slots=True)
class Choice:
    """A dimension that a query may use."""

    name: str
    type: str | None
    label: str
    description: str
    table: str
    grains: tuple[str, ...]
    """For a time, each may be added to the name, as in `metric_time__month`."""
    sensitivity: Sensitivity
    can_group: bool
    can_filter: bool
