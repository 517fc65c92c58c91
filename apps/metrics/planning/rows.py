"""The rows behind some measures, on their way to being aggregated."""

from dataclasses import dataclass, field, replace

from apps.metrics.planning.conditions import Test
from apps.metrics.planning.statements import Statement, columns_of, numbered
from apps.metrics.semantic.members import Field, Table


@dataclass(frozen=True, slots=True)
class Group:
    fields: dict[Table, Field]
    grain: str | None = None


@dataclass(frozen=True, slots=True)
class Condition:
    fields: dict[Table, Field]
    test: Test


@dataclass(frozen=True, slots=True)
class Rows:
    """SQL expressions over `source`, which is a FROM clause with its WHERE."""

    groups: list[str]
    values: list[str]
    source: str
    extras: dict[str, str] = field(default_factory=dict)
    """Further columns that a later step needs, by name."""

    def staged(self, statement: Statement, purpose: str, distinct: bool = False, **more: str) -> "Rows":
        """As a step of their own, so that the next one can filter on what this one computes."""
        extras = self.extras | more
        named = [f"{sql} AS {name}" for name, sql in extras.items()]
        columns = (
            ", ".join([*numbered("group", self.groups), *named, *numbered("value", self.values)]) or "1 AS present"
        )
        step = statement.step(purpose, f"SELECT {'DISTINCT ' * distinct}{columns}\n{self.source}")
        return self.read_from(step, *extras)

    def read_from(self, step: str, *extras: str) -> "Rows":
        groups, values = columns_of(step, "group", len(self.groups)), columns_of(step, "value", len(self.values))
        return Rows(groups, values, f"FROM {step}", {name: f"{step}.{name}" for name in extras})

    def where(self, condition: str) -> "Rows":
        """For rows that were just staged."""
        return replace(self, source=f"{self.source}\nWHERE {condition}")

    def aggregated(self, statement: Statement, aggregates: list[str], *by_extras: str) -> "Rows":
        keys = [*self.groups, *(self.extras[name] for name in by_extras)]
        named = [f"{self.extras[name]} AS {name}" for name in by_extras]
        columns = ", ".join([*numbered("group", self.groups), *named, *numbered("value", aggregates)])
        step = statement.step("totals", f"SELECT {columns}\n{self.source}{statement.group_by(keys)}")
        return replace(self, values=aggregates).read_from(step, *by_extras)

    def starting(self, prefix: str) -> list[str]:
        return [sql for name, sql in self.extras.items() if name.startswith(prefix)]


def over(partition: list[str], *order: str) -> str:
    parts = [f"PARTITION BY {', '.join(partition)}" * bool(partition), f"ORDER BY {', '.join(order)}" * bool(order)]
    return f"OVER ({' '.join(parts).strip()})"
