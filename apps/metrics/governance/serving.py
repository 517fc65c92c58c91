"""The approved models as one actor may use them, ready for the planner."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import product
from typing import Any
from uuid import UUID

from django.contrib.postgres.aggregates import ArrayAgg
from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import Exists, OuterRef, Q

from apps.connectors.models import Connector, TableLayout
from apps.core.actor import Actor, Sensitivity
from apps.core.errors import Conflict, Invalid, NotFound
from apps.identity import attributes
from apps.identity.models import Principal
from apps.metrics.governance.reliance import Reliance
from apps.metrics.governance.schemas import spellings
from apps.metrics.models import ModelVersion, SemanticModel
from apps.metrics.planning import Caller, Choice, Query, dimensions_for, metrics_for, resolving
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.members import Metric, Table
from apps.metrics.semantic.names import suggestion
from apps.sources.models import Source

MODELS_KEPT = 64


@dataclass(frozen=True)
class Approved:
    """A model's approved version, for one actor at one moment."""

    model: SemanticModel
    """With its `connector` and `owner`."""
    version_id: UUID
    number: int
    prepared: Prepared
    caller: Caller
    """Its `metrics` leave out those made from a table that the actor may not read."""
    closed_tables: frozenset[str]
    """Those that the actor may not read, as `schema.table` in lower case."""
    broken_metrics: dict[str, str]
    broken_dimensions: dict[str, str]
    broken_joins: dict[str, str]
    """Why each is broken, by `metric`, `table.dimension` or `table.join` as the model spells it."""

    @property
    def connector(self) -> Connector:
        return self.model.connector

    @cached_property
    def metrics(self) -> list[Metric]:
        return metrics_for(self.prepared, self.caller)

    def holds(self, name: str) -> bool:
        return any(metric in self.metrics for metric in self.prepared.metrics_called(name))

    def may_read(self, physical: Iterable[str]) -> bool:
        """For a plan's `tables`: a join can lead to one that the metrics themselves do not need."""
        return not self.closed_tables or all(
            self.closed_tables.isdisjoint(spellings(name, self._home_schema)) for name in physical
        )

    @cached_property
    def _home_schema(self) -> str:
        return self.model.settings.home_schema

    def dimensions(self, metrics: Sequence[str]) -> list[Choice]:
        """What the actor may group or filter all of these metrics by."""
        choices = dimensions_for(self.prepared, metrics, self.caller)
        return [one for one in choices if not one.table or self.may_read(self.prepared.table(one.table).physical)]

    def check_names(self, query: Query) -> None:
        """Before planning, whose refusals know nothing of closed tables or of what is broken."""
        metrics = [resolving.metric(self.prepared, name, self.caller) for name in query.metrics]
        filtered = [asked.field for asked in query.where]
        fields = [*query.group_by, *(name for name in filtered if not self.holds(name))]
        if self.closed_tables:
            ordered = (asked.strip().partition(" ")[0].lstrip("+-") for asked in query.order_by)
            measured = [one for name in filtered for one in self.prepared.metrics_called(name) if one in self.metrics]
            starts = {leaf.anchor.table for metric in [*metrics, *measured] for leaf in metric.leaves}
            for name in [*fields, *(name for name in ordered if not self.holds(name))]:
                if not self._is_open(name, starts):
                    known = (choice.name for choice in self.dimensions(query.metrics))
                    names = ", ".join(metric.spec.name for metric in metrics)
                    raise Invalid(f"There is no dimension {name!r} for {names}.{suggestion(name, known)}")
        for name, reason in self.why_broken([*query.metrics, *filter(self.holds, filtered)]).items():
            raise Conflict(f"The metric {name} is broken until its model is mended. {reason}")
        for metric, name in product(metrics, fields):
            if reason := self.why_field_is_broken(metric, name):
                raise Conflict(f"The dimension {name} is broken until its model is mended. {reason}")

    def _is_open(self, name: str, starts: Iterable[Table]) -> bool:
        """Whether it means something, and nothing that it could mean lies in or beyond a closed table."""
        find, clearance, fields = self.prepared.names.find, self.caller.clearance, []
        for start in starts:
            try:
                fields.append(find(start, name, clearance))
            except Invalid as ambiguity:
                fields += [find(start, choice, clearance) for choice in ambiguity.extra["choices"]]
        routes = [field.route for field in fields if field]
        return bool(routes) and all(self.may_read(edge.target.physical) for route in routes for edge in route)

    def why_broken(self, metrics: Iterable[str]) -> dict[str, str]:
        """Of the metrics that a query names, under any of their names, those that drift has broken."""
        named = (metric.spec.name for name in metrics for metric in self.prepared.metrics_called(name))
        return {name: self.broken_metrics[name] for name in named if name in self.broken_metrics}

    def why_field_is_broken(self, metric: Metric, name: str) -> str:
        """For a group or filter of the metric. Empty if it is sound or unknown."""
        for measure in (leaf.anchor for leaf in metric.leaves) if self.broken_dimensions or self.broken_joins else ():
            field = self.prepared.names.find(measure.table, name, self.caller.clearance)
            field = field if field is None or field.dimension else measure.time
            if field and field.dimension:
                joins = (f"{edge.source.name}.{edge.name}" for edge in field.route)
                reasons = [self.broken_dimensions.get(f"{field.dimension.table.name}.{field.dimension.spec.name}")]
                if reason := next(filter(None, [*reasons, *map(self.broken_joins.get, joins)]), ""):
                    return reason
        return ""


