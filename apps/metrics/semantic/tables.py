"""Builds a table's own members from what was written about it."""

from collections.abc import Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import traverse_scope

from apps.core.errors import Invalid
from apps.metrics.semantic import format as written
from apps.metrics.semantic.formulas import Formula, parse
from apps.metrics.semantic.members import Dimension, Rule, Table, level

ColumnTypes = Mapping[str, Mapping[str, str]]
"""The database type of each column, by `schema.table`, and by `table` for those in the default schema."""

_Type = exp.DataType.Type
_ZONED = {_Type.TIMESTAMPTZ, _Type.TIMESTAMPLTZ}


def table(spec: written.Table, dialect: str, catalog: ColumnTypes) -> Table:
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
    types = {name.lower(): kind for name, kind in columns.items()}
    return Table(
        spec,
        spec.name,
        source,
        tuple(dict.fromkeys(physical)),
        level(spec.sensitivity),
        {name.lower(): (name, kind) for name, kind in columns.items()},
        types if isinstance(source, exp.Table) else _selected(source, catalog),
        {name.lower(): level(sensitivity) for name, sensitivity in spec.column_sensitivity.items()},
        tuple(Formula(part, "row", dialect) for part in spec.key),
    )


def _columns(source: exp.Table, catalog: ColumnTypes) -> Mapping[str, str]:
    return catalog.get(_dotted(source).lower()) or catalog.get(f"{source.db}.{source.name}".lower(), {})


def _selected(query: exp.Expr, catalog: ColumnTypes) -> dict[str, str]:
    """The types of the columns that a SELECT passes on unchanged."""
    known: dict[int, dict[str, str]] = {}
    found: dict[str, str] = {}
    for scope in traverse_scope(query):  # inner queries come first
        sources = {
            alias.lower(): {name.lower(): kind for name, kind in _columns(one, catalog).items()}
            if isinstance(one, exp.Table)
            else known.get(id(one), {})
            for alias, (_, one) in scope.selected_sources.items()
        }
        sources[""] = {name: kind for columns in sources.values() for name, kind in columns.items()}
        found = known[id(scope)] = {}
        for item in scope.expression.expressions if isinstance(scope.expression, exp.Select) else ():
            value = item.unalias()
            columns = sources.get(value.table.lower() if isinstance(value, exp.Column) else "", {})
            if value.is_star:
                found |= columns
            elif isinstance(value, exp.Column) and value.name.lower() in columns:
                found[item.alias_or_name.lower()] = columns[value.name.lower()]
    return found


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


def add_dimension(owner: Table, spec: written.Dimension, formula: Formula, dialect: str, entity: str = "") -> None:
    """`dialect` is the warehouse's, in which its columns' types are spelt."""
    twin = owner.dimensions.get(spec.name.lower())
    if twin and (entity or not twin.entity or twin.formula.text.lower() != formula.text.lower()):
        raise Invalid("The table already has a dimension or entity of this name.")
    found, stored = _type_of(owner, formula, dialect)
    kind = spec.type or ("time" if spec.grain or spec.stored or spec.time_zone else found)
    stored = "text" if found == "string" else spec.stored or stored
    sensitivity = level(spec.sensitivity)
    if formula.is_name and not formula.mentions[0].braced:  # whatever else reads the column is as sensitive
        column = formula.mentions[0].name.lower()
        if sensitivity > owner.sensitivity_of(column):
            owner.column_sensitivity[column] = sensitivity
    entity = twin.entity if twin else entity
    owner.dimensions[spec.name.lower()] = Dimension(
        spec, owner, formula, kind, stored, max(sensitivity, owner.sensitivity), entity
    )
    if entity == "primary" and not owner.key:
        owner.key = (formula,)


def _type_of(owner: Table, formula: Formula, dialect: str) -> tuple[str | None, str]:
    """The type of its values and, for times, how they are stored, as far as either can be told."""
    tree, found = formula.tree.unnest(), None
    known = [
        _data_type(owner.types[mention.name.lower()], dialect)
        for mention in formula.mentions
        if not mention.braced and mention.name.lower() in owner.types
    ]
    if formula.is_test:
        return "boolean", "naive"
    if formula.is_name and formula.mentions[0].braced:
        other = owner.dimensions.get(formula.mentions[0].name.lower().removeprefix(f"{owner.name.lower()}."))
        return (other.type, other.stored) if other else (None, "naive")
    if isinstance(tree, exp.Cast):
        found = tree.to
    elif formula.is_name and known:
        found = known[0]
    if found is None:
        keeps_zone = isinstance(tree, exp.Coalesce | exp.Case | exp.Greatest | exp.Least | exp.Add | exp.Sub)
        return None, "zoned" if keeps_zone and any(kind and kind.this in _ZONED for kind in known) else "naive"
    if found.this in exp.DataType.TEMPORAL_TYPES - {_Type.TIME, _Type.TIMETZ}:
        return "time", "date" if found.this == _Type.DATE else "zoned" if found.this in _ZONED else "naive"
    if found.this == _Type.BOOLEAN:
        return "boolean", "naive"
    if found.this in exp.DataType.NUMERIC_TYPES:
        return "number", "naive"
    return "string" if found.this in exp.DataType.TEXT_TYPES else None, "naive"


def _data_type(name: str, dialect: str) -> exp.DataType | None:
    try:
        return exp.DataType.build(name, dialect=dialect, udt=True)
    except (SqlglotError, ValueError):
        return None


def own_time(owner: Table) -> Dimension | None:
    times = {name: dimension for name, dimension in owner.dimensions.items() if dimension.type == "time"}
    if owner.spec.time is None:
        return next(iter(times.values())) if len(times) == 1 else None
    return times.get(owner.spec.time.lower())


def rule(spec: written.RowConstraint, dialect: str) -> Rule:
    return Rule(
        frozenset(group.lower().removeprefix("group:") for group in spec.groups),
        tuple(Formula(text, "condition", dialect) for text in spec.filter),
        Formula(f"{{{spec.field}}}" if "." in spec.field else spec.field, "condition", dialect) if spec.field else None,
        spec.attribute or "",
    )
