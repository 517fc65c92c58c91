"""A FROM clause that grows as fields are asked of it. No table enters one without its row constraints."""

from dataclasses import dataclass, field
from functools import lru_cache

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.planning import values
from apps.metrics.planning.queries import Caller
from apps.metrics.planning.statements import Statement
from apps.metrics.semantic import format as written
from apps.metrics.semantic.formulas import Formula, check_zone, from_zoned, printed
from apps.metrics.semantic.members import Binding, Column, Dimension, Edge, Field, Rollup, Route, Rule, Table
from apps.metrics.semantic.references import fans_out

NEVER = "1 = 0"


@dataclass(slots=True)
class _Source:
    table: Table
    alias: str
    columns: dict[str, None] = field(default_factory=dict)


class Scope:
    def __init__(
        self, statement: Statement, table: Table, time: Field | None = None, constrained: bool = True, alias: str = ""
    ) -> None:
        self.statement, self.table, self.time = statement, table, time
        self.fans_out = False
        """Whether a row of the table can appear more than once."""
        self._constrained = constrained
        self._sources: dict[Route, _Source] = {}
        self._joins: list[tuple[_Source | str, str]] = []
        self._rollups: dict[tuple[Route, Rollup], str] = {}
        self._reveals = constrained
        self._add((), table, alias)

    @property
    def has_joins(self) -> bool:
        return bool(self._joins)

    def own_columns(self) -> list[str]:
        """Those of its first table that have been asked for."""
        first = self._sources[()]
        return [f"{first.alias}.{column}" for column in first.columns]

    def formula(self, formula: Formula, route: Route = (), zone: str = "", wholly: bool = False) -> str:
        bindings = self.statement.model.bindings(formula, self._source(route).table)
        operands = [self._binding(binding, route, formula.kind == "condition") for binding in bindings]
        return self.statement.in_zone(formula, bindings, zone, wholly).sql(self.statement.dialect.name, operands)

    def mentions(self, formula: Formula) -> list[str]:
        return [self._binding(binding, (), False) for binding in self.statement.model.bindings(formula, self.table)]

    def key(self) -> list[str]:
        revealed, self._reveals = self._reveals, False
        parts = [self.formula(part) for part in self.table.key]
        self._reveals = revealed
        return parts

    def value(self, field: Field, route: Route = ()) -> str:
        """A time is in the model's zone, and whole."""
        field = self._actual(field)
        assert field.dimension
        sql = self._raw(field.dimension, route + field.route)
        return self._local(sql, field.dimension) if field.dimension.type == "time" else sql

    def at_its_grain(self, field: Field, route: Route = ()) -> str:
        dimension = self._actual(field).dimension
        grain = field.grain or (dimension and dimension.spec.grain)
        return self.statement.start_of(self.value(field, route), grain) if grain else self.value(field, route)

    def clause(self) -> str:
        """Call it last, once every column has been asked for."""
        joins = [
            f"\nLEFT JOIN {source if isinstance(source, str) else self._from(source)} ON {condition}"
            for source, condition in self._joins
        ]
        return f"FROM {self._from(self._sources[()])}{''.join(joins)}"

    def follow(self, route: Route) -> str:
        return self._source(route).alias

    def _actual(self, field: Field) -> Field:
        if field.dimension:
            return field
        if self.time is None:
            raise Invalid(f"{self.table.name} has no time dimension for metric_time to mean.")
        return self.time

    def _binding(self, binding: Binding, route: Route, in_condition: bool) -> str:
        if isinstance(binding, Column):
            source = self._source(route + binding.route)
            name = self.statement.dialect.quote(binding.name) if binding.quoted else binding.name
            source.columns[name] = None
            self.statement.columns[source.table].add(binding.name)
            if self._reveals and (sensitivity := source.table.sensitivity_of(binding.name)):
                self.statement.reveals(f"{source.table.name}.{binding.name}", sensitivity)
            return f"{source.alias}.{name}"
        if isinstance(binding, Rollup):
            return self._rollup(binding, route)
        if in_condition or binding.grain or not binding.dimension:
            return self.at_its_grain(binding, route)
        return self._raw(binding.dimension, route + binding.route)

    def _raw(self, dimension: Dimension, route: Route) -> str:
        if self._reveals and dimension.spec.sensitivity != "public" and not dimension.formula.is_name:
            self.statement.reveals(f"{dimension.table.name}.{dimension.spec.name}", dimension.sensitivity)
        return self.formula(dimension.formula, route, dimension.spec.time_zone or "")

    def _local(self, sql: str, dimension: Dimension) -> str:
        dialect, zone = self.statement.dialect, self.statement.model.model.time_zone
        stored = dimension.spec.time_zone or zone
        if dimension.stored == "zoned":
            return self._from_instant(sql)
        if dimension.stored == "string":  # each value may or may not have an offset, which comes after its date
            after_date = f"SUBSTRING({sql}, 12, 40)"
            signs = " OR ".join(f"{dialect.position.format(x=after_date, part=repr(sign))} > 0" for sign in "+-zu")
            instant = self._from_instant(f"CAST({sql} AS {dialect.instant})")
            naive = self._from_naive(f"CAST({sql} AS {dialect.timestamp})", stored)
            return f"CASE WHEN {signs} THEN {instant} ELSE {naive} END"
        if dimension.stored in {None, "time"} and zone != "UTC":
            raise Invalid(
                f"Cortex cannot tell whether {dimension.table.name}.{dimension.spec.name} has a time zone, so it "
                f"cannot tell its days in {zone}. In the model, say whether it is `stored` as zoned, naive or date."
            )
        return sql if dimension.stored == "date" else self._from_naive(sql, stored)

    def _from_instant(self, sql: str) -> str:
        dialect, zone = self.statement.dialect.name, self.statement.model.model.time_zone
        if dialect == "mysql" and zone == "UTC":
            return sql
        self.statement.zones[zone] = None
        return from_zoned(sql, zone, dialect)

    def _from_naive(self, sql: str, stored: str) -> str:
        dialect, zone = self.statement.dialect, self.statement.model.model.time_zone
        if stored == zone:
            return sql
        for named in (stored, zone):
            check_zone(named, dialect.name)
            self.statement.zones[named] = None
        return dialect.between_zones.format(x=sql, stored=stored, zone=zone)

    def _source(self, route: Route) -> _Source:
        if source := self._sources.get(route):
            return source
        edge = route[-1]
        self._source(route[:-1])
        source = self._add(route, edge.target)
        revealed, self._reveals = self._reveals, False
        self._joins.append((source, self._join_condition(edge, route)))
        self._reveals = revealed
        if edge.to_many:
            self.fans_out = True
        else:
            self.statement.lookups[edge] = None
        return source

    def _add(self, route: Route, table: Table, name: str = "") -> _Source:
        quote = self.statement.dialect.quote
        alias = quote(name or table.name[:48])
        if any(alias == source.alias for source in self._sources.values()):
            alias = quote(f"{table.name[:48]}__{len(self._sources)}")
        self.statement.columns.setdefault(table, set())
        if table.converts_zone:
            self.statement.zones[self.statement.model.model.time_zone] = None
        if self._constrained:
            self.statement.sensitivity = max(self.statement.sensitivity, table.sensitivity)
        return self._sources.setdefault(route, _Source(table, alias))

    def _join_condition(self, edge: Edge, route: Route) -> str:
        if edge.condition is None:
            pairs = (f"{self.formula(own, route[:-1])} = {self.formula(other, route)}" for own, other in edge.keys)
            return " AND ".join(pairs)
        bindings = self.statement.model.side_bindings(edge)
        sides = zip(bindings, edge.sides, strict=True)
        operands = [self._binding(binding, route if far else route[:-1], False) for binding, far in sides]
        return self.statement.in_zone(edge.condition, bindings).sql(self.statement.dialect.name, operands)

    def _rollup(self, rollup: Rollup, route: Route) -> str:
        if (route, rollup) not in self._rollups:
            statement, table = self.statement, self._source(route).table
            names, starts = statement.model.names, {table, *(leaf.anchor.table for leaf in rollup.metric.leaves)}
            if rollup.per:
                keys = [{start: names.field(start, rollup.per) for start in starts}]
            else:
                spec = written.Dimension(name="key")
                parts = [Dimension(spec, table, part, None, "naive", table.sensitivity) for part in table.key]
                keys = [{start: Field(names.route(start, table.name), part) for start in starts} for part in parts]
            assert statement.roll_up
            step, alias = statement.roll_up(statement, rollup.metric, keys), f"cx_per_{len(self._rollups) + 1}"
            self._rollups[route, rollup] = f"{alias}.value_1"
            matches = [f"{alias}.group_{at} = {self.at_its_grain(key[table], route)}" for at, key in enumerate(keys, 1)]
            self._joins.append((f"{step} AS {alias}", " AND ".join(matches)))
        return self._rollups[route, rollup]

    def _from(self, source: _Source) -> str:
        if source.table.rules and self._constrained:
            self.statement.constrained = True
            if (rules := rules_for(self.statement.caller, source.table)) is not None:
                inner = Scope(self.statement, source.table, constrained=False)
                condition = _permitted_once(inner, rules)
                selected = ", ".join(f"{inner.follow(())}.{column}" for column in source.columns) or "1 AS present"
                return f"(SELECT {selected} {inner.clause()}\nWHERE {condition}) AS {source.alias}"
        return f"{_relation(source.table, self.statement.dialect.name)} AS {source.alias}"


