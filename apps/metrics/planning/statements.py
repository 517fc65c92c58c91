"""One SQL statement while it is being written: its named steps, its parameters, and an account of what it reads."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from apps.core.actor import Sensitivity
from apps.metrics.planning.dialects import Dialect
from apps.metrics.planning.plans import Guard
from apps.metrics.planning.queries import Caller
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.formulas import Formula
from apps.metrics.semantic.members import Binding, Edge, Field, Metric, Table

RollUp = Callable[["Statement", Metric, Sequence[dict[Table, Field]]], str]
"""Adds a step with the metric as `value_1` by each field as `group_N`, and gives its name."""


class Statement:
    def __init__(self, model: Prepared, dialect: Dialect, caller: Caller, roll_up: RollUp | None = None) -> None:
        self.model, self.dialect, self.caller, self.roll_up = model, dialect, caller, roll_up
        self.parameters: dict[str, Any] = {}
        self.columns: dict[Table, set[str]] = {}
        self.sensitivity = Sensitivity.PUBLIC
        self.sensitive: dict[str, None] = {}
        self.constrained = False
        self.lookups: dict[Edge, None] = {}
        """The joins that it trusts to find at most one row."""
        self.keyed: dict[Table, None] = {}
        """The tables whose keys it trusts."""
        self.rolled_up: list[tuple[Metric, Sequence[dict[Table, Field]]]] = []
        self.zones: dict[str, None] = {}
        self.warnings: dict[str, None] = {}
        self._steps: dict[str, str] = {}

    def another(self) -> "Statement":
        return Statement(self.model, self.dialect, self.caller, self.roll_up)

    def bind(self, value: Any) -> str:
        name = f"p{len(self.parameters) + 1}"
        self.parameters[name] = value
        return self.dialect.placeholder.format(name)

    def step(self, purpose: str, select: str) -> str:
        return self._steps.setdefault(select, f"cx_{purpose}_{len(self._steps) + 1}")

    def reveals(self, name: str, sensitivity: Sensitivity) -> None:
        self.sensitivity = max(self.sensitivity, sensitivity)
        if sensitivity >= Sensitivity.CONFIDENTIAL:
            self.sensitive[name] = None

    def in_zone(self, formula: Formula, bindings: Sequence[Binding], zone: str = "", wholly: bool = False) -> Formula:
        """It takes dates and times of day on the zone's clock, by default the model's."""
        zone = zone or self.model.model.time_zone
        if zone == "UTC" or (formula.is_name and not wholly):
            return formula
        found = self.model.types.in_zone(formula, tuple(bindings), zone, wholly)
        if found is not formula:
            self.zones[zone] = None
        return found

    def start_of(self, x: str, grain: str) -> str:
        return self.dialect.start_of(x, grain, self.model.model.fiscal_year_start)

    def group_by(self, groups: Sequence[str]) -> str:
        """They must be the first columns selected."""
        keys = groups if self.dialect.name == "tsql" else map(str, range(1, len(groups) + 1))
        return f"\nGROUP BY {', '.join(keys)}" if groups else ""

    def finish(self, select: str) -> str:
        steps = ",\n".join(f"{name} AS (\n{body}\n)" for body, name in self._steps.items())
        return f"WITH {steps}\n{select}" if steps else select

    def guard(self, rest: str, message: str) -> Guard:
        """`rest` starts at FROM."""
        order = "ORDER BY 1 " if self.dialect.name == "tsql" else ""
        sql = self.finish(f"SELECT 1 AS found\n{rest}\n{order}{self.dialect.limit.format(1)}")
        return Guard(sql, self.parameters, message)


def numbered(prefix: str, expressions: Iterable[str]) -> list[str]:
    return [f"{sql} AS {prefix}_{at}" for at, sql in enumerate(expressions, 1)]


def columns_of(step: str, prefix: str, count: int) -> list[str]:
    return [f"{step}.{prefix}_{at}" for at in range(1, count + 1)]


def where(conditions: Sequence[str]) -> str:
    return f"\nWHERE {' AND '.join(conditions)}" if conditions else ""
