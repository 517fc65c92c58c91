"""What Cortex generates, such as reports and dossiers, is kept as sources of a built-in connector."""

from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from typing import Any
from urllib.parse import quote
from uuid import UUID, uuid5

from django.db import transaction
from django.db.models import Count, Max
from django.utils import timezone

from apps.connectors.kinds import Document, Listed, Place, SourceKind
from apps.connectors.models import Connector
from apps.core import sql
from apps.core.actor import EVERYONE, Actor, Sensitivity
from apps.core.errors import NotFound
from apps.core.text import storable
from apps.ledger.recording import Entry
from apps.sources import masking, publishing
from apps.sources.models import Source, SourceVersion
from apps.sources.publishing import Reading

NAME, TYPE = "cortex.artifacts", "artifacts"

on_kept: list[Callable[[Connector], None]] = []
"""Told in the transaction that kept a new version, so that its vectors follow."""


@transaction.atomic
def keep(
    actor: Actor,
    external_id: str,
    title: str,
    text: str,
    document_type: str,
    *,
    drawn_from: Collection[UUID] = (),
    readers: Collection[str] | None = None,
    terms: dict[str, Any] | None = None,
    places: Sequence[Place] = (),
    call_id: UUID | None = None,
) -> SourceVersion:
    """Returns the current version, which is new unless the artifact is as it was.

    To read it, one must be among `readers`, which are audience keys, and able to read every version in `drawn_from`.
    With neither, nobody can. Other `terms`, such as an owner, count when the artifact is first kept.
    """
    connector, external_id, terms = connector_of(actor.workspace_id), storable(external_id), dict(terms or {})
    publishing.take_turn(connector.pk)
    levels = [terms.get("sensitivity"), _sensitivity_of(actor, drawn_from)]
    terms["sensitivity"] = max((level for level in levels if level is not None), default=None)
    if readers is not None or not drawn_from:
        terms |= {"inherits_readers": False, "readers": sorted(readers or ())}
    if earlier := connector.sources.filter(external_id=external_id).first():
        _renew_terms(earlier, terms)
    uri = f"cortex:artifacts/{quote(external_id)}"
    document = Document(title, text, uri, places, SourceKind.ARTIFACT, document_type, read_as=actor.principal.name)
    reading = Reading(Listed(external_id, ""), document, drawn_from=drawn_from, terms=terms)
    published = publishing.publish(connector, [reading], call_id=call_id, actor=actor)
    for notify in on_kept if published.added or published.updated else ():
        notify(connector)
    version = published.sources[0].current
    assert version is not None
    return version


@transaction.atomic
def connector_of(workspace_id: UUID) -> Connector:
    """Made on first use. Its readers are everyone, since each artifact narrows them."""
    existing = Connector.objects.filter(workspace_id=workspace_id, type=TYPE)
    if connector := existing.first():
        return connector
    sql.lock_until_commit(f"artifacts:{workspace_id}")
    if connector := existing.first():
        return connector
    now = timezone.now()
    connector = Connector.objects.create(
        pk=uuid5(workspace_id, NAME),
        workspace_id=workspace_id,
        name=NAME,
        type=TYPE,
        description="Reports and other documents that Cortex generates",
        readers=[EVERYONE],
        sensitivity=Sensitivity.INTERNAL,
        sync_every=timedelta(days=1),
        health=Connector.Health.HEALTHY,
        checked_at=now,
        synced_at=now,
    )
    Entry(Actor.system(workspace_id), "connector.created", {"name": NAME}, connector.pk, connector.pk).record()
    return connector


def masked_fields(actor: Actor, connector_id: UUID) -> frozenset[str]:
    """An artifact may quote any connector, so a field that is masked on one is masked in artifacts."""
    if connector_id != uuid5(actor.workspace_id, NAME):
        return frozenset()
    others = Connector.objects.filter(workspace=actor.workspace_id).exclude(pk=connector_id)
    return frozenset[str]().union(*(masking.fields_for(actor, pk) for pk in others.values_list("pk", flat=True)))


def _sensitivity_of(actor: Actor, version_ids: Collection[UUID]) -> int | None:
    """A version that is not there would limit no reader, so it is refused."""
    versions = SourceVersion.objects.filter(workspace_id=actor.workspace_id, pk__in=version_ids)
    found = versions.aggregate(count=Count("pk"), highest=Max(Source.term("sensitivity", "source__")))
    if found["count"] != len(set(version_ids)):
        raise NotFound("A version that the artifact was drawn from does not exist in this workspace.")
    return found["highest"]


def _renew_terms(source: Source, terms: dict[str, Any]) -> None:
    """Sensitivity only rises, since older versions stay. Readers that staff have edited only narrow."""
    renewed: dict[str, Any] = {}
    if terms["sensitivity"] is not None and terms["sensitivity"] > source.effective_sensitivity:
        renewed["sensitivity"] = terms["sensitivity"]
    if "readers" in terms:
        is_edited = not {"inherits_readers", "readers"}.isdisjoint(source.edited)
        by_hand = is_edited and not source.inherits_readers and EVERYONE not in source.readers
        readers = [key for key in terms["readers"] if not by_hand or key in source.readers]
        renewed |= {"inherits_readers": False, "readers": readers}
    if renewed:
        Source.objects.filter(pk=source.pk).update(**renewed)