@lru_cache(maxsize=4_096)
def _relation(table: Table, dialect: str) -> str:
    sql = printed(table.source, dialect)
    return sql if isinstance(table.source, exp.Table) else f"({sql})"


def rules_for(caller: Caller, table: Table) -> list[Rule] | None:
    """None if the caller may see every row."""
    groups = {group.lower() for group in caller.groups} | {"everyone"}
    rules = [rule for rule in table.rules if not rule.groups or rule.groups & groups]
    return None if any(not rule.filters and not rule.field for rule in rules) else rules


def permitted(scope: Scope, rules: list[Rule]) -> str:
    return " OR ".join(f"({_rule(scope, rule)})" for rule in rules) or NEVER


def _permitted_once(scope: Scope, rules: list[Rule]) -> str:
    """With no join to many rows in the scope itself, which would repeat those that it lets through."""
    options = (_entitled(scope, rule) if _reaches_many(scope, rule) else _rule(scope, rule) for rule in rules)
    return " OR ".join(f"({option})" for option in options) or NEVER


def _reaches_many(scope: Scope, rule: Rule) -> bool:
    formulas = (formula for formula in (*rule.filters, rule.field) if formula)
    return any(fans_out(read) for formula in formulas for read in scope.statement.model.reads(formula, scope.table))


