"""The metrics and fields that a query names, as far as its caller may know of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile

from apps.core.errors import Invalid
from apps.metrics.planning.plans import Choice
from apps.metrics.planning.queries import Caller
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.members import Dimension, Field, Leaf, Metric, Table
from apps.metrics.semantic.names import METRIC_TIME, suggestion
from apps.metrics.semantic.periods import FINENESS, GRAINS


@dataclass(frozen=True, slots=True)
class Resolved:
    """One name, as a field of each table whose rows are measured."""

    fields: dict[Table, Field]
    dimensions: tuple[Dimension, ...]
    grain: str | None
    """The one that was asked for."""

    @property
    def type(self) -> str | None:
        return self.dimensions[0].type

    @property
    def compared_as(self) -> str | None:
        return "real" if self.type == "number" and self.dimensions[0].stored == "real" else self.type

    @property
    def finest(self) -> str:
        grains = (one.spec.grain or ("day" if one.stored == "date" else "second") for one in self.dimensions)
        return max(grains, key=FINENESS.__getitem__)

    @property
    def is_metric_time(self) -> bool:
        return not any(field.dimension for field in self.fields.values())


def _may_use(caller: Caller, metric: Metric) -> bool:
    return metric.sensitivity <= caller.clearance and (caller.metrics is None or metric.spec.name in caller.metrics)


def metrics_for(model: Prepared, caller: Caller) -> list[Metric]:
    """Those that the caller may use, each with its `spec`, `definition`, `unit`, `currency` and `sensitivity`."""
    return [metric for metric in model.metrics.values() if _may_use(caller, metric)]


def find_metric(model: Prepared, name: str, caller: Caller) -> Metric | None:
    found = [metric for metric in model.metrics_called(name) if _may_use(caller, metric)]
    if len(found) > 1:
        choices = [metric.spec.name for metric in found]
        raise Invalid(f"{name!r} is ambiguous. Choose {' or '.join(choices)}.", choices=choices)
    return found[0] if found else None


def metric(model: Prepared, name: str, caller: Caller) -> Metric:
    if found := find_metric(model, name, caller):
        return found
    known = (metric.spec.name for metric in metrics_for(model, caller))
    raise Invalid(f"There is no metric {name!r}.{suggestion(name, known)}")


def find_field(model: Prepared, name: str, metrics: Sequence[Metric], caller: Caller) -> Resolved | None:
    fields: dict[Table, Field] = {}
    dimensions: dict[Dimension, None] = {}
    lacking = None
    for metric in metrics:
        for leaf in metric.leaves:
            measure = leaf.anchor
            field = model.names.find(measure.table, name, caller.clearance)
            actual = field if field is None or field.dimension else measure.time
            if field and actual and actual.dimension and actual.sensitivity <= caller.clearance:
                fields[measure.table], dimensions[actual.dimension] = field, None
            elif field:
                raise Invalid(f"{metric.spec.name} has no time dimension for {METRIC_TIME} to mean.")
            else:
                lacking = metric
    if not fields:
        return None
    if lacking:
        raise Invalid(f"No join leads from all that {lacking.spec.name} is made from to {name!r}.")
    resolved = Resolved(fields, tuple(dimensions), next(iter(fields.values())).grain)
    if len(dimensions) > 1 and not resolved.is_metric_time:
        _check_alike(name, resolved)
    if resolved.grain and FINENESS[resolved.grain] < FINENESS[resolved.finest]:
        raise Invalid(f"{name!r} is finer than the data, which is by {resolved.finest}.")
    return resolved


def _check_alike(name: str, resolved: Resolved) -> None:
    """Two tables' `status` are different things, though their shared keys and their own dates line up."""
    are_own_dates = all(field.dimension is table.time for table, field in resolved.fields.items())
    if not are_own_dates and not all(dimension.entity for dimension in resolved.dimensions):
        choices = sorted(f"{one.table.name}.{one.spec.name}" for one in resolved.dimensions)
        raise Invalid(f"{name!r} is ambiguous for these metrics. Choose {' or '.join(choices)}.", choices=choices)


def unknown_field(model: Prepared, name: str, metrics: Sequence[Metric], caller: Caller) -> Invalid:
    known = (choice.name for choice in _choices(model, metrics, caller))
    names = ", ".join(metric.spec.name for metric in metrics)
    return Invalid(f"There is no dimension {name!r} for {names}.{suggestion(name, known)}")


def forbidding(resolved: Resolved, metrics: Sequence[Metric], to_filter: bool) -> Metric | None:
    """The first metric that does not allow the field."""
    for metric in metrics:
        for leaf in metric.leaves:
            allowed = leaf.allowed_filters if to_filter else leaf.allowed_groups
            field = resolved.fields[leaf.anchor.table]
            if allowed is not None and not is_clock(field, leaf) and Field(field.route, field.dimension) not in allowed:
                return metric
    return None


def is_clock(field: Field, leaf: Leaf) -> bool:
    """Whether it is the time by which the leaf's rows are dated."""
    time = leaf.anchor.time
    return field.dimension is None or bool(time and field.dimension is time.dimension and field.route == time.route)


def dimensions_for(model: Prepared, metrics: Sequence[str], caller: Caller) -> list[Choice]:
    """What the caller may group or filter all of these metrics by, each under the shortest name that means it."""
    return _choices(model, [metric(model, name, caller) for name in metrics], caller) if metrics else []


def _choices(model: Prepared, metrics: Sequence[Metric], caller: Caller) -> list[Choice]:
    start = metrics[0].leaves[0].anchor.table
    choices: dict[str, Choice] = {}
    for field in [Field((), None), *filter(_is_offered, model.names.reachable(start))]:
        own = field.dimension
        for name in [own.spec.name, f"{own.table.name}.{own.spec.name}", field.name] if own else [METRIC_TIME]:
            with suppress(Invalid):
                resolved = find_field(model, name, metrics, caller)
                if resolved and resolved.fields[start] == field:
                    choices.setdefault(name, _choice(name, resolved, metrics))
                    break
    return [choice for choice in choices.values() if choice.can_group or choice.can_filter]


def _is_offered(field: Field) -> bool:
    """Another fact table that only shares a lookup with this one is seldom what is meant, though it can be named."""
    beyond = dropwhile(lambda edge: edge.to_many, field.route)
    return not any(edge.to_many and edge.target.spec.measures for edge in beyond)


def _choice(name: str, resolved: Resolved, metrics: Sequence[Metric]) -> Choice:
    dimension = resolved.dimensions[0]
    return Choice(
        name,
        dimension.type,
        label(resolved),
        "" if resolved.is_metric_time else dimension.spec.description,
        "" if resolved.is_metric_time else dimension.table.name,
        GRAINS[FINENESS[resolved.finest] :] if dimension.type == "time" else (),
        max(one.sensitivity for one in resolved.dimensions),
        not forbidding(resolved, metrics, to_filter=False),
        not forbidding(resolved, metrics, to_filter=True),
    )


def label(resolved: Resolved) -> str:
    spec = resolved.dimensions[0].spec
    return "Time" if resolved.is_metric_time else spec.label or in_words(spec.name)


def in_words(name: str) -> str:
    return name.replace("_", " ").replace(".", " ").capitalize()
