"""What each metric and dimension cannot do without: tables, columns, and the model's own expressions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from apps.metrics.semantic import Prepared
from apps.metrics.semantic.formulas import Formula
from apps.metrics.semantic.members import (
    Binding,
    Calculation,
    Column,
    Dimension,
    Edge,
    Field,
    Filled,
    Leaf,
    Metric,
    Node,
    Rollup,
    Route,
    Table,
)


@dataclass(frozen=True, slots=True)
class Needs:
    tables: frozenset[Table] = frozenset()
    columns: frozenset[tuple[Table, str]] = frozenset()
    """In lower case."""
    typed: frozenset[tuple[Table, str]] = frozenset()
    """Those of the columns whose type matters."""
    logic: frozenset[str] = frozenset()
    """Comparable between versions: while it stays the same, so do the numbers."""


def _all(parts: Iterable[Needs], *logic: object) -> Needs:
    parts = list(parts)
    return Needs(
        frozenset().union(*(part.tables for part in parts)),
        frozenset().union(*(part.columns for part in parts)),
        frozenset().union(*(part.typed for part in parts)),
        frozenset(map(str, logic)).union(*(part.logic for part in parts)),
    )


class Reliance:
    def __init__(self, model: Prepared) -> None:
        self._model = model
        self.of_metric = cache(self._of_metric)
        self.of_dimension = cache(self._of_dimension)
        self._of_table = cache(self._table)

    def of_rules(self, table: Table) -> Needs:
        formulas = [formula for rule in table.rules for formula in (*rule.filters, rule.field)]
        return self._formulas(formulas, table)

    def to_run(self, needs: Needs) -> Needs:
        """With the row constraints of its tables, which a query reads too."""
        return _all([needs, *map(self.of_rules, needs.tables)])

    def _of_metric(self, metric: Metric) -> Needs:
        return _all(map(self._leaf, metric.leaves), _shape(metric.node))

    def _of_dimension(self, dimension: Dimension) -> Needs:
        spec = dimension.spec
        own = (spec.name, dimension.formula.text, spec.grain, spec.stored, spec.time_zone)
        return _all([self._formulas([dimension.formula], dimension.table)], own)

    def _table(self, table: Table) -> Needs:
        return Needs(frozenset({table}), logic=frozenset({str((table.name, table.spec.table, table.spec.sql))}))

    def _leaf(self, leaf: Leaf) -> Needs:
        measure, table = leaf.measure, leaf.measure.table
        value = self._formulas([measure.formula], table)
        if measure.spec.agg.startswith("count") and measure.formula and measure.formula.is_name:
            value = Needs(value.tables, value.columns, logic=value.logic)  # values of any type can be counted
        parts = [value, self._formulas([measure.currency, *measure.filters, *leaf.filters], table)]
        fields = [measure.balance.over, *measure.balance.per] if measure.balance else []
        if leaf.accumulation or leaf.offsets or leaf.conversion:
            fields += [measure.time] if measure.time else []
        if conversion := leaf.conversion:
            parts.append(self._leaf(conversion.base))
            fields += [field for pair in conversion.matches for field in pair]
            fields += [conversion.base.measure.time] if conversion.base.measure.time else []
        return _all([*parts, *map(self._binding, fields)])

    def _formulas(self, formulas: Iterable[Formula | None], table: Table) -> Needs:
        bindings = [binding for one in formulas if one for binding in self._model.bindings(one, table)]
        return _all([self._of_table(table), *map(self._binding, bindings)])

    def _binding(self, binding: Binding) -> Needs:
        if isinstance(binding, Rollup):
            return self.of_metric(binding.metric)
        if isinstance(binding, Column):
            column = frozenset({(binding.table, binding.name.lower())})
            return _all([Needs(columns=column, typed=column), self._route(binding.route)])
        assert isinstance(binding, Field)
        return _all(
            [self._route(binding.route), *([self.of_dimension(binding.dimension)] if binding.dimension else [])]
        )

    def _route(self, route: Route) -> Needs:
        return _all(map(self.of_edge, route))

    def of_edge(self, edge: Edge) -> Needs:
        parts = [
            self._formulas([own for own, _ in edge.keys], edge.source),
            self._formulas([other for _, other in edge.keys], edge.target),
            *(map(self._binding, self._model.side_bindings(edge)) if edge.condition else ()),
        ]
        keys = [(own.text, other.text) for own, other in edge.keys]
        return _all(parts, (edge.name, edge.to_many, keys, edge.condition and edge.condition.text))


def _shape(node: Node) -> object:
    if isinstance(node, Calculation):
        return node.formula.text, [_shape(operand) for operand in node.operands]
    if isinstance(node, Filled):
        return _shape(node.operand), node.value
    measure, conversion = node.measure, node.conversion
    spec = measure.spec.model_dump(exclude={"name", "label", "description", "unit", "sensitivity"})
    texts = [formula and formula.text for formula in (measure.formula, *node.filters)]
    converts = conversion and (_shape(conversion.base), conversion.window)
    across = node.regrouping and (node.regrouping.keeps, sorted(field.name for field in node.regrouping.fields))
    return spec, texts, measure.time and measure.time.name, node.offsets, node.accumulation, converts, across
