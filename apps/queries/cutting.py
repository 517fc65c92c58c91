"""Which periods of a result its time filters let in only a part of."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from apps.core.errors import Invalid
from apps.metrics.planning import Filter, conditions, resolving
from apps.metrics.semantic.periods import FINENESS, Span
from apps.queries.shapes import Column
from apps.queries.statements import Statement

Stretch = tuple[datetime, datetime]
EARLIEST, LATEST = datetime.min, datetime.max  # noqa: DTZ901


def clock_of(columns: list[Column]) -> int | None:
    """The place of the finest time."""
    fineness = {place: FINENESS[column.grain] for place, column in enumerate(columns) if column.grain}
    return min(fineness, key=fineness.__getitem__, default=None)


def stretch_of(period: str, grain: str) -> Stretch:
    start = datetime.fromisoformat(period).replace(tzinfo=None)
    return start, Span(1, grain).after(start) if start.year < LATEST.year else LATEST


def cut_periods(statement: Statement, columns: list[Column], rows: list[list[Any]]) -> list[str]:
    clock = clock_of(columns)
    if clock is None or not (tests := list(_tests_of(statement, columns[clock].name))):
        return []
    periods = {one: stretch_of(one, columns[clock].grain or "") for one in {row[clock] for row in rows} - {None}}
    passing = [_let_in(test) for test in tests]
    return sorted(one for one, stretch in periods.items() if not all(_holds(some, stretch) for some in passing))


def _tests_of(statement: Statement, group: str) -> Iterator[conditions.Test]:
    """The filters on the group's own time, under any of its names and at any grain."""
    model, caller, request = statement.model.prepared, statement.model.caller, statement.request
    if not request.get("where"):
        return
    metrics = [resolving.metric(model, name, caller) for name in request["metrics"]]
    grouped = resolving.find_field(model, group, metrics, caller)
    for asked in map(Filter.model_validate, request["where"]):
        with suppress(Invalid):  # the planner took it for a filter on a metric
            field = resolving.find_field(model, asked.field, metrics, caller)
            if field and grouped and not set(field.dimensions).isdisjoint(grouped.dimensions):
                grain = field.grain or (field.finest if FINENESS[field.finest] > FINENESS["day"] else None)
                yield conditions.read(asked, "time", grain, model.model)


def _let_in(test: conditions.Test) -> list[Stretch]:
    """In order, with those that touch made one."""
    named: list[Stretch] = []
    for start, end in sorted((start or EARLIEST, end or LATEST) for start, end in test.intervals):
        if named and start <= named[-1][1]:
            named[-1] = named[-1][0], max(end, named[-1][1])
        else:
            named.append((start, end))
    if not test.negated:
        return named
    edges = [EARLIEST, *(edge for stretch in named for edge in stretch), LATEST]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _holds(stretches: list[Stretch], period: Stretch) -> bool:
    place = bisect_right(stretches, (period[0], LATEST))
    return place > 0 and period[1] <= stretches[place - 1][1]
