from typing import Literal
from uuid import UUID

from django.conf import settings
from pydantic import BaseModel, Field

from apps.connectors.models import Connector
from apps.core.actor import MANAGERS, Actor, Capability, Sensitivity
from apps.core.errors import NotFound
from apps.core.registry import Evidence, Input, Output, tool
from apps.metrics.governance import serving, starter, versions
from apps.metrics.governance.serving import Approved
from apps.metrics.models import ModelVersion
from apps.metrics.planning import Choice
from apps.metrics.semantic.members import Metric


class CatalogQuery(Input):
    query: str = Field("", max_length=300, description="Words that a metric's name or definition must all have.")
    model: str | None = Field(None, max_length=100)
    limit: int = Field(25, ge=1, le=200)
    offset: int = Field(0, ge=0)


class CatalogDimension(BaseModel):
    name: str
    type: str | None
    grains: list[str] = Field(description="Each may be added to the name, as in `metric_time__month`.")
    can_group: bool
    can_filter: bool
    broken: bool


class CatalogMetric(BaseModel):
    name: str
    label: str
    description: str
    definition: str
    type: str
    unit: str
    currency: str
    sensitivity: str
    owners: list[str]
    model: str
    connector: str
    version: int
    broken: bool = Field(description="The warehouse's schema no longer suits it, for the reason in `problem`.")
    problem: str
    dimensions: list[CatalogDimension]


class Catalog(Output):
    metrics: list[CatalogMetric]
    total: int
    next_offset: int | None
    models: list[str]


@tool(Capability.READ, listed_for_agents=True)
def metric_catalog(actor: Actor, arguments: CatalogQuery) -> Catalog:
    """List the approved metrics that you may query, with their definitions and the dimensions that they allow."""
    models, words = serving.approved_for(actor), arguments.query.lower().replace("_", " ").split()
    chosen = models if arguments.model is None else [serving.named(models, arguments.model)]
    found = [(model, metric) for model in chosen for metric in model.metrics if _has_all(_text(metric), words)]
    found.sort(key=lambda pair: (not _has_all(pair[1].spec.name, words), pair[1].spec.name.lower()))
    end = arguments.offset + arguments.limit
    shown = found[arguments.offset : end]
    catalog = Catalog(
        metrics=[_entry(*pair) for pair in shown],
        total=len(found),
        next_offset=end if end < len(found) else None,
        models=[model.model.name for model in models],
    )
    level = max((max(model.connector.sensitivity, metric.sensitivity) for model, metric in shown), default=None)
    return catalog.drawn_from(Evidence({"metrics": len(shown)}, sensitivity=level))


def _text(metric: Metric) -> str:
    return " ".join([metric.spec.name, metric.spec.label, metric.spec.description, metric.definition])


def _has_all(text: str, words: list[str]) -> bool:
    return all(word in text.lower() for word in words)


def _entry(approved: Approved, metric: Metric) -> CatalogMetric:
    spec, model = metric.spec, approved.model
    problem = approved.broken_metrics.get(spec.name, "")
    return CatalogMetric(
        **spec.model_dump(include={"name", "label", "description", "type"}),
        definition=metric.definition,
        unit=metric.unit,
        currency=metric.currency,
        sensitivity=Sensitivity(max(metric.sensitivity, model.connector.sensitivity)).label,
        owners=spec.owners or ([model.owner.name] if model.owner else approved.prepared.model.owners),
        model=model.name,
        connector=model.connector.name,
        version=approved.number,
        broken=bool(problem),
        problem=problem,
        dimensions=[_dimension(approved, metric, choice) for choice in approved.dimensions([spec.name])],
    )


def _dimension(approved: Approved, metric: Metric, choice: Choice) -> CatalogDimension:
    return CatalogDimension(
        name=choice.name,
        type=choice.type,
        grains=list(choice.grains),
        can_group=choice.can_group,
        can_filter=choice.can_filter,
        broken=bool(approved.why_field_is_broken(metric, choice.name)),
    )


class StarterRequest(Input):
    connector: str


class ModelVersionState(Output):
    version_id: UUID
    model: str
    number: int
    state: str
    url: str


@tool(Capability.ADMIN, roles=MANAGERS)
def metric_model_start(actor: Actor, arguments: StarterRequest) -> ModelVersionState:
    """Draft a first semantic model for a warehouse, from the keys and columns that its last sync found."""
    connector = Connector.objects.visible_to(actor).filter(name=arguments.connector).first()
    if connector is None:
        raise NotFound(f"There is no connector named {arguments.connector!r}.")
    return _state(starter.draft(actor, connector))


class DraftDecision(Input):
    version_id: UUID = Field(description="Of the draft that you have read. A later edit makes another version.")
    decision: Literal["approve", "discard"]


@tool(Capability.ADMIN, people_only=True)
def metric_model_decide(actor: Actor, arguments: DraftDecision) -> ModelVersionState:
    """Approve a semantic model's draft, so that it answers queries from now on, or discard it."""
    draft = ModelVersion.objects.visible_to(actor).filter(pk=arguments.version_id).first()
    if draft is None:
        raise NotFound("There is no such version, or you may not see it.")
    decide = versions.approve if arguments.decision == "approve" else versions.discard
    return _state(decide(actor, draft.semantic_model, draft.number))


def _state(version: ModelVersion) -> ModelVersionState:
    return ModelVersionState(
        version_id=version.pk,
        model=version.semantic_model.name,
        number=version.number,
        state=version.state,
        url=f"{settings.CORTEX_BASE_URL}{version.get_absolute_url()}",
    )
