"""A query's filters as SQL, with the meaning that a business user expects. Values are always bound."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from apps.core.errors import Invalid
from apps.metrics.planning import values
from apps.metrics.planning.queries import Filter
from apps.metrics.planning.statements import Statement
from apps.metrics.semantic import SemanticModel
from apps.metrics.semantic.format import listed
from apps.metrics.semantic.periods import FINENESS, Span, start_of

MOST_VALUES = 2_000
TICK = timedelta(microseconds=1)
LATEST = datetime.fromisoformat("9998-01-01")
"""Later values only ever mean "no end", and would overflow."""

Interval = tuple[datetime | None, datetime | None]
"""From its start up to, but not including, its end."""


@dataclass(frozen=True, slots=True)
class Test:
    """Every operator is a list of values, intervals or comparisons, of which one must hold, perhaps negated."""

    among: tuple[Any, ...] = ()
    intervals: tuple[Interval, ...] = ()
    comparisons: tuple[tuple[str, Any], ...] = ()
    containing: str | None = None
    null: bool = False
    negated: bool = False

    def sql(self, statement: Statement, x: str) -> str:
        bind, options = statement.bind, []
        if len(self.among) == 1:
            options.append(f"{x} = {bind(self.among[0])}")
        elif self.among:
            options.append(f"{x} IN ({', '.join(map(bind, self.among))})")
        if self.comparisons:
            options.append(" AND ".join(f"{x} {operator} {bind(value)}" for operator, value in self.comparisons))
        if self.containing is not None:
            options.append(f"{statement.dialect.position.format(x=x, part=bind(self.containing))} > 0")
        for interval in self.intervals:
            ends = zip((">=", "<"), interval, strict=True)
            options.append(" AND ".join(f"{x} {operator} {bind(_plain(end))}" for operator, end in ends if end))
        if self.null:
            options.append(f"{x} IS NULL")
        matches = " OR ".join(options) or "1 = 0"
        if self.negated:
            return f"NOT ({matches})" if self.null else f"(NOT ({matches}) OR {x} IS NULL)"
        return f"({matches})" if len(options) > 1 else matches

    @property
    def bounds(self) -> Interval:
        if self.negated or not self.intervals:
            return None, None
        starts, ends = zip(*self.intervals, strict=True)
        return min(starts) if all(starts) else None, max(ends) if all(ends) else None


def overlap(tests: list[Test]) -> Interval:
    bounds = [test.bounds for test in tests]
    return max((start for start, _ in bounds if start), default=None), min(
        (end for _, end in bounds if end), default=None
    )


def _plain(moment: datetime) -> date:
    return moment.date() if moment.time() == datetime.min.time() else moment


def read(asked: Filter, kind: str | None, grain: str | None, model: SemanticModel) -> Test:
    try:
        return _read(asked, kind, grain, model)
    except Invalid as error:
        raise Invalid(f"In the filter on {asked.field}: {error.detail}") from None
    except (OverflowError, ValueError):
        raise Invalid(f"In the filter on {asked.field}: the date is out of range.") from None


def _read(asked: Filter, kind: str | None, grain: str | None, model: SemanticModel) -> Test:
    op = asked.op
    if op in {"is_null", "is_not_null"}:
        if asked.value is False:
            raise Invalid(f"{op} takes no value. For its opposite, use the other of is_null and is_not_null.")
        return Test(null=True, negated=op == "is_not_null")
    given = listed(asked.value)
    if kind == "string" and any(isinstance(value, bool) for value in given):
        raise Invalid('it holds text, not true or false. Give the text as it is stored, such as "Yes".')
    if op in {"=", "!=", "in", "not_in"}:
        if asked.value is None or len(given) > MOST_VALUES:
            raise Invalid(f"{op} needs a value, or up to {MOST_VALUES:,}. To find missing values, use is_null.")
        present = [value for value in given if value is not None]
        null, negated = len(present) < len(given), op in {"!=", "not_in"}
        if kind == "time":
            return Test((), tuple(_period(value, grain, model) for value in present), null=null, negated=negated)
        return Test(tuple(values.coerce(value, kind) for value in present), null=null, negated=negated)
    operators = [">=", "<="] if op == "between" else [op]
    if len(given) != len(operators) or None in given:
        raise Invalid("between needs a list of two values." if op == "between" else f"{op} needs one value.")
    if op == "contains":
        return Test(containing=values.coerce(given[0], "string"))
    if kind != "time":
        return Test(comparisons=tuple(zip(operators, (values.coerce(value, kind) for value in given), strict=True)))
    edges = {
        operator[0]: _edge(operator, value, grain, model) for operator, value in zip(operators, given, strict=True)
    }
    return Test(intervals=((edges.get(">"), edges.get("<")),))


def _period(value: Any, grain: str | None, model: SemanticModel) -> tuple[datetime, datetime]:
    """The period of the grain that the value is in or, if the value is longer, those that start within it."""
    start, own_grain = values.moment(value, model.time_zone)
    start = min(start, LATEST)
    end = Span(1, own_grain).after(start) if own_grain else start + TICK
    if not grain:
        return start, end
    step, floor = Span(1, grain), start_of(start, grain, model.fiscal_year_start)
    if grain.startswith("fiscal") and model.fiscal_year_start > 1 and own_grain in {"year", "quarter"}:
        raise Invalid(
            f"{value} could be counted from the year in which a fiscal year starts, or the one in which it ends. "
            f"Give a day or month within the period, such as {step.after(floor):%Y-%m}."
        )
    if not own_grain or FINENESS[own_grain] < FINENESS[grain]:
        return floor, step.after(floor)
    before, last = (start_of(edge - TICK, grain, model.fiscal_year_start) for edge in (start, end))
    return step.after(before), step.after(last)


def _edge(operator: str, value: Any, grain: str | None, model: SemanticModel) -> datetime:
    start, end = _period(value, grain, model)
    return start if operator in {">=", "<"} else end
