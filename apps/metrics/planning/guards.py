"""Checks of what the model claims about the data, where a false claim would make a number wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

from apps.metrics.planning.combining import calculate, groups_of
from apps.metrics.planning.dialects import DIALECTS
from apps.metrics.planning.plans import Guard
from apps.metrics.planning.queries import Caller
from apps.metrics.planning.rows import Condition, Group
from apps.metrics.planning.scopes import Scope
from apps.metrics.planning.statements import Statement, where
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.formulas import Formula, from_zoned
from apps.metrics.semantic.members import Accumulation, Edge, Leaf, Metric, Table


def for_data(statement: Statement) -> Iterator[Guard]:
    model, dialect = statement.model, statement.dialect.name
    yield from (_one_match(model, dialect, edge) for edge in statement.lookups)
    yield from (_one_row_per_key(model, dialect, table) for table in statement.keyed)
    for metric, keys in statement.rolled_up:
        yield from for_currencies(statement, metric, groups_of(keys), [])
    for zone in statement.zones if dialect == "mysql" else ():
        converted = from_zoned("'2020-01-01'", zone, dialect)
        yield statement.another().guard(
            f"FROM (SELECT {converted} AS converted) AS probe WHERE probe.converted IS NULL",
            f"MySQL does not know the time zone {zone}. Load its time zone tables with mysql_tzinfo_to_sql.",
        )


def _whole(model: Prepared, dialect: str, table: Table) -> Scope:
    return Scope(Statement(model, DIALECTS[dialect], Caller()), table, constrained=False)


def _named(table: Table, key: Sequence[Formula]) -> str:
    return ", ".join(f"{table.name}.{part.text.strip('{}')}" for part in key)


@lru_cache(maxsize=1_024)
def _one_match(model: Prepared, dialect: str, edge: Edge) -> Guard:
    source, target = edge.source.name, edge.target.name
    if edge.condition is None:
        scope, key = _whole(model, dialect, edge.target), [other for _, other in edge.keys]
        columns = [scope.formula(part) for part in key]
        present = where([f"{column} IS NOT NULL" for column in columns])
        return scope.statement.guard(
            f"{scope.clause()}{present}\nGROUP BY {', '.join(columns)} HAVING COUNT(*) > 1",
            f"The key {_named(edge.target, key)} has duplicates, so joining it would count rows of {source} twice. "
            "Remove the duplicates, or declare the join as to-many.",
        )
    scope = _whole(model, dialect, edge.source)
    alone = scope.clause()
    scope.follow((edge,))
    return scope.statement.guard(
        f"FROM (SELECT COUNT(*) AS n {scope.clause()}) AS joined WHERE joined.n > (SELECT COUNT(*) {alone})",
        f"A row of {source} matches several of {target} on {edge.condition.text}, so it would be counted twice. "
        "Remove the overlap, or declare the join as to-many.",
    )


@lru_cache(maxsize=1_024)
def _one_row_per_key(model: Prepared, dialect: str, table: Table) -> Guard:
    scope = _whole(model, dialect, table)
    columns = ", ".join(scope.key())
    return scope.statement.guard(
        f"{scope.clause()}\nGROUP BY {columns} HAVING COUNT(*) > 1",
        f"The key {_named(table, table.key)} has duplicates, so its rows cannot each be counted once.",
    )


def for_currencies(
    statement: Statement, metric: Metric, groups: Sequence[Group], conditions: Sequence[Condition]
) -> Iterator[Guard]:
    """No value in the result may be made from amounts in more than one currency."""
    amounts = [leaf for leaf in metric.leaves if not leaf.measure.spec.agg.startswith("count")]
    varying = [leaf for leaf in amounts if leaf.measure.currency]
    if not varying:
        return
    check = statement.another()
    extremes = [_extreme(leaf, agg) for leaf in varying for agg in ("min", "max")]
    rows = calculate(check, extremes, groups, conditions)
    lowest, highest = rows.values[::2], rows.values[1::2]
    if metric.spec.currency and metric.spec.type == "derived":  # it converts its inputs, so they need not agree
        pairs = list(zip(lowest, highest, strict=True))
    else:
        fixed = {leaf.measure.spec.currency for leaf in amounts} - {""}
        pairs = list(product(lowest, [*highest, *map(check.bind, sorted(fixed))]))
    column = varying[0].measure.spec.currency_column
    yield check.guard(
        f"{rows.source}\nWHERE {' OR '.join(f'{low} <> {high}' for low, high in pairs)}",
        f"{metric.spec.name} would mix amounts in different currencies. Group by {column}, or filter to one currency.",
    )


def _extreme(leaf: Leaf, agg: str) -> Leaf:
    """The first or last currency among the rows of the leaf."""
    measure, running = leaf.measure, leaf.accumulation
    if running and running.period_agg == "average":
        running = Accumulation(None, None, "last", running.along_query)
    extreme = replace(measure, spec=measure.spec.model_copy(update={"agg": agg}), gives_currency=True)
    return replace(leaf, measure=extreme, accumulation=running, fills_gaps=False)
