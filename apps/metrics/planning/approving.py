"""What a semantic model approves, in the validator's terms: for the planner's statements, and for people's own SQL."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from apps.core.actor import Sensitivity
from apps.core.errors import Invalid
from apps.metrics import validation
from apps.metrics.planning.combining import calculate, roll_up
from apps.metrics.planning.dialects import DIALECTS
from apps.metrics.planning.plans import Plan
from apps.metrics.planning.queries import Caller
from apps.metrics.planning.scopes import NEVER, Scope, permitted, rules_for
from apps.metrics.planning.statements import Statement
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.formulas import printed
from apps.metrics.semantic.members import Column, Table, level
from apps.metrics.validation import ColumnName, Rules, TableName, Usage, parsing

Catalog = Mapping[TableName, Collection[str]]


@dataclass(frozen=True, slots=True)
class OwnSql(Usage):
    """A person's statement, as it may be run. The fields are as in a `Plan`."""

    sql: str
    parameters: dict[str, Any]
    sensitivity: Sensitivity
    sensitive_columns: tuple[str, ...]
    constrained: bool


class _EveryPair(set[frozenset[ColumnName]]):
    """Approves each join that it is asked about, and remembers it."""

    def __contains__(self, pair: Any) -> bool:
        self.add(pair)
        return True

    def __bool__(self) -> bool:
        return True


class Validator:
    """Build it once for a prepared model and a warehouse's catalog, which has each table's columns, and keep it."""

    def __init__(
        self, model: Prepared, dialect: str, catalog: Catalog, *, default_schema: str, database: str = ""
    ) -> None:
        self._model, self._dialect, self._catalog = model, DIALECTS[dialect], catalog
        self._place: dict[str, Any] = {"default_schema": default_schema, "database": database}
        self._tables: dict[TableName, list[Table]] = defaultdict(list)
        """The model's tables that read each physical one."""
        self._joins: set[frozenset[ColumnName]] = set()
        self._selects = list(self._parsed_selects())
        self._everything = everything = self._model_rules(catalog)
        everything.joins = met = _EveryPair()
        columns: dict[TableName, set[str]] = defaultdict(set)
        for table in model.tables.values():
            for usage in self._read_by(table, everything):
                for name in usage.tables:
                    self._tables[name].append(table)
                    mentioned = (column for column in catalog[name] if column.lower() in table.columns)
                    columns[name].update(mentioned if isinstance(table.source, exp.Table) else ())
                for schema, physical, column in usage.columns:
                    columns[schema, physical].add(column)
        for leaf in (leaf for metric in model.metrics.values() for leaf in metric.leaves if leaf.conversion):
            statement = Statement(model, self._dialect, Caller(), roll_up)
            with suppress(Invalid):  # its two kinds of event are joined on their entity
                rows = calculate(statement, [replace(leaf, offsets=())], [], [])
                validation.check(statement.guard(rows.source, "").sql, everything)
        self._joins, everything.joins = set(met), None
        approved = {name: [column for column in catalog[name] if column in used] for name, used in columns.items()}
        self._planned = self._model_rules(approved)
        self._levels = column_levels(model)

    def check(self, plan: Plan) -> Usage:
        """Validates the plan and its guards, and gives what the plan reads. Nothing may run without it."""
        for guard in plan.guards:
            self.check_text(guard.sql)
        return self.check_text(plan.sql)

    def check_text(self, sql: str) -> Usage:
        """For a statement that the planner wrote."""
        try:
            return validation.check(sql, self._planned)
        except Invalid:
            # A table whose own SQL is refused approves nothing. With the whole catalog, the first cause shows.
            validation.check(sql, self._everything)
            raise

    def check_own(self, sql: str, caller: Caller) -> OwnSql:
        """It may read the columns that the model mentions, within the caller's clearance and row constraints.

        A physical table that the model reads only through a SELECT, or constrains through one, is not among them.
        """
        levels = dict(self._own_columns())
        visible: dict[TableName, list[str]] = defaultdict(list)
        for (schema, table, column), sensitivity in levels.items():
            if sensitivity <= caller.clearance:
                visible[schema, table].append(column)
        statement = Statement(self._model, self._dialect, caller)
        constrained = {name: [table for table in self._tables[name] if table.rules] for name in visible}
        predicates = {
            name: exp.and_(*found, dialect=self._dialect.name)
            for name, tables in constrained.items()
            if (found := [one for table in tables if (one := _predicate(statement, table, name[1]))])
        }
        checked = validation.check_own(sql, self._rules(visible), predicates)
        read = [table.sensitivity for name in checked.tables for table in self._tables[name]]
        return OwnSql(
            checked.tables,
            checked.columns,
            checked.sql,
            statement.parameters,
            max([Sensitivity.PUBLIC, *read, *(levels[column] for column in checked.columns)]),
            tuple(sorted(".".join(one[1:]) for one in checked.columns if levels[one] >= Sensitivity.CONFIDENTIAL)),
            any(constrained[name] for name in checked.tables),
        )

    def _own_columns(self) -> Iterator[tuple[ColumnName, Sensitivity]]:
        for name, tables in self._tables.items():
            plain = [table for table in tables if isinstance(table.source, exp.Table)]
            # What a SELECT does to a column is not followed, so its most guarded column stands for them all.
            selects = [table for table in tables if table not in plain]
            if any(table.rules for table in selects):
                continue
            floor = [one for table in selects for one in (table.sensitivity, *self._levels[table].values())]
            for column in self._catalog[name]:
                if any(column.lower() in table.columns for table in plain):
                    own = (self._levels[table].get(column.lower(), table.sensitivity) for table in plain)
                    yield (*name, column), max([*floor, *own])

    def _rules(self, tables: Catalog, **more: Any) -> Rules:
        rules = Rules(self._dialect.name, tables, **self._place, **more)
        rules.joins = self._joins
        return rules

    def _model_rules(self, tables: Catalog) -> Rules:
        """People's own SQL does not get the model's functions, which may read rows that their constraints hide."""
        return self._rules(tables, functions=self._model.model.functions, selects=self._selects)

    def _parsed_selects(self) -> Iterator[exp.Expr]:
        """As the validator will meet them."""
        for source in (table.source for table in self._model.tables.values() if isinstance(table.source, exp.Query)):
            with suppress(Invalid):
                yield parsing.parse(printed(source, self._dialect.name), self._dialect.name)

    def _read_by(self, table: Table, everything: Rules) -> Iterable[Usage]:
        """Learns the table's columns and joins from the validator itself. If that fails, `check_text` says why."""
        found = []
        for route in [(), *((edge,) for edge in table.edges)]:
            scope = Scope(Statement(self._model, self._dialect, Caller()), table, constrained=False)
            with suppress(Invalid):
                scope.follow(route)
                usage = validation.check(scope.statement.guard(scope.clause(), "").sql, everything)
                found += [] if route else [usage]
        return found


