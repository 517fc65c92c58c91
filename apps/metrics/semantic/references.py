"""Follows every reference in a model once, to find the broken ones and to pass sensitivity on to what reads it."""

from typing import TYPE_CHECKING

from apps.core.actor import Sensitivity
from apps.core.errors import Invalid
from apps.metrics.semantic.formulas import Formula
from apps.metrics.semantic.members import Binding, Column, Dimension, Field, Leaf, Metric, Rollup, Table, level

if TYPE_CHECKING:
    from apps.metrics.semantic.prepared import Prepared


class References:
    def __init__(self, model: "Prepared") -> None:
        self.model = model
        self._settled: set[Dimension | Metric] = set()

    def check(self) -> None:
        for table in self.model.tables.values():
            self._check_table(table)
        for measure in self.model.measures():
            with self.model.checking("tables", measure.table.name, "measures", measure.spec.name):
                self._sensitivity_of_leaf(Leaf(measure))
        for metric in self.model.metrics.values():
            with self.model.checking("metrics", metric.spec.name):
                self._settle(metric)

    def _check_table(self, table: Table) -> None:
        for dimension in table.dimensions.values():
            with self.model.checking(
                "tables", table.name, "entities" if dimension.entity else "dimensions", dimension.spec.name
            ):
                self._settle(dimension)
        if table.spec.time:
            with self.model.checking("tables", table.name, "time"):
                self.model.time_field(table, table.spec.time)
        with self.model.checking("tables", table.name, "key"):
            self._own([binding for part in table.key for binding in self.model.bindings(part, table)])
        for edge in table.edges:
            with self.model.checking("tables", table.name, "joins", edge.name):
                self._own(self.model.side_bindings(edge) if edge.condition else [])
                for own, other in edge.keys:
                    self._own([*self.model.bindings(own, table), *self.model.bindings(other, edge.target)])
        with self.model.checking("tables", table.name, "row_constraints"):
            for formula in (formula for rule in table.rules for formula in (*rule.filters, rule.field) if formula):
                self._sensitivity_of(formula, table)
                if any(isinstance(found, Rollup) for found in self.model.reads(formula, table)):
                    raise Invalid(f"{formula.text!r} depends on a metric, which a row constraint cannot.")

    def _own(self, bindings: list[Binding]) -> None:
        for binding in bindings:
            if isinstance(binding, Field) and binding.dimension:
                self._settle(binding.dimension)
                self._own(list(self.model.bindings(binding.dimension.formula, binding.dimension.table)))
            if isinstance(binding, Rollup) or binding.route or (isinstance(binding, Field) and not binding.dimension):
                raise Invalid("A key can only be made from its own table's columns.")

    def _settle(self, member: Dimension | Metric) -> Sensitivity:
        """Follows its references, and raises its sensitivity to that of all it reads."""
        if member in self._settled:
            return member.sensitivity
        if isinstance(member, Metric):
            with self.model.defining(f"metric {member.spec.name}"):
                member.sensitivity = max(map(self._sensitivity_of_leaf, member.leaves))
        else:
            with self.model.defining(f"dimension {member.table.name}.{member.spec.name}"):
                member.sensitivity = max(member.sensitivity, self._sensitivity_of(member.formula, member.table))
        self._settled.add(member)
        return member.sensitivity

    def _sensitivity_of_leaf(self, leaf: Leaf) -> Sensitivity:
        measure = leaf.measure
        if not measure.time and (leaf.accumulation or leaf.offsets or leaf.conversion):
            raise Invalid(f"It needs to know which time dimension dates {measure.table.name}. Set the table's `time`.")
        formulas = [measure.formula, measure.currency, *measure.filters, *leaf.filters]
        found = [self._sensitivity_of(formula, measure.table) for formula in formulas if formula]
        reaching = [one for one in formulas if one and any(map(fans_out, self.model.reads(one, measure.table)))]
        measure.reaches_many = any(one not in leaf.filters or one in measure.filters for one in reaching)
        if measure.formula in reaching and measure.spec.agg not in {"count_distinct", "min", "max"}:
            raise Invalid(f"Its `expr` has several values for one row of {measure.table.name}. Move it to that table.")
        fields = [measure.balance.over, *measure.balance.per] if measure.balance else []
        if leaf.conversion:
            if not leaf.conversion.base.measure.time:
                raise Invalid(f"Set the `time` of the table {leaf.conversion.base.measure.table.name}.")
            found.append(self._sensitivity_of_leaf(leaf.conversion.base))
        found += [self._settle(field.dimension) for field in fields if field.dimension]
        return max([measure.table.sensitivity, level(measure.spec.sensitivity), leaf.sensitivity, *found])

    def _sensitivity_of(self, formula: Formula, table: Table) -> Sensitivity:
        found = [table.sensitivity]
        for binding in self.model.bindings(formula, table):
            if isinstance(binding, Rollup):
                found.append(self._settle(binding.metric))
                if not binding.per and not table.key:
                    raise Invalid(f"{table.name} needs a `key` to have a metric's value for each row.")
                for start in {table, *(leaf.anchor.table for leaf in binding.metric.leaves)}:
                    self.model.names.field(start, binding.per) if binding.per else self.model.names.route(
                        start, table.name
                    )
            elif isinstance(binding, Column):
                found += [
                    binding.table.sensitivity_of(binding.name),
                    *(edge.target.sensitivity for edge in binding.route),
                ]
            elif binding.dimension:
                self._settle(binding.dimension)
                found.append(binding.sensitivity)
        return max(found)


def fans_out(binding: Binding) -> bool:
    return not isinstance(binding, Rollup) and any(edge.to_many for edge in binding.route)
