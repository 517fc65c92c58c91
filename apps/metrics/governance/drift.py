"""Follows a warehouse's syncs: flags what a change of schema breaks, and clears the flag when it is mended."""

from collections.abc import Collection, Iterator, Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import Q

from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.concerns import Concern
from apps.identity.models import Principal
from apps.metrics.governance import breakage, listing
from apps.metrics.governance.breakage import Breakage
from apps.metrics.governance.schemas import Schema
from apps.metrics.models import ModelVersion, SemanticModel
from apps.metrics.semantic import Prepared
from apps.notices.sending import notify
from apps.sources import artifacts
from apps.sources.models import SourceVersion
from apps.sources.publishing import Progress

MOST_NAMED = 5


def replace(connector: Connector, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
    """A sync publishes in batches, and until the last a table that is still to come would look missing."""


@transaction.atomic
def catch_up(connector_id: UUID, progress: Progress) -> None:
    model = SemanticModel.objects.select_for_update(no_key=True).filter(connector=connector_id).first()
    if model is None:
        return
    schema = Schema(model)
    for version in model.versions.exclude(state=ModelVersion.State.SUPERSEDED).exclude(catalog_hash=schema.hash):
        _follow(Actor.system(model.workspace_id), version, schema, version.broken)


def take_effect(actor: Actor, version: ModelVersion) -> None:
    """For a version that has just been approved."""
    model = version.semantic_model
    if _follow(actor, version, Schema(model), version.broken):
        for embed in artifacts.on_kept:
            embed(model.connector)


def check(version: ModelVersion, schema: Schema) -> Prepared:
    """Sets what the version observes of the schema, without saving it."""
    prepared = version.prepared()
    types = breakage.followed(version.column_types, schema.types_for(prepared), schema.dialect)
    if types != version.column_types:
        version.column_types, prepared = types, version.prepared(types)
    version.broken, version.catalog_hash = breakage.find(prepared, types, schema), schema.hash
    return prepared


def concerns(workspace_id: UUID) -> Iterator[Concern]:
    approved = ModelVersion.objects.filter(workspace=workspace_id, state=ModelVersion.State.APPROVED)
    for version in approved.exclude(broken=[]).select_related("semantic_model").defer("definition", "column_types"):
        model = version.semantic_model
        yield Concern(model, f"The warehouse's schema does not suit {_named(version.broken)} of the model {model}.")


def _follow(actor: Actor, version: ModelVersion, schema: Schema, known: list[Breakage]) -> bool:
    """Returns whether a metric's source changed."""
    prepared = check(version, schema)
    version.save(update_fields=["column_types", "broken", "catalog_hash"])
    if version.state != ModelVersion.State.APPROVED:
        return False
    model = version.semantic_model
    if fresh := [one for one in version.broken if one not in known]:
        version.record(actor, "broken", broken=fresh)
        subject = f"A change of schema breaks {_named(fresh)} of the model {model}"
        told = _owners(model, prepared, fresh)
        notify(model.workspace_id, told, "semantic_model.broken", subject, model.get_absolute_url())
    still = {(one["kind"], one["name"]) for one in version.broken}
    if mended := [one["name"] for one in known if (one["kind"], one["name"]) not in still]:
        version.record(actor, "mended", mended=mended)
    return listing.publish(actor, version, prepared, schema)


def _owners(model: SemanticModel, prepared: Prepared, broken: list[Breakage]) -> list[UUID]:
    """The model's owner, or else its keepers, and the owners of the metrics."""
    names = {one["name"] for one in broken if one["kind"] == "metric"}
    owners = {owner for spec in prepared.model.metrics if spec.name in names for owner in spec.owners}
    named = Q(name__in=[owner.removeprefix("user:") for owner in owners])
    grouped = Q(groups__name__in=[owner.removeprefix("group:") for owner in owners if owner.startswith("group:")])
    people = Principal.objects.filter(named | grouped, workspace=model.workspace_id)
    keepers = [person.pk for person in model.keepers()]
    return [*([pk for pk in keepers if pk == model.owner_id] or keepers), *(person.pk for person in people)]


def _named(broken: list[Breakage]) -> str:
    more = f" and {len(broken) - MOST_NAMED} more" if len(broken) > MOST_NAMED else ""
    return ", ".join(one["name"] for one in broken[:MOST_NAMED]) + more
