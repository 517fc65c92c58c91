"""Compares a model with the tables and columns that a warehouse really has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from apps.core.errors import Invalid
from apps.metrics.governance import rehearsal
from apps.metrics.semantic import Prepared, Problem
from apps.metrics.semantic import format as written
from apps.metrics.semantic.formulas import Formula, parse, printed
from apps.metrics.semantic.members import Binding, Column, Table
from apps.metrics.semantic.tables import ColumnTypes
from apps.metrics.validation import UnknownTable


@dataclass(frozen=True)
class Warehouse:
    dialect: str = "postgres"
    default_schema: str = ""
    tables: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    """The type of each column, by schema and table. Empty if they are not known."""

    @cached_property
    def column_types(self) -> ColumnTypes:
        near = {name: columns for (schema, name), columns in self.tables.items() if schema == self.default_schema}
        return near | {f"{schema}.{name}": columns for (schema, name), columns in self.tables.items()}

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, str]]]:
        found = defaultdict(list)
        for schema, name in self.tables:
            found[name.lower()].append((schema, name))
        return found

    def candidates(self, schema: str, name: str) -> list[tuple[str, str]]:
        """The tables that a name could mean, of the nearest kind that there is."""
        named, default = self._by_name.get(name.lower(), []), self.default_schema
        # dbt puts the target's schema before a custom one.
        for wanted in [schema, f"{default}_{schema}"] if schema else [default]:
            if found := [one for one in named if one[0].lower() == wanted.lower()]:
                return [one for one in found if one[1] == name] or found
        if schema and any(schema.lower() == known.lower() for known, _ in self.tables):
            return []
        return [one for one in named if one[0] == default] or named


def locate(table: written.Table, warehouse: Warehouse) -> Iterator[str]:
    """Rewrites the names of the physical tables as the warehouse has them. Gives what the operator should know."""
    dialect = warehouse.dialect
    try:
        tree = parse(table.sql, dialect) if table.sql else exp.to_table(table.table or table.name, dialect=dialect)
        sources = [found for scope in traverse_scope(tree) for found in scope.sources.values()] if table.sql else [tree]
    except (Invalid, SqlglotError, ValueError):
        return  # the model's own checks say why
    before = tree.copy()
    for source in (one for one in sources if isinstance(one, exp.Table) and one.name):
        given = ".".join(part.name for part in source.parts)
        found = warehouse.candidates(source.db, source.name)
        if len(found) > 1:
            raise Invalid(f"{given} could be {' or '.join(map('.'.join, found))}. Give its schema.")
        if not found:
            yield f"The connector has no table {given}. Queries of it fail until it does."
            continue
        schema, name = found[0]
        if schema.lower() != (source.db or warehouse.default_schema).lower():
            yield f"{given} is taken to be {schema}.{name}."
        if not source.alias and any(one.table.lower() == source.name.lower() for one in tree.find_all(exp.Column)):
            source.set("alias", exp.TableAlias(this=source.this.copy()))
        source.set("catalog", None)
        source.set("db", _identifier(schema) if source.db or schema != warehouse.default_schema else None)
        source.set("this", _identifier(name))
    if not table.sql:
        table.table = printed(tree, dialect)
    elif tree != before:
        table.sql = printed(tree, dialect)


def _identifier(name: str) -> exp.Identifier:
    return exp.to_identifier(name, quoted=not (name.islower() and name.isidentifier()))


def refused(model: Prepared, warehouse: Warehouse) -> list[Problem]:
    """What no query could use. A table that the warehouse lacks may yet be built, and `locate` has told of it."""
    if not warehouse.tables:
        return []
    found = rehearsal.refusals(model, warehouse.dialect, warehouse.tables, warehouse.default_schema)
    known = {member: refusal for member, refusal in found.items() if not isinstance(refusal, UnknownTable)}
    # A refused table goes alone, or the joins to it would be blamed.
    first = {member: known[member] for name in model.tables if (member := f"tables.{name}") in known}
    return [Problem(member, rehearsal.reason(refusal)) for member, refusal in (first or known).items()]


def missing_columns(model: Prepared) -> Iterator[Problem]:
    """For a model that has no other problem."""

    def read(table: Table, *formulas: Formula | None) -> list[Binding]:
        return [binding for formula in formulas if formula for binding in model.bindings(formula, table)]

    for table in model.tables.values():
        place = f"tables.{table.name}"
        for name, dimension in table.dimensions.items():
            section = "entities" if dimension.entity else "dimensions"
            yield from _missing(f"{place}.{section}.{name}", read(table, dimension.formula))
        for spec in table.spec.measures:
            measure = model.measure(f"{table.name}.{spec.name}")
            yield from _missing(f"{place}.measures.{spec.name}", read(table, measure.formula, *measure.filters))
        if table.spec.key:
            yield from _missing(f"{place}.key", read(table, *table.key))
        for rule in table.rules:
            yield from _missing(f"{place}.row_constraints", read(table, rule.field, *rule.filters))
        for join, edge in zip(table.spec.joins, table.edges, strict=False):  # those that are declared come first
            sides = model.side_bindings(edge) if edge.condition else []
            sides += [found for own, other in edge.keys for found in read(table, own) + read(edge.target, other)]
            yield from _missing(f"{place}.joins.{join.name or join.to}", sides)
    for name, metric in model.metrics.items():
        with suppress(Invalid):
            filtered = [found for leaf in metric.leaves for found in read(leaf.measure.table, *leaf.filters)]
            yield from _missing(f"metrics.{name}", filtered)


def _missing(place: str, bindings: Iterable[Binding]) -> Iterator[Problem]:
    for column in (binding for binding in bindings if isinstance(binding, Column)):
        if column.table.catalogued and column.name.lower() not in column.table.catalogued:
            yield Problem(place, f"The table {column.table.physical[0]} has no column {column.name}.")
