"""From a query to its plan."""

from collections.abc import Sequence

from apps.core.actor import Sensitivity
from apps.core.errors import Invalid, TooLarge
from apps.metrics.planning import conditions, guards, resolving
from apps.metrics.planning.combining import calculate, roll_up
from apps.metrics.planning.dialects import DIALECTS
from apps.metrics.planning.plans import Output, Period, Plan
from apps.metrics.planning.queries import Caller, Filter, Query
from apps.metrics.planning.resolving import Resolved
from apps.metrics.planning.rows import Condition, Group
from apps.metrics.planning.statements import Statement, where
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.kinds import value_type
from apps.metrics.semantic.members import Leaf, Metric, level
from apps.metrics.semantic.names import suggestion
from apps.metrics.semantic.periods import FINENESS, WITHIN_A_DAY, Span

MOST_LEAVES = 500


def plan(model: Prepared, query: Query, caller: Caller, dialect: str, row_cap: int = 10_000) -> Plan:
    """Raises `Invalid` with the cause, and with suggestions or `choices` that reveal nothing the caller may not see.

    Pass the plan to `Validator.check`, run its guards as well as its SQL, and keep only `limit` of the rows.
    """
    statement = Statement(model, DIALECTS[dialect], caller, roll_up)
    metrics = [resolving.metric(model, name, caller) for name in query.metrics]
    if sum(len(metric.leaves) for metric in metrics) > MOST_LEAVES:
        raise TooLarge(f"These metrics are made from more than {MOST_LEAVES} measures. Ask for fewer at once.")
    filters = [(asked, _filtered_metric(model, asked.field, metrics, caller)) for asked in query.where]
    measured = metrics + [metric for _, metric in filters if metric and metric not in metrics]
    fields = [_field(statement, name, measured, to_filter=False) for name in query.group_by]
    groups = [Group(field.fields, _grain(field)) for field in fields]
    columns = (*map(_group_column, query.group_by, fields), *map(_metric_column, query.metrics, metrics))
    if len({column.name.lower() for column in columns}) < len(columns):
        raise Invalid("A metric or group is named twice.")
    tests, dated = [], []
    for asked in (asked for asked, metric in filters if not metric):
        field = _field(statement, asked.field, measured, to_filter=True)
        grain = field.grain or (field.finest if FINENESS[field.finest] > FINENESS["day"] else None)
        tests.append(Condition(field.fields, conditions.read(asked, field.compared_as, grain, model.model)))
        if all(resolving.is_clock(field.fields[leaf.anchor.table], leaf) for one in metrics for leaf in one.leaves):
            dated.append(tests[-1].test)

    present = _present_in_weeks(metrics, groups)
    rows = calculate(statement, [*(metric.node for metric in measured), *present], groups, tests)
    having = [
        _metric_test(model, asked, metric).sql(statement, rows.values[measured.index(metric)])
        for asked, metric in filters
        if metric
    ]
    if present:
        having.append(f"({' OR '.join(f'{value} IS NOT NULL' for value in rows.values[len(measured) :])})")
    values = rows.groups + rows.values[: len(metrics)]
    limit = min(query.limit or row_cap, row_cap)
    selected = ", ".join(f"{sql} AS {_alias(statement, column)}" for sql, column in zip(values, columns, strict=True))
    order = _order(statement, query, columns, values, [*fields, *metrics])
    ending = f"\nORDER BY {order}\n{statement.dialect.limit.format(limit + 1)}"
    checks = [guard for metric in measured for guard in guards.for_currencies(statement, metric, groups, tests)]
    for metric in measured:
        _account_for(statement, metric)
    start, end = conditions.overlap(dated)
    return Plan(
        statement.finish(f"SELECT {selected}\n{rows.source}{where(having)}{ending}"),
        statement.parameters,
        columns,
        limit,
        _physical(statement),
        statement.sensitivity,
        tuple(statement.sensitive),
        statement.constrained,
        {name.strip(): metric.definition for name, metric in zip(query.metrics, metrics, strict=True)},
        Period(start and start.date(), end and (end - conditions.TICK).date(), model.model.time_zone),
        tuple(statement.warnings),
        (*{guard.sql: guard for guard in guards.for_data(statement)}.values(), *checks),
    )


def _metric_test(model: Prepared, asked: Filter, metric: Metric) -> conditions.Test:
    kind = model.types.of_metric(metric.node, model.bindings)
    return conditions.read(asked, kind if kind == "real" else value_type(kind) or metric.type, None, model.model)


