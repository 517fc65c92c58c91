"""Aggregates the measures that can be read from the same rows of one table, counting each row once."""

from collections.abc import Sequence
from dataclasses import replace

from apps.core.errors import Invalid
from apps.metrics.planning import aggregates, calendars
from apps.metrics.planning.calendars import Timeline
from apps.metrics.planning.dialects import as_date
from apps.metrics.planning.resolving import is_clock
from apps.metrics.planning.rows import Condition, Group, Rows, over
from apps.metrics.planning.scopes import Scope
from apps.metrics.planning.statements import Statement, where
from apps.metrics.semantic.formulas import Formula
from apps.metrics.semantic.members import Column, Conversion, Field, Leaf, Measure
from apps.metrics.semantic.periods import Span

_IGNORE_REPEATS = {"count_distinct", "min", "max"}


def kinship(leaf: Leaf) -> tuple[object, ...]:
    """Leaves for which this is equal are aggregated together."""
    measure = leaf.measure
    stands_alone = measure.reaches_many or (measure.spec.agg == "custom" and measure.filters) or _counts_firsts(leaf)
    return (
        (measure.table, measure.time, measure.balance, measure if stands_alone else None),
        (leaf.filters, leaf.offsets, leaf.conversion, leaf.fills_gaps, leaf.regrouping),
        leaf.accumulation and (leaf.accumulation, measure.spec.agg in aggregates.ADDITIVE),
    )


def _counts_firsts(leaf: Leaf) -> bool:
    """Without a window, a distinct value counts from the day on which it first appears."""
    return bool(leaf.accumulation and not leaf.accumulation.window and leaf.measure.spec.agg == "count_distinct")


