"""Checks a semantic model and prepares it for planning: all that does not depend on a query is done here, once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from apps.core.actor import Sensitivity
from apps.core.errors import Invalid
from apps.metrics.semantic import format as written
from apps.metrics.semantic import joins, metrics, tables
from apps.metrics.semantic.formulas import Formula, Kind, Mention
from apps.metrics.semantic.inferring import Types
from apps.metrics.semantic.members import (
    DEEPEST,
    Balance,
    Binding,
    Column,
    Edge,
    Field,
    Measure,
    Metric,
    Rollup,
    Table,
)
from apps.metrics.semantic.names import Names, Suggestions
from apps.metrics.semantic.references import References
from apps.metrics.semantic.tables import ColumnTypes


@dataclass(frozen=True, slots=True)
class Problem:
    member: str
    """Such as `tables.orders`, `tables.orders.dimensions.status`, `tables.orders.joins.customers` or `metrics.aov`."""
    message: str


class Prepared:
    """Build it with `prepare` and keep it for as long as the model stands. Threads may share it."""

    def __init__(self, model: written.SemanticModel, dialect: str, column_types: ColumnTypes) -> None:
        self.model, self.dialect = model, model.dialect or dialect
        self._suggest = Suggestions()
        self.problems: list[Problem] = []
        self.tables: dict[str, Table] = {}
        self.metrics: dict[str, Metric] = {}
        """Like `tables`, by name in lower case."""
        self.aliases = {alias.lower(): target.lower() for alias, target in model.aliases.items()}
        self.formula = cache(self._formula)
        self.bindings = cache(self._bindings)
        self._measures: dict[str, list[Measure]] = defaultdict(list)
        self._written: dict[str, written.Metric] = {}
        self._short_names: dict[str, list[str]] = defaultdict(list)
        self._open: list[str] = []
        catalog = {name.lower(): columns for name, columns in column_types.items()}
        for spec in model.tables:
            with self.checking("tables", spec.name):
                self._add_table(tables.table(spec, self.dialect, catalog, dialect, model.time_zone))
        joins.connect(self.tables.values(), list(self._joins()))
        self.names = Names(self.tables.values(), self.aliases, self._suggest)
        self.types = Types(model.time_zone, self.names)
        self._add_types()
        self._add_measures()
        self._add_metrics()
        References(self).check()

    def table(self, name: str) -> Table:
        if name.lower() not in self.tables:
            raise Invalid(f"There is no table {name!r}.{self._suggest(name, self.tables)}")
        return self.tables[name.lower()]

    def measure(self, name: str, wanted: str = "measure") -> Measure:
        found = self._measures.get(name.lower())
        if not found:
            raise Invalid(f"There is no {wanted} {name!r}.{self._suggest(name, self._measures)}")
        if len(found) > 1:
            raise Invalid(f"{name!r} could be {' or '.join(f'{one.table.name}.{name}' for one in found)}.")
        return found[0]

    def measures(self) -> list[Measure]:
        return [found[0] for name, found in self._measures.items() if "." in name]

    def metric(self, name: str) -> Metric | None:
        key = name.lower()
        if key not in self.metrics and key in self._written:
            with self.defining(f"metric {self._written[key].name}"):
                self.metrics[key] = metrics.build(self, self._written[key])
        return self.metrics.get(key)

    def metrics_called(self, name: str) -> list[Metric]:
        """By its name or an alias, as `table.metric`, or by the last part of a dotted name."""
        key = name.strip().lower()
        if key in self.metrics or (key := self.aliases.get(key, key)) in self.metrics:
            return [self.metrics[key]]
        table, _, last = key.rpartition(".")
        if (metric := self.metrics.get(last)) and metric.leaves[0].anchor.table.name.lower() == table:
            return [metric]
        return [self.metrics[full] for full in self._short_names.get(key, ()) if full in self.metrics]

    def build_measure(self, table: Table, spec: written.Measure) -> Measure:
        text = spec.expr or (None if spec.agg == "count" else spec.name)
        formula = None if text in {None, "*"} else self.formula(text, "aggregate" if spec.agg == "custom" else "row")
        if formula is None and spec.agg != "count":
            raise Invalid("Only a count can be of `*`.")
        dated_by = spec.time or (None if table.time else table.spec.time)
        time = self.time_field(table, dated_by) if dated_by else Field((), table.time) if table.time else None
        measure = Measure(spec, table, formula, tuple(self.formula(text, "condition") for text in spec.filter), time)
        if spec.currency_column:
            measure.currency = self.formula(spec.currency_column, "condition")
        if spec.balance:
            over = self.time_field(table, spec.balance.over) if spec.balance.over else time
            if not over:
                raise Invalid("A balance needs a time dimension to be taken `over`.")
            per = tuple(self.names.field(table, name) for name in spec.balance.per)
            measure.balance = Balance(over, spec.balance.take == "last", per, spec.balance.filters_first)
        return measure

    def time_field(self, table: Table, name: str) -> Field:
        field = self.names.field(table, name)
        if not field.dimension or field.dimension.type != "time":
            raise Invalid(f"{name!r} is not a dimension with `type: time`.")
        return field

    def _formula(self, text: str, kind: Kind) -> Formula:
        return Formula(text, kind, self.dialect)

    def _bindings(self, formula: Formula, table: Table) -> tuple[Binding, ...]:
        """What each name in the formula means from the table."""
        return tuple(self.binding(mention, table, formula.kind == "condition") for mention in formula.mentions)

    def binding(self, mention: Mention, table: Table, prefers_fields: bool = False) -> Binding:
        name = mention.name
        if mention.braced:
            is_field = not mention.per and self.names.find(table, name, Sensitivity.RESTRICTED)
            if not is_field and (metric := self.metric(name)):
                return Rollup(metric, mention.per)
            if mention.per:
                raise Invalid(f"There is no metric {name!r}.{self._suggest(name, self._written)}")
            return self.names.field(table, name)
        is_column = mention.table or name.lower() in table.catalogued.keys() - table.dimensions.keys()
        may_be_field = name.lower() in table.dimensions or "__" in name or name.lower() == "metric_time"
        if prefers_fields and may_be_field and not is_column:  # noqa: SIM102
            if field := self.names.find(table, name, Sensitivity.RESTRICTED):
                return field
        route = self.names.route(table, mention.table) if mention.table else ()
        owner = route[-1].target if route else table
        owner.columns.add(name.lower())
        if name.lower() in owner.catalogued:
            spelling, _ = owner.catalogued[name.lower()]
            return Column(route, owner, spelling, not spelling.islower() or not spelling.isidentifier())
        return Column(route, owner, name, mention.quoted)

    def side_bindings(self, edge: Edge) -> list[Binding]:
        """For each name in a join's condition, from the table on its side."""
        assert edge.condition
        return [
            self.binding(
                Mention(mention.name.rpartition(".")[2], "", mention.quoted, mention.braced),
                edge.target if side else edge.source,
            )
            for mention, side in zip(edge.condition.mentions, edge.sides, strict=True)
        ]

    @contextmanager
    def checking(self, *member: str) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            self.problems.append(Problem(".".join(member), error.detail))

    @contextmanager
    def defining(self, member: str) -> Iterator[None]:
        if member in self._open:
            raise Invalid(f"The {member} is defined in terms of itself.")
        if len(self._open) > DEEPEST:
            raise Invalid(f"Definitions are nested more than {DEEPEST} deep.")
        self._open.append(member)
        try:
            yield
        except Invalid as error:
            if len(self._open) == 1 or "blamed" in error.extra:
                raise
            raise Invalid(f"It needs the {member}: {error.detail}", blamed=member) from None
        finally:
            self._open.pop()

    def _add_table(self, table: Table) -> None:
        if self.tables.setdefault(table.name.lower(), table) is not table:
            raise Invalid("There is already a table of this name.")
        for entity in table.spec.entities:
            with self.checking("tables", table.name, "entities", entity.name):
                spec = written.Dimension(**entity.model_dump(exclude={"type"}))
                self._add_dimension(table, spec, entity.type)
        for spec in table.spec.dimensions:
            with self.checking("tables", table.name, "dimensions", spec.name):
                self._add_dimension(table, spec)
        with self.checking("tables", table.name, "row_constraints"):
            table.rules = [tables.rule(spec, self.dialect) for spec in table.spec.row_constraints]

    def _add_dimension(self, table: Table, spec: written.Dimension, entity: str = "") -> None:
        tables.add_dimension(table, spec, self.formula(spec.expr or spec.name, "row"), entity)

    def _add_types(self) -> None:
        for table in self.tables.values():
            for dimension in sorted(table.dimensions.values(), key=lambda one: not one.formula.is_name):
                with self.checking("tables", table.name, "dimensions", dimension.spec.name):
                    self.types.settle(dimension)
            table.time = tables.own_time(table)
        self.names.find.cache_clear()  # whether a name may have a grain depends on its type

    def _joins(self) -> Iterator[tuple[written.Join, Edge]]:
        for table in self.tables.values():
            taken = {table.name.lower()}
            for join in table.spec.joins:
                name = join.name or join.to
                with self.checking("tables", table.name, "joins", name):
                    if name.lower() in taken:
                        raise Invalid("Give this join a `name` of its own, such as manager or origin.")
                    taken.add(name.lower())
                    yield join, joins.declared(join, table, self.table(join.to), self.dialect)

    def _add_measures(self) -> None:
        for table in self.tables.values():
            for spec in table.spec.measures:
                with self.checking("tables", table.name, "measures", spec.name):
                    if (full := f"{table.name}.{spec.name}".lower()) in self._measures:
                        raise Invalid("The table already has a measure of this name.")
                    measure = self.build_measure(table, spec)
                    self._measures[full].append(measure)
                    self._measures[spec.name.lower()].append(measure)

    def _add_metrics(self) -> None:
        for spec in self.model.metrics:
            if self._written.setdefault(key := spec.name.lower(), spec) is not spec:
                self.problems.append(Problem(f"metrics.{spec.name}", "There is already a metric of this name."))
            elif "." in key:
                self._short_names[key.rpartition(".")[2]].append(key)
        for spec in self._written.values():
            with self.checking("metrics", spec.name):
                self.metric(spec.name)

    def reads(self, formula: Formula, table: Table) -> Iterator[Binding]:
        """Its bindings, and those of the dimensions that it mentions."""
        for binding in self.bindings(formula, table):
            yield binding
            if isinstance(binding, Field) and binding.dimension:
                yield from self.reads(binding.dimension.formula, binding.dimension.table)


def prepare(
    model: written.SemanticModel, dialect: str = "postgres", column_types: ColumnTypes | None = None
) -> Prepared:
    """Raises `Invalid`, whose errors name each member at fault.

    `dialect` is the connection's. `column_types` should be given whenever the database has been introspected: it types
    the dimensions that do not say, tells zoned times from naive ones, and supplies the case of columns' names.
    """
    prepared = Prepared(model, dialect, column_types or {})
    if prepared.problems:
        found: dict[str, list[str]] = {}
        for problem in prepared.problems:
            found.setdefault(problem.member, []).append(problem.message)
        raise Invalid.from_fields(found)
    return prepared


def problems_in(model: written.SemanticModel, dialect: str = "postgres") -> list[Problem]:
    """For an importer, which leaves out the members at fault and asks again until there are none."""
    return Prepared(model, dialect, {}).problems
