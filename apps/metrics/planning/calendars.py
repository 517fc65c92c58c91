"""What needs every date, whether or not it has rows: running totals, some offsets, and filling gaps."""

from dataclasses import dataclass, replace

from apps.core.errors import Invalid
from apps.metrics.planning.conditions import TICK, Test, overlap
from apps.metrics.planning.dialects import as_date
from apps.metrics.planning.rows import Rows
from apps.metrics.planning.statements import Statement, where
from apps.metrics.semantic.members import Leaf
from apps.metrics.semantic.periods import FINENESS, Span

DAY = Span(1, "day")
_DIGITS = " UNION ALL ".join(["SELECT 0 AS n", *(f"SELECT {n}" for n in range(1, 10))])
_PLACES = 6
"""A million days, or a century of hours."""


@dataclass(frozen=True, slots=True)
class Timeline:
    """What a query asks of the time that dates a measure's rows."""

    grains: dict[int, str]
    """By the place of their group."""
    tests: list[Test]

    @property
    def finest(self) -> str | None:
        return min(self.grains.values(), key=FINENESS.__getitem__, default=None)


def needs_calendar(leaf: Leaf, timeline: Timeline) -> bool:
    """Otherwise an offset is only a matter of moving each row forward."""
    finest = timeline.finest
    if leaf.offsets and not (finest or timeline.tests):
        raise Invalid("A comparison with an earlier period needs metric_time in group_by, or a filter on it.")
    if running := leaf.accumulation:
        if running.period_agg == "opening":
            if not finest and not overlap(timeline.tests)[0]:
                raise Invalid("An opening value needs metric_time in group_by, or a filter on it with a first day.")
        elif (running.window or running.to_date) and not finest and not overlap(timeline.tests)[1]:
            raise Invalid("A running total needs metric_time in group_by, or a filter on it with a last day.")
        needed = bool(finest or timeline.tests)
    else:  # 28 February is a month before four days of March
        start, end = overlap(timeline.tests)
        is_daily = FINENESS[finest] <= FINENESS["day"] if finest else start and end == DAY.after(start)
        needed = any(isinstance(offset, str) or (offset.months and is_daily) for offset in leaf.offsets)
        if not finest and any(isinstance(offset, str) for offset in leaf.offsets):
            raise Invalid("A comparison with the start of a period needs metric_time in group_by.")
    if needed and FINENESS[finest or "day"] < FINENESS["day"]:
        raise Invalid("Running totals, and offsets by months or to a grain, cannot be grouped more finely than by day.")
    return needed


def _moments(statement: Statement, span: str, unit: str, tests: list[Test]) -> str:
    """A step with each `moment` from `earliest` to `latest`, which `span` selects, that passes the tests.

    It counts in decimal digits, since no function that lists dates is common to all the databases.
    """
    span, digits = statement.step("span", span), statement.step("digits", _DIGITS)
    count, joins, moment = "", "", ""
    for place in reversed(range(_PLACES)):
        count += f"{' + ' * bool(count)}d{place}.n * {10**place}"
        moment = statement.dialect.add("s.earliest", f"({count})", unit)
        joins += f"\nJOIN {digits} AS d{place} ON {moment} <= s.latest"
    moment = as_date(moment) if unit == "day" else moment
    every = statement.step("every", f"SELECT {moment} AS moment\nFROM {span} AS s{joins}")
    if not tests:
        return every
    passing = where([test.sql(statement, "e.moment") for test in tests])
    return statement.step("calendar", f"SELECT e.moment\nFROM {every} AS e{passing}")


def _end_of(statement: Statement, day: str, grain: str) -> str:
    if grain == "day":
        return day
    return statement.dialect.shift(statement.dialect.shift(statement.start_of(day, grain), Span(1, grain)), -DAY)