def column_levels(model: Prepared) -> dict[Table, dict[str, Sensitivity]]:
    """A raw column tells as much as the most sensitive dimension, measure or metric that is made from it."""
    levels = {
        table: {column: table.sensitivity_of(column) for column in table.columns} for table in model.tables.values()
    }
    made = [
        (one.formula, one.table, level(one.spec.sensitivity)) for table in levels for one in table.dimensions.values()
    ]
    made += [(one.formula, one.table, level(one.spec.sensitivity)) for one in model.measures() if one.formula]
    for leaf in (leaf for metric in model.metrics.values() for leaf in metric.leaves):
        if leaf.measure.formula:
            made.append((leaf.measure.formula, leaf.measure.table, leaf.sensitivity))
    for formula, table, sensitivity in made:
        for column in model.reads(formula, table) if sensitivity else ():
            if isinstance(column, Column):
                known = levels[column.table]
                known[column.name.lower()] = max(known[column.name.lower()], sensitivity)
    return levels


def _predicate(statement: Statement, table: Table, physical: str) -> str | None:
    """On the physical table's own columns. None if the caller may see every row."""
    rules = rules_for(statement.caller, table)
    if rules is None:
        return None
    options = []
    for rule in rules:
        scope = Scope(statement, table, constrained=False, alias=physical)
        condition = permitted(scope, [rule])
        if scope.has_joins:
            columns = ", ".join(scope.own_columns())
            condition = f"({columns}) IN (SELECT {columns} {scope.clause()} WHERE {condition})"
        options.append(condition)
    return " OR ".join(options) or NEVER