def _entitled(scope: Scope, rule: Rule) -> str:
    """Whether the rule holds for a row that is like this one in all the columns that it reads."""
    inner = Scope(scope.statement, scope.table, constrained=False, alias="cx_entitled")
    condition = _rule(inner, rule)
    pairs = [(own, scope.follow(()) + own.removeprefix(inner.follow(()))) for own in inner.own_columns()]
    start = f"EXISTS (SELECT 1 {inner.clause()}\nWHERE {condition}"
    equal = start + "".join(f" AND {own} = {outer}" for own, outer in pairs) + ")"
    if not rule.filters:
        return equal
    # A filter may let a null through. Matching nulls is slow, so it is kept to the rows that have one.
    alike = "".join(f" AND ({own} = {outer} OR {own} IS NULL AND {outer} IS NULL)" for own, outer in pairs)
    return f"{equal} OR ({' OR '.join(f'{outer} IS NULL' for _, outer in pairs)}) AND {start}{alike})"


def _rule(scope: Scope, rule: Rule) -> str:
    conditions = [scope.formula(formula) for formula in rule.filters]
    if rule.field:
        statement, caller = scope.statement, scope.statement.caller
        held = sorted(caller.groups) if rule.attribute == "groups" else caller.attributes.get(rule.attribute)
        bound = statement.model.bindings(rule.field, scope.table)[0] if rule.field.is_name else None
        kind = bound.dimension.type if isinstance(bound, Field) and bound.dimension else None
        if statement.dialect.name == "mysql":  # where every word equals the number 0
            kind = kind or "string"
        if usable := values.usable(written.listed(held), kind):
            conditions.append(f"{scope.formula(rule.field)} IN ({', '.join(map(statement.bind, usable))})")
        else:
            conditions.append(NEVER)
    return " AND ".join(conditions)