def spread(statement: Statement, rows: Rows, leaf: Leaf, timeline: Timeline, are_daily: bool) -> Rows:
    """Joins each day to the rows that count toward it. `rows` are staged, and have the extra `dated`."""
    shift, running, finest = statement.dialect.shift, leaf.accumulation, timeline.finest or "day"
    dated = rows.extras["dated"]
    days = _moments(statement, f"{_reach(statement, dated, leaf, timeline)}\n{rows.source}", "day", timeline.tests)
    opens = bool(running and running.period_agg == "opening")
    closes = bool(running and not opens and (running.period_agg == "last" or not timeline.grains))
    at_period_end = closes and timeline.finest != "day"
    if at_period_end or opens or (not running and finest != "day"):
        periods = ", ".join(statement.start_of("c.moment", grain) for grain in timeline.grains.values())
        pick = f"SELECT {'MAX' if closes else 'MIN'}(c.moment) AS moment\nFROM {days} AS c"
        days = statement.step("periods", pick + f"\nGROUP BY {periods}" * bool(periods))
    day = statement.start_of("c.moment", finest) if opens else "c.moment"
    for offset in leaf.offsets:
        if isinstance(offset, str):
            day = statement.start_of(day, offset)
        else:  # the end of one month answers to the end of another
            day = shift(shift(shift(day, DAY), -offset), -DAY) if at_period_end else shift(day, -offset)
    if not running:
        counts = f"{statement.start_of(dated, finest)} = {statement.start_of(day, finest)}"
    elif opens:
        counts = f"{dated} < {day}" + (f" AND {dated} >= {shift(day, -running.window)}" if running.window else "")
    elif running.window and at_period_end and FINENESS[finest] > FINENESS["week"]:  # a month to 30 April is April
        counts = f"{dated} <= {day} AND {dated} >= {shift(shift(day, DAY), -running.window)}"
    elif running.window:
        counts = f"{dated} <= {day} AND {dated} > {shift(day, -running.window)}"
    else:
        counts = f"{dated} <= {day}"
        counts += f" AND {dated} >= {statement.start_of(day, running.to_date)}" if running.to_date else ""
    if not are_daily:  # so that only dates are compared by range, and the many rows are matched by equality
        dates = statement.step("dates", f"SELECT DISTINCT {dated}\n{rows.source}")
        alias = rows.source.removeprefix("FROM ")
        # DISTINCT keeps the warehouse from joining the rows first after all.
        pairs = f"SELECT DISTINCT c.moment, {dated}\nFROM {dates} AS {alias}\nJOIN {days} AS c ON {counts}"
        days = statement.step("reach", pairs)
        counts = f"c.dated = {dated}"
    others = iter(rows.groups)
    groups = [
        statement.start_of("c.moment", timeline.grains[at]) if at in timeline.grains else next(others)
        for at in range(len(rows.groups) + len(timeline.grains))
    ]
    return Rows(groups, rows.values, f"{rows.source}\nJOIN {days} AS c ON {counts}", {"moment": "c.moment"})


def _reach(statement: Statement, dated: str, leaf: Leaf, timeline: Timeline) -> str:
    """Selects the first and last days toward which any row can count."""
    dialect, running = statement.dialect, leaf.accumulation
    first, last = f"MIN({dated})", f"MAX({dated})"
    for offset in reversed(leaf.offsets):
        if isinstance(offset, str):
            last = _end_of(statement, last, offset)
        else:
            first, last = dialect.shift(first, offset), dialect.shift(last, offset)
    if not running:
        return f"SELECT {as_date(first)} AS earliest, {as_date(dialect.shift(last, Span(3, 'day')))} AS latest"
    if end := overlap(timeline.tests)[1]:
        latest = statement.bind((end - TICK).date())
    else:
        latest = dialect.shift(last, running.window) if running.window else last
        latest = _end_of(statement, _end_of(statement, latest, running.to_date or "day"), timeline.finest or "day")
    # A period that is still under way is reported as of today.
    latest = f"LEAST({as_date(latest)}, GREATEST({as_date(last)}, {dialect.today}))"
    return f"SELECT {as_date(first)} AS earliest, {latest} AS latest"


def gaps(statement: Statement, totals: Rows, timeline: Timeline) -> Rows:
    """A row with no values for each period that the totals lack, within the filters or else between those they have."""
    finest = timeline.finest
    if finest in {None, "second", "minute"}:
        raise Invalid("Gaps cannot be filled more finely than by the hour.")
    period = next(totals.groups[at] for at, grain in timeline.grains.items() if grain == finest)
    unit, kind = ("hour", statement.dialect.timestamp) if finest == "hour" else ("day", "DATE")
    start, end = overlap(timeline.tests)
    ends = []
    for function, bound in [("MIN", start), ("MAX", end and end - TICK)]:
        found = f"{function}({period})"
        if bound:
            value = bound.replace(minute=0, second=0, microsecond=0) if unit == "hour" else bound.date()
            found = f"COALESCE(CAST({statement.bind(value)} AS {kind}), {found})"  # one row, even from no totals
        ends.append(found)
    span = f"SELECT {ends[0]} AS earliest, {ends[1]} AS latest\n{totals.source}"
    moments = _moments(statement, span, unit, timeline.tests)
    periods = {at: statement.start_of("c.moment", grain) for at, grain in timeline.grains.items()}
    matches = " AND ".join(f"{totals.groups[at]} = {sql}" for at, sql in periods.items())
    source = (
        f"FROM {moments} AS c\nLEFT JOIN {totals.source.removeprefix('FROM ')} ON {matches}\nWHERE {period} IS NULL"
    )
    groups = [periods.get(at, group) for at, group in enumerate(totals.groups)]
    return replace(totals, groups=groups, source=source)