class Part:
    def __init__(
        self,
        statement: Statement,
        leaf: Leaf,
        measures: Sequence[Measure],
        groups: Sequence[Group],
        conditions: Sequence[Condition],
    ) -> None:
        self.statement, self.leaf, self.measures = statement, leaf, measures
        self.groups = [(group.fields[leaf.anchor.table], group.grain) for group in groups]
        self.conditions = [(condition.fields[leaf.anchor.table], condition.test) for condition in conditions]
        self.timeline = Timeline(
            {at: grain for at, (field, grain) in enumerate(self.groups) if grain and is_clock(field, leaf)},
            [test for field, test in self.conditions if is_clock(field, leaf)],
        )
        self.by_calendar = calendars.needs_calendar(leaf, self.timeline)

    def totals(self) -> list[Rows]:
        """One row for each group, with a value for each measure; then the rows that fill gaps, if any should."""
        statement, leaf = self.statement, self.leaf
        rows = self._conversions(leaf.conversion) if leaf.conversion else self._rows(leaf, self.measures)
        if balance := leaf.measure.balance:
            partition = rows.starting("per_") + rows.starting("dated")
            chosen = f"{'MAX' if balance.last else 'MIN'}({rows.extras['taken']}) {over(partition)}"
            rows = rows.staged(statement, "balances", chosen=chosen)
            passes = f" AND {rows.extras['passes']} = 1" if "passes" in rows.extras else ""
            rows = rows.where(f"{rows.extras['taken']} = {rows.extras['chosen']}{passes}")
        totals = self._by_calendar(rows) if self.by_calendar else aggregates.total(statement, rows, self.measures)
        if leaf.fills_gaps and self.timeline.grains:
            return [totals, calendars.gaps(statement, totals, self.timeline)]
        return [totals]

    def _rows(self, leaf: Leaf, measures: Sequence[Measure], **wanted: Field) -> Rows:
        """Grouped and filtered as the query asks. For a conversion, these are its base events."""
        statement, measure = self.statement, leaf.measure
        scope = Scope(statement, measure.table, measure.time)
        groups, extras = [], {name: scope.at_its_grain(field) for name, field in wanted.items()}
        for at, (field, grain) in enumerate(self.groups):
            if not (self.by_calendar and at in self.timeline.grains):
                value = self._value(scope, field)
                groups.append(statement.start_of(value, grain) if grain else value)
                balance = measure.balance
                if balance and (at in self.timeline.grains or field.dimension is balance.over.dimension):
                    extras[f"per_period_{at}"] = groups[-1]
        if scope.fans_out:
            overlap = (
                f"A row of {measure.table.name} can be in several groups, so they may add up to more than the whole."
            )
            statement.warnings[overlap] = None
        conditions = {
            test.sql(statement, self._value(scope, field)): self._bounds_balance(field)
            for field, test in self.conditions
            if not (self.by_calendar and is_clock(field, leaf))
        }
        if self.by_calendar:
            extras["dated"] = as_date(scope.value(Field((), None)))
        if balance := measure.balance:
            taken = scope.at_its_grain(balance.over)
            is_whole = balance.per or (balance.over.dimension and balance.over.dimension.spec.grain)
            extras["taken"] = taken if is_whole else as_date(taken)  # one day's snapshot is seldom taken in an instant
            extras |= {f"per_{at}": scope.at_its_grain(field) for at, field in enumerate(balance.per)}
        return self._once_each(scope, leaf, measures, Rows(groups, [], "", extras), conditions)

    def _bounds_balance(self, field: Field) -> bool:
        balance = self.leaf.measure.balance
        return bool(balance and (is_clock(field, self.leaf) or field.dimension is balance.over.dimension))

    def _only_bounds_balance(self, condition: Formula) -> bool:
        model, measure = self.statement.model, self.leaf.measure
        if not (measure.balance and (over := measure.balance.over.dimension)):
            return False
        own = {read.name.lower() for read in model.reads(over.formula, over.table) if isinstance(read, Column)}
        return all(
            self._bounds_balance(read)
            if isinstance(read, Field)
            else isinstance(read, Column) and read.table is over.table and read.name.lower() in own
            for read in model.bindings(condition, measure.table)
        )

    def _value(self, scope: Scope, field: Field) -> str:
        value = scope.value(field)
        if self.leaf.offsets and is_clock(field, self.leaf):
            for offset in reversed(self.leaf.offsets):
                assert isinstance(offset, Span)
                value = self.statement.dialect.shift(value, offset)
        elif self.statement.dialect.name == "tsql" and field.dimension and field.dimension.formula.is_test:
            return f"CASE WHEN {value} THEN 1 WHEN NOT {value} THEN 0 END"
        return value

    def _once_each(
        self, scope: Scope, leaf: Leaf, measures: Sequence[Measure], rows: Rows, tests: dict[str, bool]
    ) -> Rows:
        """Completes the rows with the measures' inputs and the leaf's filters, and undoes any fan-out.

        Each of the `tests` says whether it is on a balance's time. The others must not decide which row is the last.
        """
        table = scope.table
        values = [value for measure in measures for value in aggregates.inputs(scope, measure)]
        only_by_where = leaf.measure.spec.agg == "custom" or not measures
        filters = leaf.filters + (leaf.measure.filters if only_by_where else ())
        tests = tests | {scope.formula(one): self._only_bounds_balance(one) for one in filters}
        conditions, balance = list(tests), leaf.measure.balance
        if balance and not balance.filters_first and (later := [sql for sql in tests if not tests[sql]]):
            conditions = [sql for sql in tests if tests[sql]]
            rows = replace(rows, extras=rows.extras | {"passes": f"CASE WHEN {' AND '.join(later)} THEN 1 ELSE 0 END"})
        repeats_matter = not measures or leaf.conversion or any(one.spec.agg not in _IGNORE_REPEATS for one in measures)
        if not (scope.fans_out and repeats_matter):
            return replace(rows, values=values, source=scope.clause() + where(conditions))
        if not table.key:
            raise Invalid(f"{table.name} needs a `key` in the model, so that each of its rows is counted only once.")
        self.statement.keyed[table] = None
        key = {f"key_{at}": part for at, part in enumerate(scope.key())}
        rows = replace(rows, values=values, source=scope.clause() + where(conditions))
        return rows.staged(self.statement, "once", True, **key)

    def _conversions(self, conversion: Conversion) -> Rows:
        """Each conversion, in the groups of the latest base event that it follows."""
        statement, measure, clock = self.statement, self.leaf.measure, Field((), None)
        before, after = (
            {"happened": clock} | {f"same_{at}": pair[side] for at, pair in enumerate(conversion.matches)}
            for side in (0, 1)
        )
        base = self._rows(conversion.base, [], **before).staged(statement, "base")
        scope = Scope(statement, measure.table, measure.time)
        events = Rows([], [], "", {name: scope.at_its_grain(field) for name, field in after.items()})
        events = self._once_each(scope, self.leaf, self.measures, events, {})
        events = events.staged(statement, "events", serial_number=f"ROW_NUMBER() {over([], events.extras['happened'])}")
        then, now = base.extras["happened"], events.extras["happened"]
        follows = [f"{base.extras[name]} = {events.extras[name]}" for name in after if name != "happened"]
        follows.append(f"{then} <= {now}")
        if conversion.window:
            follows.append(f"{then} > {statement.dialect.shift(now, -conversion.window)}")
        source = f"{base.source}\nJOIN {events.source.removeprefix('FROM ')} ON {' AND '.join(follows)}"
        key = base.starting("key_")  # an event that is in several groups converts in each
        order = over([events.extras["serial_number"]], f"{then} DESC", *(key or base.groups))
        pairs = Rows(base.groups, events.values, source, {"dated": base.extras["dated"]} if self.by_calendar else {})
        pairs = pairs.staged(statement, "pairs", recency=f"{'RANK' if key else 'ROW_NUMBER'}() {order}")
        return pairs.where(f"{pairs.extras['recency']} = 1")

    def _firsts(self, rows: Rows, to_date: str | None) -> Rows:
        """Each value once in each group, and in each period of `to_date`, dated by its first day."""
        dated = rows.extras["dated"]
        keys = [*rows.groups, *rows.values, *([self.statement.start_of(dated, to_date)] if to_date else [])]
        firsts = Rows(rows.groups, rows.values, f"{rows.source}\nGROUP BY {', '.join(keys)}")
        return firsts.staged(self.statement, "firsts", dated=f"MIN({dated})")

    def _by_calendar(self, rows: Rows) -> Rows:
        statement, running = self.statement, self.leaf.accumulation
        by_day = running and running.period_agg in {"first", "average"} and self.timeline.finest not in {None, "day"}
        keys = ["moment"] if by_day else []
        measures = self.measures
        if running and _counts_firsts(self.leaf):
            rows = self._firsts(rows.staged(statement, "rows"), running.to_date)
            measures = [replace(one, spec=one.spec.model_copy(update={"agg": "count"})) for one in measures]
        if all(measure.spec.agg in aggregates.ADDITIVE for measure in measures):  # far fewer rows to join
            daily = aggregates.total(statement, rows, measures, "dated")
            rows = calendars.spread(statement, daily, self.leaf, self.timeline, are_daily=True)
            sums = zip(measures, rows.values, strict=True)
            totals = rows.aggregated(statement, [f"{aggregates.ADDITIVE[one.spec.agg]}({x})" for one, x in sums], *keys)
        else:
            rows = calendars.spread(
                statement, rows.staged(statement, "rows"), self.leaf, self.timeline, are_daily=False
            )
            totals = aggregates.total(statement, rows, self.measures, *keys)
        if not (running and by_day):
            return totals
        if running.period_agg == "average":
            return totals.aggregated(statement, [aggregates.average(statement, value) for value in totals.values])
        totals = totals.staged(statement, "days", place=f"ROW_NUMBER() {over(totals.groups, totals.extras['moment'])}")
        return totals.where(f"{totals.extras['place']} = 1").staged(statement, "first")
