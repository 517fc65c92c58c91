"""A model as its page shows it: its state, and the members of one version."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

from apps.core.actor import Actor, Sensitivity
from apps.metrics.governance import differences, versions, wording
from apps.metrics.models import ModelVersion, SemanticModel
from apps.metrics.pages import diagram
from apps.metrics.pages.places import address
from apps.metrics.semantic import Prepared
from apps.metrics.semantic.format import MetricType
from apps.metrics.semantic.members import Table

State = ModelVersion.State
VERSIONS_LISTED = 20
FEW_TABLES = 3


@dataclass(frozen=True)
class Row:
    name: str
    words: str
    edit: str = ""
    """The query of its form."""
    sensitivity: str = ""
    problem: str = ""
    note: str = ""


def of(actor: Actor, model: SemanticModel, chosen: ModelVersion | None = None) -> dict[str, Any]:
    """The chosen version, or else the draft, or else the approved one."""
    live = {version.state: version for version in model.versions.exclude(state=State.SUPERSEDED)}
    approved, draft = live.get(State.APPROVED), live.get(State.DRAFT)
    shown, may_edit = chosen or draft or approved, versions.may_edit(actor, model)
    context: dict[str, Any] = {
        "model": model,
        "approved": approved,
        "draft": draft,
        "shown": shown,
        "may_edit": may_edit and shown == (draft or approved),
        "history": model.versions.defer("definition", "column_types").order_by("-number")[:VERSIONS_LISTED],
        "add_table": address("table"),
    }
    if shown is None:
        return context
    prepared, earlier = shown.prepared(), approved if shown == draft else _approved_before(shown)
    if chosen or draft:
        found = differences.between(earlier.prepared() if earlier else None, prepared)
        context["compared_with"], context["is_compared"] = earlier, True
        context["loosenings"] = [one.text for one in found if one.loosens]
        context["differences"] = [one.text for one in found if not one.loosens]
    if shown == draft:
        context["approvers"] = approvers = shown.approvers()
        context["may_approve"] = may_edit and actor.principal.id in {person.pk for person in approvers}
    return context | _members(prepared, {(one["kind"], one["name"]): one["reason"] for one in shown.broken})


def _approved_before(version: ModelVersion) -> ModelVersion | None:
    earlier = version.semantic_model.versions.filter(approved_at__lt=version.approved_at or version.created_at)
    return earlier.order_by("-approved_at").first()


def _members(model: Prepared, broken: dict[tuple[str, str], str]) -> dict[str, Any]:
    metrics = []
    for at, spec in enumerate(model.model.metrics):
        metric = model.metrics.get(spec.name.lower())
        facts = [
            spec.type,
            metric and (metric.currency or metric.unit),
            spec.owners and f"owned by {', '.join(spec.owners)}",
        ]
        if spec.allowed_dimensions is not None:
            facts.append(f"only by {', '.join([*spec.allowed_dimensions, 'time'])}")
        metrics.append(
            Row(
                spec.name,
                f"{spec.description} {metric.definition if metric else ''}",
                address("metric", at=at),
                _level(metric.sensitivity if metric else 0),
                broken.get(("metric", spec.name), ""),
                " · ".join(str(fact) for fact in facts if fact),
            )
        )
    tables = [
        {
            "name": table.name,
            "description": table.spec.description,
            "reads": ", ".join(table.physical),
            "key": ", ".join(part.text for part in table.key),
            "sensitivity": _level(table.sensitivity),
            "is_constrained": bool(table.rules),
            "is_broken": any(kind != "metric" and name.startswith(f"{table.name}.") for kind, name in broken),
            "edit": address("table", at=at),
            "parts": [(kind, address(kind, table.name), list(rows)) for kind, rows in _parts(table, broken).items()],
        }
        for at, table in enumerate(model.tables.values())
    ]
    return {
        "metrics": metrics,
        "add_metric": [(kind, address("metric", type=kind)) for kind in get_args(MetricType)],
        "tables": tables,
        "unfolded": len(tables) <= FEW_TABLES,
        "diagram": diagram.of(model),
    }


def _parts(table: Table, broken: dict[tuple[str, str], str]) -> dict[str, Iterator[Row]]:
    spec = table.spec
    return {
        "dimension": _dimensions(table, broken),
        "measure": (
            Row(
                one.name,
                " ".join([f"{one.agg.replace('_', ' ')} of", one.expr or ("rows" if one.agg == "count" else one.name)])
                + (f", where {' and '.join(one.filter)}" if one.filter else ""),
                address("measure", table.name, at),
                _level(Sensitivity[one.sensitivity.upper()]),
                note=one.currency or one.unit,
            )
            for at, one in enumerate(spec.measures)
        ),
        "join": _joins(table, broken),
        "sensitive column": (
            Row(name, "", address("sensitive column", table.name, at), level)
            for at, (name, level) in enumerate(spec.column_sensitivity.items())
        ),
        "row constraint": (
            Row("", wording.constraint(rule), address("row constraint", table.name, at))
            for at, rule in enumerate(spec.row_constraints)
        ),
    }


def _dimensions(table: Table, broken: dict[tuple[str, str], str]) -> Iterator[Row]:
    places = {one.name: address("dimension", table.name, at) for at, one in enumerate(table.spec.dimensions)}
    for dimension in table.dimensions.values():
        name = dimension.spec.name
        yield Row(
            name,
            " ".join([dimension.spec.description, dimension.spec.expr or ""]).strip(),
            places.get(name, ""),
            _level(dimension.sensitivity),
            broken.get(("dimension", f"{table.name}.{name}"), ""),
            f"{dimension.entity} entity" if dimension.entity else dimension.type or "",
        )


def _joins(table: Table, broken: dict[tuple[str, str], str]) -> Iterator[Row]:
    for at, join in enumerate(table.spec.joins):
        on = join.condition or " and ".join(f"{own} = {join.to}.{other}" for own, other in join.keys.items())
        name = join.name or join.to
        problem = broken.get(("join", f"{table.name}.{name.lower()}"), "")
        yield Row(name, on, address("join", table.name, at), "", problem, join.cardinality.replace("_", " "))
    for edge in (edge for edge in table.edges if edge.entity and not edge.to_many):
        yield Row(
            edge.target.name,
            f"by the entity {edge.entity}",
            problem=broken.get(("join", f"{table.name}.{edge.name}"), ""),
        )


def _level(sensitivity: int) -> str:
    return Sensitivity(sensitivity).label if sensitivity else ""
