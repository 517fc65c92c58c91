"""Turns each metric into a calculation over measures, with its filters, offsets and limits pushed down to them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING

from sqlglot import exp

from apps.core.errors import Invalid
from apps.metrics.semantic import format as written
from apps.metrics.semantic import wording
from apps.metrics.semantic.formulas import Formula
from apps.metrics.semantic.members import (
    Accumulation,
    Calculation,
    Conversion,
    Field,
    Filled,
    Leaf,
    Metric,
    Node,
    Regrouping,
    level,
)
from apps.metrics.semantic.periods import WITHIN_A_DAY, Span

if TYPE_CHECKING:
    from apps.metrics.semantic.prepared import Prepared

MOST_LEAVES = 200

Operand = tuple[Node, str]
"""With its currency."""


def build(model: "Prepared", spec: written.Metric) -> Metric:
    node, currency = _BUILDERS[spec.type](model, spec)
    if currency and spec.currency and currency != spec.currency and spec.type != "derived":
        raise Invalid(f"It says {spec.currency}, but what it is made from is in {currency}.")
    filters = tuple(model.formula(text, "condition") for text in spec.filter)
    allowed_filters = spec.allowed_dimensions if spec.allowed_filters is None else spec.allowed_filters

    def narrow(leaf: Leaf) -> Leaf:
        return replace(
            _filtered(leaf, filters),
            sensitivity=max(leaf.sensitivity, level(spec.sensitivity)),
            fills_gaps=leaf.fills_gaps or spec.fill_gaps,
            allowed_groups=_allowed(model, leaf, leaf.allowed_groups, spec.allowed_dimensions),
            allowed_filters=_allowed(model, leaf, leaf.allowed_filters, allowed_filters),
        )

    node = _filled(each_leaf(node, narrow), spec.fill_nulls_with)
    leaves = tuple(leaves_of(node))
    if len(leaves) > MOST_LEAVES:
        raise Invalid(f"It is made from more than {MOST_LEAVES} measures.")
    unit = spec.unit or (leaves[0].measure.spec.unit if spec.type in {"simple", "cumulative"} else "")
    return Metric(spec, node, leaves, spec.currency or currency, unit, wording.definition(spec, leaves[0].measure))


def leaves_of(node: Node) -> Iterator[Leaf]:
    if isinstance(node, Leaf):
        yield node
    else:
        for operand in node.operands if isinstance(node, Calculation) else [node.operand]:
            yield from leaves_of(operand)


def each_leaf(node: Node, change: Callable[[Leaf], Leaf]) -> Node:
    if isinstance(node, Leaf):
        return change(node)
    if isinstance(node, Filled):
        return Filled(each_leaf(node.operand, change), node.value)
    return Calculation(node.formula, tuple(each_leaf(operand, change) for operand in node.operands))


def _filtered(leaf: Leaf, filters: tuple[Formula, ...]) -> Leaf:
    if leaf.conversion:
        return replace(leaf, conversion=replace(leaf.conversion, base=_filtered(leaf.conversion.base, filters)))
    return replace(leaf, filters=tuple(dict.fromkeys(leaf.filters + filters)))


def _filled(node: Node, value: float | None) -> Node:
    return node if value is None else Filled(node, Decimal(str(value)))


def _allowed(
    model: "Prepared", leaf: Leaf, so_far: frozenset[Field] | None, names: list[str] | None
) -> frozenset[Field] | None:
    if names is None:
        return so_far
    fields = frozenset(replace(model.names.field(leaf.anchor.table, name), grain=None) for name in names)
    return fields if so_far is None else fields & so_far


def _input(model: "Prepared", owner: written.Metric, spec: written.InputSpec | None) -> Operand:
    assert spec
    metric = None if spec.name.lower() == owner.name.lower() else model.metric(spec.name)
    if metric:
        node, currency = metric.node, metric.currency
    else:
        measure = model.measure(spec.name, "metric or measure")
        node, currency = Leaf(measure), measure.spec.currency
    filters = tuple(model.formula(text, "condition") for text in spec.filter)
    offsets = tuple(offset for offset in (spec.offset_to_grain, spec.offset and Span.read(spec.offset)) if offset)
    node = each_leaf(node, lambda leaf: replace(_filtered(leaf, filters), offsets=offsets + leaf.offsets))
    if spec.only_by is not None or spec.not_by:
        node = each_leaf(node, lambda leaf: _regrouped(model, leaf, spec))
    return _filled(node, spec.fill_nulls_with), currency


def _regrouped(model: "Prepared", leaf: Leaf, spec: written.InputSpec) -> Leaf:
    if leaf.regrouping:
        raise Invalid(f"{spec.name} is already totalled over other groups than the query's.")
    fields = [model.names.field(leaf.anchor.table, name) for name in spec.only_by or spec.not_by]
    if any(field.grain for field in fields):
        raise Invalid("`only_by` and `not_by` take dimensions without a grain.")
    return replace(leaf, regrouping=Regrouping(frozenset(map(leaf.anchor.dated, fields)), not spec.not_by))


def _simple(model: "Prepared", spec: written.Metric) -> Operand:
    measure = model.measure(spec.measure or "")
    return Leaf(measure), measure.spec.currency


def _custom(model: "Prepared", spec: written.Metric) -> Operand:
    unnamed = written.Measure(name=spec.name.rpartition(".")[2], agg="custom", expr=spec.expr)
    return Leaf(model.build_measure(model.table(spec.table or ""), unnamed)), ""


def _ratio(model: "Prepared", spec: written.Metric) -> Operand:
    operands = [_input(model, spec, spec.numerator), _input(model, spec, spec.denominator)]
    return _calculation(model.formula("numerator / denominator", "calculation"), operands, spec)


def _derived(model: "Prepared", spec: written.Metric) -> Operand:
    formula = model.formula(spec.expr or "", "calculation")
    inputs = {(given.alias or given.name).lower(): given for given in spec.inputs}
    if len(inputs) < len(spec.inputs):
        raise Invalid("Two of its inputs have the same name. Give each an `alias`.")
    if not formula.mentions:
        raise Invalid("Its `expr` mentions no metric.")
    names = [mention.dotted for mention in formula.mentions]
    operands = [_input(model, spec, inputs.get(name.lower()) or written.InputSpec(name=name)) for name in names]
    return _calculation(formula, operands, spec)


def _calculation(formula: Formula, operands: list[Operand], spec: written.Metric) -> Operand:
    def currency_of(tree: exp.Expr) -> str:
        if isinstance(tree, exp.Column):
            return operands[formula.mention_of(tree)][1]
        if isinstance(tree, exp.Predicate):
            return ""
        found = [currency_of(child) for child in tree.iter_expressions()]
        if isinstance(tree, exp.Div) and all(found):
            return ""
        if isinstance(tree, exp.Mul | exp.Div) and spec.currency and any(found):
            return spec.currency  # a rate converts it
        if len(currencies := sorted(set(found) - {""})) > 1:
            raise Invalid(f"It adds amounts in {' and '.join(currencies)}. Convert them to one currency.")
        return currencies[0] if currencies else ""

    return Calculation(formula, tuple(node for node, _ in operands)), currency_of(formula.tree)


def _cumulative(model: "Prepared", spec: written.Metric) -> Operand:
    node, currency = _input(model, spec, spec.input)
    window = Span.read(spec.window) if spec.window else None
    if (window and (window.count < 1 or window.unit in WITHIN_A_DAY)) or spec.grain_to_date in WITHIN_A_DAY:
        raise Invalid("It must accumulate over a day or more.")

    along_query = spec.along == "query_time"

    def accumulate(leaf: Leaf) -> Leaf:
        if leaf.accumulation or leaf.conversion or leaf.measure.balance:
            raise Invalid("A running total, a conversion or a balance cannot be accumulated.")
        return replace(leaf, accumulation=Accumulation(window, spec.grain_to_date, spec.period_agg, along_query))

    return each_leaf(node, accumulate), currency


def _conversion(model: "Prepared", spec: written.Metric) -> Operand:
    (base_node, _), (converted_node, _) = _input(model, spec, spec.base), _input(model, spec, spec.converted)
    base, converted = _events(base_node), _events(converted_node)
    matches = tuple(
        (model.names.field(base.measure.table, before), model.names.field(converted.measure.table, after))
        for before, after in [(spec.entity or "", spec.entity or ""), *spec.constant_properties.items()]
    )
    conversion = Conversion(base, Span.read(spec.window) if spec.window else None, matches)
    limits = {"allowed_groups": base.allowed_groups, "allowed_filters": base.allowed_filters}
    conversions = each_leaf(converted_node, lambda leaf: replace(leaf, conversion=conversion, **limits))  # type: ignore[arg-type]
    # The base is an operand either way, so that a group in which nobody converted has its row.
    text = "converted / base" if spec.calculation == "conversion_rate" else "converted + 0 * COALESCE(base, 0)"
    return Calculation(model.formula(text, "calculation"), (conversions, base_node)), ""


def _events(node: Node) -> Leaf:
    while isinstance(node, Filled):
        node = node.operand
    if not isinstance(node, Leaf) or any(
        [node.accumulation, node.conversion, node.offsets, node.regrouping, node.measure.balance]
    ):
        raise Invalid("Its `base` and `converted` must each be a measure or a simple metric.")
    return node


_BUILDERS = {
    "simple": _simple,
    "custom": _custom,
    "ratio": _ratio,
    "derived": _derived,
    "cumulative": _cumulative,
    "conversion": _conversion,
}
