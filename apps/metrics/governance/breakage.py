"""Finds exactly the metrics and dimensions of a version that cannot run on a warehouse as it now is."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, TypedDict

from sqlglot import exp

from apps.metrics.governance import rehearsal
from apps.metrics.governance.reliance import Needs, Reliance
from apps.metrics.governance.schemas import Schema, Types, family
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.members import Column, Dimension, Metric, Table

ARITHMETIC = {"sum", "average"}


class Breakage(TypedDict):
    kind: Literal["metric", "dimension", "join"]
    name: str
    """`metric`, `table.dimension` or `table.join`."""
    reason: str


def followed(known: Types, present: Types, dialect: str) -> Types:
    """The present types, except that a column which has gone, or become another kind of thing, stays as it was."""
    merged = {}
    for table in sorted(known.keys() | present.keys()):
        columns = {name.lower(): (name, kind) for name, kind in known.get(table, {}).items()}
        for name, kind in present.get(table, {}).items():
            if family(columns.get(name.lower(), (name, kind))[1], dialect) == family(kind, dialect):
                columns[name.lower()] = (name, kind)
        merged[table] = dict(columns.values())
    return merged


def find(model: Prepared, expected: Types, schema: Schema) -> list[Breakage]:
    """Nothing until the warehouse has been catalogued."""
    if not schema.tables and not expected:
        return []
    check, found = _Check(model, expected, schema), list[Breakage]()
    unbuilt = {problem.member.lower(): problem.message for problem in model.problems}
    for spec in model.model.metrics:
        reason = unbuilt.get(f"metrics.{spec.name.lower()}")
        if reason := reason or check.metric(model.metrics[spec.name.lower()]):
            found.append({"kind": "metric", "name": spec.name, "reason": reason})
    for table in model.tables.values():
        place = f"tables.{table.name.lower()}"
        for key, dimension in table.dimensions.items():
            reason = unbuilt.get(f"{place}.dimensions.{key}") or check.dimension(dimension)
            if reason := reason or check.refused(place, f"{place}.dimensions.{key}", f"{place}.entities.{key}"):
                found.append({"kind": "dimension", "name": f"{table.name}.{dimension.spec.name}", "reason": reason})
        for edge in table.edges:
            needs = check.reliance.of_edge(edge)
            if any(check.table(one) or check.refused(f"tables.{one.name.lower()}") for one in needs.tables):
                continue
            if reason := check.columns(needs) or check.refused(f"{place}.joins.{edge.name.lower()}"):
                found.append({"kind": "join", "name": f"{table.name}.{edge.name}", "reason": reason})
    return found


class _Check:
    def __init__(self, model: Prepared, expected: Types, schema: Schema) -> None:
        self.model, self.schema, self.reliance = model, schema, Reliance(model)
        self.expected, self.present = _lowered(expected), _lowered(schema.types_for(model))
        self.table = cache(self._table)
        catalog = {(one.schema, one.name): [column.name for column in one.columns] for one in schema.tables}
        self._refusals = rehearsal.refusals(model, schema.dialect, catalog, schema.home, schema.database)

    def refused(self, *members: str) -> str:
        return next((rehearsal.reason(self._refusals[one]) for one in members if one in self._refusals), "")

    def metric(self, metric: Metric) -> str:
        reason = self.why_not(self.reliance.of_metric(metric)) or " ".join(sorted(set(self._sums_of_text(metric))))
        return reason or self.refused(f"metrics.{metric.spec.name.lower()}")

    def dimension(self, dimension: Dimension) -> str:
        return self.why_not(self.reliance.of_dimension(dimension)) or self._no_time(dimension)

    def why_not(self, needs: Needs) -> str:
        needs = self.reliance.to_run(needs)
        missing = " ".join(sorted({reason for table in needs.tables for reason in self.table(table)}))
        constraints = sorted(f"tables.{table.name.lower()}.row_constraints" for table in needs.tables)
        return missing or self.columns(needs) or self.refused(*constraints)

    def columns(self, needs: Needs) -> str:
        reasons = {reason for use in needs.columns for reason in self._column(*use, is_typed=use in needs.typed)}
        return " ".join(sorted(reasons))

    def _table(self, table: Table) -> list[str]:
        if missing := [name for name in table.physical if name.lower() not in self.present]:
            return [f"The table {name} is missing or cannot be read." for name in missing]
        named = {column.name.lower() for column in table.source.find_all(exp.Column)}
        return [reason for column in named for reason in self._behind_sql(table, column, is_typed=False)]

    def _column(self, table: Table, column: str, is_typed: bool) -> Iterator[str]:
        if not table.spec.sql:
            yield from self._physical(table.physical[0], column, is_typed)
        elif column not in {alias.alias.lower() for alias in table.source.find_all(exp.Alias)}:
            yield from self._behind_sql(table, column, is_typed)

    def _behind_sql(self, table: Table, column: str, is_typed: bool) -> Iterator[str]:
        """A name in a SELECT may be an alias, so it counts only if it was known as a column of exactly one table."""
        holders = [name for name in table.physical if column in self.expected.get(name.lower(), {})]
        if len(holders) == 1:
            yield from self._physical(holders[0], column, is_typed)

    def _physical(self, table: str, column: str, is_typed: bool) -> Iterator[str]:
        was, now = self.expected.get(table.lower(), {}).get(column), self.present[table.lower()].get(column)
        if now is None:
            yield f"The column {table}.{column} is missing."
        elif is_typed and was and family(was, self.schema.dialect) != family(now, self.schema.dialect):
            yield f"The column {table}.{column} has changed from {was} to {now}."

    def _no_time(self, dimension: Dimension) -> str:
        """A folder's column is text only if it cannot be read as times. A cast would fail, or drop an offset."""
        if dimension.type != "time" or not dimension.formula.is_name or self.schema.dialect == "mysql":
            return ""
        column = self.model.bindings(dimension.formula, dimension.table)[0]
        known = isinstance(column, Column) and column.table.catalogued.get(column.name.lower())
        if known and family(known[1], self.schema.dialect) in {"number", "text" if self.schema.is_folder else ""}:
            return f"The column {known[0]} is {known[1]}, not times of one kind. Convert it in the dimension's `expr`."
        return ""

    def _sums_of_text(self, metric: Metric) -> Iterator[str]:
        """Approving a further version accepts the present types, which must not clear the flag on these."""
        for measure in (leaf.measure for leaf in metric.leaves):
            if measure.spec.agg in ARITHMETIC and measure.formula and measure.formula.is_name:
                column = self.model.bindings(measure.formula, measure.table)[0]
                known = isinstance(column, Column) and column.table.catalogued.get(column.name.lower())
                if known and family(known[1], self.schema.dialect) in {"text", "time"}:
                    yield f"The column {known[0]} is {known[1]}, which cannot be added up."


def _lowered(types: Types) -> Types:
    return {table: {name.lower(): kind for name, kind in columns.items()} for table, columns in types.items()}
