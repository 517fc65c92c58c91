"""Builds a table's own members from what was written about it."""

from collections.abc import Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from apps.core.errors import Invalid
from apps.metrics.semantic import format as written
from apps.metrics.semantic import kinds
from apps.metrics.semantic.formulas import Formula, parse
from apps.metrics.semantic.members import Dimension, Rule, Table, level
from apps.metrics.semantic.selects import Columns, Selects

ColumnTypes = Mapping[str, Mapping[str, str]]
"""The database type of each column, by `schema.table`, and by `table` for those in the default schema."""


def table(spec: written.Table, dialect: str, catalog: ColumnTypes, warehouse_dialect: str, zone: str) -> Table:
    def kinds_in(physical: exp.Table) -> Columns:
        found = _columns(physical, catalog).items()
        return [(name.lower(), kinds.of_column(kind, warehouse_dialect)) for name, kind in found] or [("*", None)]

    if spec.sql:
        source = parse(spec.sql, dialect).unnest()
        if not isinstance(source, exp.Query) or source.find(exp.DML, exp.Into, exp.Lock):
            raise Invalid("Its `sql` must be one SELECT that only reads.")
        sources = [found for scope in traverse_scope(source) for found in scope.sources.values()]
        physical = [_dotted(found) for found in sources if isinstance(found, exp.Table) and found.name]
        if len(sources) == len(physical) == 1 and isinstance(only := sources[0], exp.Table):  # noqa: SIM102
            if source == exp.select("*").from_(only.copy()) and not only.alias:
                source = only.copy()
    else:
        source = _physical(spec.table or spec.name, dialect)
        physical = [_dotted(source)]
    columns = _columns(source, catalog) if isinstance(source, exp.Table) else {}
    selects = Selects(zone, kinds_in)
    return Table(
        spec,
        spec.name,
        source,
        tuple(dict.fromkeys(physical)),
        level(spec.sensitivity),
        {name.lower(): (name, kind) for name, kind in columns.items()},
        dict(kinds_in(source) if isinstance(source, exp.Table) else selects.columns(source)),
        {name.lower(): level(sensitivity) for name, sensitivity in spec.column_sensitivity.items()},
        tuple(Formula(part, "row", dialect) for part in spec.key),
        converts_zone=selects.inference.has_marked,
    )


def _columns(source: exp.Table, catalog: ColumnTypes) -> Mapping[str, str]:
    return catalog.get(_dotted(source).lower()) or catalog.get(f"{source.db}.{source.name}".lower(), {})


def _physical(name: str, dialect: str) -> exp.Table:
    try:
        statements = sqlglot.Dialect.get_or_raise(dialect).parse_into(exp.Table, name)
    except SqlglotError:
        statements = []
    found = statements[0] if len(statements) == 1 else None
    if not isinstance(found, exp.Table) or not isinstance(found.this, exp.Identifier) or found.alias:
        raise Invalid(f'{name!r} is not the name of a table. Put "quotes" around a name with spaces.')
    return found


def _dotted(source: exp.Table) -> str:
    return ".".join(part.name for part in source.parts)


def add_dimension(owner: Table, spec: written.Dimension, formula: Formula, entity: str = "") -> None:
    twin = owner.dimensions.get(spec.name.lower())
    if twin and (entity or not twin.entity or twin.formula.text.lower() != formula.text.lower()):
        raise Invalid("The table already has a dimension or entity of this name.")
    kind = spec.type or ("time" if spec.grain or spec.stored or spec.time_zone else None)
    sensitivity = level(spec.sensitivity)
    if formula.is_name and not formula.mentions[0].braced:  # whatever else reads the column is as sensitive
        column = formula.mentions[0].name.lower()
        if sensitivity > owner.sensitivity_of(column):
            owner.column_sensitivity[column] = sensitivity
    entity = twin.entity if twin else entity
    owner.dimensions[spec.name.lower()] = Dimension(
        spec, owner, formula, kind, spec.stored, max(sensitivity, owner.sensitivity), entity
    )
    if entity == "primary" and not owner.key:
        owner.key = (formula,)


def own_time(owner: Table) -> Dimension | None:
    times = {name: dimension for name, dimension in owner.dimensions.items() if dimension.type == "time"}
    if owner.spec.time is None:
        plain = [one for one in times.values() if one.formula.is_name or one.spec.type] or list(times.values())
        return plain[0] if len(plain) == 1 else None
    return times.get(owner.spec.time.lower())


def rule(spec: written.RowConstraint, dialect: str) -> Rule:
    return Rule(
        frozenset(group.lower().removeprefix("group:") for group in spec.groups),
        tuple(Formula(text, "condition", dialect) for text in spec.filter),
        Formula(f"{{{spec.field}}}" if "." in spec.field else spec.field, "condition", dialect) if spec.field else None,
        spec.attribute or "",
    )