def _present_in_weeks(metrics: list[Metric], groups: list[Group]) -> list[Leaf]:
    """The unshifted leaves, if months are offset by week. As in dbt, only their weeks are then rows."""
    leaves = [leaf for metric in metrics for leaf in metric.leaves]
    by_months = any(isinstance(offset, Span) and offset.months for leaf in leaves for offset in leaf.offsets)
    grains = {group.grain for group in groups}
    return (
        [leaf for leaf in leaves if not leaf.offsets] if by_months and "week" in grains and "day" not in grains else []
    )


def _filtered_metric(model: Prepared, name: str, metrics: list[Metric], caller: Caller) -> Metric | None:
    """A name that is both a metric and a dimension means the dimension, unless the query asks for that metric."""
    if not model.metrics_called(name):
        return None
    is_asked_for = any(metric in metrics for metric in model.metrics_called(name))
    if not is_asked_for and resolving.find_field(model, name, metrics, caller):
        return None
    return resolving.find_metric(model, name, caller)


def _field(statement: Statement, name: str, metrics: list[Metric], to_filter: bool) -> Resolved:
    field = resolving.find_field(statement.model, name, metrics, statement.caller)
    if field is None:
        raise resolving.unknown_field(statement.model, name, metrics, statement.caller)
    if metric := resolving.forbidding(field, metrics, to_filter):
        raise Invalid(
            f"The model does not allow {metric.spec.name} to be {'filtered' if to_filter else 'grouped'} by {name}."
        )
    return field


def _grain(field: Resolved) -> str | None:
    if field.type != "time":
        return None
    return field.grain or max(field.finest, "day", key=FINENESS.__getitem__)


def _group_column(name: str, field: Resolved) -> Output:
    grain = _grain(field)
    kind = "date" if grain and grain not in WITHIN_A_DAY else field.type
    label = resolving.in_words(grain) if grain and field.is_metric_time else resolving.label(field)
    return Output(name.strip(), "group", kind, label, grain)


def _metric_column(name: str, metric: Metric) -> Output:
    label = metric.spec.label or resolving.in_words(metric.spec.name)
    return Output(name.strip(), "metric", metric.type, label, None, metric.unit, metric.currency)


def _alias(statement: Statement, column: Output) -> str:
    return statement.dialect.quote(column.name.replace(".", "__"))


def _order(
    statement: Statement, query: Query, columns: Sequence[Output], values: list[str], members: list[Resolved | Metric]
) -> str:
    """What was asked for, and then every group, so that ties and truncation are the same each time."""
    directions: dict[int, str] = {}
    for asked in query.order_by:
        name, _, word = asked.strip().partition(" ")
        word = word.strip().lower()
        if word not in {"", "asc", "desc", "ascending", "descending"}:
            raise Invalid(f"{asked!r} is not an order such as revenue, -revenue or revenue desc.")
        at = _place(statement, name.lstrip("+-"), columns, members)
        directions.setdefault(at, " DESC" if name.startswith("-") or word.startswith("desc") else "")
    for at in range(len(query.group_by)):
        directions.setdefault(at, "")
    ordering = statement.dialect.ordering
    if ordering.endswith("NULLS LAST"):  # the others must repeat the expression to test it for null
        values = [str(at) for at in range(1, len(values) + 1)]
    return ", ".join(ordering.format(x=values[at], direction=direction) for at, direction in directions.items()) or "1"


def _place(statement: Statement, name: str, columns: Sequence[Output], members: list[Resolved | Metric]) -> int:
    names = [column.name for column in columns]
    if name.lower() in (lowered := [name.lower() for name in names]):
        return lowered.index(name.lower())
    model, caller = statement.model, statement.caller
    if (metric := resolving.find_metric(model, name, caller)) in members:
        return members.index(metric)
    if field := resolving.find_field(model, name, [one for one in members if isinstance(one, Metric)], caller):
        for at, member in enumerate(members):
            if isinstance(member, Resolved) and member.dimensions == field.dimensions:  # noqa: SIM102
                if field.grain in {None, member.grain}:
                    return at
    raise Invalid(f"The query has no metric or group {name!r} to order by.{suggestion(name, names)}")


def _account_for(statement: Statement, metric: Metric) -> None:
    declared = max(max(leaf.sensitivity, level(leaf.measure.spec.sensitivity)) for leaf in metric.leaves)
    if declared > Sensitivity.PUBLIC:
        statement.reveals(metric.spec.name, declared)
    if metric.sensitivity > statement.sensitivity:
        statement.reveals(metric.spec.name, metric.sensitivity)


def _physical(statement: Statement) -> dict[str, frozenset[str]]:
    found: dict[str, frozenset[str]] = {}
    for table, columns in statement.columns.items():
        for name in table.physical:
            found[name] = found.get(name, frozenset()).union(() if table.spec.sql else columns)
    return found
