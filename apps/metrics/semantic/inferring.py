"""Gives a model's dimensions and metrics their types, and its formulas their time zone."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache

from sqlglot import exp

from apps.core.actor import Sensitivity
from apps.core.errors import Invalid
from apps.metrics.semantic.formulas import Formula, Mention
from apps.metrics.semantic.kinds import TIMES, Inference, Kind, value_type
from apps.metrics.semantic.members import DEEPEST, Binding, Column, Dimension, Field, Filled, Leaf, Node, Rollup, Table
from apps.metrics.semantic.names import Names
from apps.metrics.semantic.periods import GRAINS

Bindings = Callable[[Formula, Table], tuple[Binding, ...]]


class Types:
    def __init__(self, zone: str, names: Names) -> None:
        self._zone, self._names = zone, names
        self._settled: set[Dimension] = set()
        self._depth = 0
        self.in_zone = cache(self._in_zone)

    def settle(self, dimension: Dimension) -> None:
        """Sets its `type`, and how it is `stored`."""
        if dimension in self._settled or self._depth > DEEPEST:  # loops and depth are reported with the references
            return
        self._settled.add(dimension)
        spec, formula, table = dimension.spec, dimension.formula, dimension.table
        self._depth += 1
        kinds = [self._of_mention(mention, table) for mention in formula.mentions]
        self._depth -= 1
        marked, found = _marked(formula, kinds, spec.time_zone or self._zone)
        dimension.type = dimension.type or value_type(found)
        is_known = marked is not formula and found in TIMES - {"time"}
        dimension.stored = found if found == "string" or is_known else spec.stored or found
        if dimension.type == "time" and dimension.stored in {None, "time"} and spec.time_zone:
            dimension.stored = "naive"
        if formula.is_name and not formula.mentions[0].braced and spec.stored and found is None:
            table.kinds[formula.mentions[0].name.lower()] = spec.stored

    def _of_mention(self, mention: Mention, table: Table) -> Kind:
        """Before there are metrics, so a metric's value is of no known kind."""
        with suppress(Invalid):
            if not mention.braced:
                route = self._names.route(table, mention.table) if mention.table else ()
                return (route[-1].target if route else table).kinds.get(mention.name.lower())
            if field := self._names.find(table, mention.name, Sensitivity.RESTRICTED):
                return self._of_binding(field, in_condition=False)
            return "naive" if mention.name.rpartition("__")[2] in GRAINS else None  # of a time yet to be settled
        return None

    def _of_binding(self, binding: Binding, in_condition: bool) -> Kind:
        if isinstance(binding, Column):
            return binding.table.kinds.get(binding.name.lower())
        if isinstance(binding, Rollup):
            return None
        assert isinstance(binding, Field)
        if not binding.dimension or binding.grain:
            return "naive"
        self.settle(binding.dimension)
        return "naive" if in_condition and binding.dimension.type == "time" else binding.dimension.stored

    def _in_zone(self, formula: Formula, bindings: tuple[Binding, ...], zone: str, wholly: bool = False) -> Formula:
        """It takes dates and times of day on the zone's clock. `wholly`, its own value is on that clock too."""
        kinds = [self._of_binding(binding, formula.kind == "condition") for binding in bindings]
        return _marked(formula, kinds, zone, wholly)[0]

    def of_metric(self, node: Node, bindings: Bindings) -> Kind:
        if isinstance(node, Filled):
            return self.of_metric(node.operand, bindings)
        if not isinstance(node, Leaf):
            kinds = [self.of_metric(operand, bindings) for operand in node.operands]
            return "number" if set(kinds) == {"number"} and not node.formula.is_test else _kind(node.formula, kinds)
        measure = node.measure
        if not measure.formula or measure.spec.agg not in {"min", "max", "custom"}:
            return "number"
        return _kind(
            measure.formula, [self._of_binding(one, False) for one in bindings(measure.formula, measure.table)]
        )


def _kind(formula: Formula, kinds: list[Kind]) -> Kind:
    return _marked(formula, kinds, "UTC")[1]


def _marked(formula: Formula, kinds: list[Kind], zone: str, wholly: bool = False) -> tuple[Formula, Kind]:
    def look_up(column: exp.Expr) -> Kind:
        return kinds[formula.mention_of(column)]

    inference, tree = Inference(zone, look_up), formula.tree if zone == "UTC" else formula.tree.copy()
    try:
        kind = inference.kind(tree)
    except RecursionError:
        raise Invalid(f"{formula.text[:200]!r} is nested too deeply.") from None
    kind = inference.local(tree, kind) if wholly else kind
    return formula.in_zone(tree) if inference.has_marked else formula, kind