def approved_for(actor: Actor) -> list[Approved]:
    """Of the connectors that the actor may read. No answer is cached, so every change counts at once."""
    found = list(ModelVersion.objects.raw(*_versions_open_to(actor.as_reader())))
    if not found:
        return []
    versions, caller = {version.semantic_model_id: version for version in found}, caller_of(actor)
    models = SemanticModel.objects.filter(pk__in=versions).select_related("connector", "owner")
    return [_approved(model, versions[model.pk], caller) for model in models]


@lru_cache(maxsize=1_024)
def _versions_open_to(actor: Actor) -> tuple[str, Any]:
    """The statement, not its answer. Building it takes far longer than running it."""
    # From the layouts, since a connector's sources also hold the result of every query.
    source = Source.objects.filter(connector=OuterRef("connector"), external_id=OuterRef("external_id"))
    tables = TableLayout.objects.filter(connector=OuterRef("semantic_model__connector"))
    closed = tables.filter(~Exists(source.filter(Source.readable(actor)))).values("external_id")
    versions = ModelVersion.objects.filter(
        Connector.readable(actor, "semantic_model__connector__"),
        workspace=actor.workspace_id,
        state=ModelVersion.State.APPROVED,
        semantic_model__connector__enabled=True,
    )
    wanted = versions.only("semantic_model", "number", "broken", "catalog_hash").annotate(closed=ArraySubquery(closed))
    return wanted.order_by().query.sql_with_params()


def holding(actor: Actor, metrics: Sequence[str], model: str | None = None) -> Approved:
    """The one model that has the metrics. If only some are in one model, that one: the planner names the others."""
    models = approved_for(actor)
    if model is not None:
        models = [named(models, model)]
    counts = [sum(map(one.holds, metrics)) for one in models]
    best = [one for one, count in zip(models, counts, strict=True) if count and count == max(counts)]
    if not best:
        known = (metric.spec.name for one in models for metric in one.metrics)
        name = metrics[0] if metrics else ""
        raise Invalid(f"There is no metric {name!r}.{suggestion(name, known)}")
    elsewhere = [name for name in metrics if not best[0].holds(name) and any(one.holds(name) for one in models)]
    if elsewhere:
        raise Invalid(f"{elsewhere[0]} is in another model than {best[0].model}. Ask for it in a query of its own.")
    if len(best) > 1:
        choices = [one.model.name for one in best]
        raise Invalid(f"Several models have these metrics. Set `model` to {' or '.join(choices)}.", choices=choices)
    return best[0]


def named(models: Sequence[Approved], name: str) -> Approved:
    """By the model's name or its connector's."""
    found = [one for one in models if one.model.name == name] or [one for one in models if one.connector.name == name]
    if not found:
        raise NotFound(f"There is no model {name!r}.{suggestion(name, (one.model.name for one in models))}")
    return found[0]


def caller_of(actor: Actor) -> Caller:
    """The groups and attributes that all its parties share. An agent's own are those of whoever it acts for."""
    parties = Principal.objects.filter(pk__in=[party.id for party in actor.parties], acts_for=None)
    names = ArrayAgg("groups__name", filter=Q(groups__isnull=False), default=[])
    rows = list(parties.annotate(names=names).values_list("names", "attributes")) or [([], {})]
    groups = reduce(frozenset.intersection, (frozenset(names) for names, _ in rows))
    shared: dict[str, list[str]] = {}
    for name, value in sorted(set.intersection(*(set(attributes.pairs(own)) for _, own in rows))):
        shared.setdefault(name, []).append(value)
    return Caller(groups, shared, Sensitivity(actor.clearance))


def _approved(model: SemanticModel, version: ModelVersion, caller: Caller) -> Approved:
    closed = list(vars(version)["closed"])
    if model.connector.synced_at is None:  # until then, nobody is known to be a reader of a table that is restricted
        closed += model.connector.sources.filter(current=None).values_list("external_id", flat=True)
    broken = {
        kind: {one["name"]: one["reason"] for one in version.broken if one["kind"] == kind}
        for kind in ("metric", "dimension", "join")
    }
    prepared, reliance = _prepared(version.pk, version.catalog_hash)
    hidden = frozenset(name.replace('"', "").lower() for name in closed)
    found = Approved(model, version.pk, version.number, prepared, caller, hidden, *broken.values())
    if not hidden:
        return found
    usable = {
        metric.spec.name
        for metric in prepared.metrics.values()
        if all(found.may_read(table.physical) for table in reliance.of_metric(metric).tables)
    }
    return replace(found, caller=replace(caller, metrics=usable))


@lru_cache(maxsize=MODELS_KEPT)
def _prepared(version_id: UUID, catalog_hash: str) -> tuple[Prepared, Reliance]:
    prepared = ModelVersion.objects.select_related("semantic_model__connector").get(pk=version_id).prepared()
    return prepared, Reliance(prepared)
