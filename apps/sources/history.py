"""What has happened to a source: its health, and who has read it."""

import json
from datetime import datetime
from uuid import UUID

import pydantic
from django.db.models import Q
from pydantic import Field

from apps.core import sql
from apps.core.actor import OPERATOR, SYSTEM, Actor
from apps.identity.models import Principal
from apps.ledger.models import Event
from apps.sources.models import Ailment, Source

READ = "call.succeeded"
IN_A_BATCH = {
    "sources.published": "A new version was taken in",
    "sources.removed": "It was removed",
    "sources.stale": "It went stale",
    "sources.expired": "It expired",
    "sources.fresh": "It is no longer stale",
    "sources.purged": "Old text was erased",
}
OF_HEALTH = {"source.failed": "It could not be read", "source.recovered": "It can be read again"}

_LAST_READ = """
    SELECT version.source_id, max(event.at)
    FROM sources_sourceversion version, LATERAL (
        SELECT at, type FROM ledger_event
        WHERE call_id IS NOT NULL AND source_versions @> ARRAY[version.id] OFFSET 0
    ) event
    WHERE version.source_id = ANY(%s) AND event.type = %s
    GROUP BY 1
"""


class SourceEvent(pydantic.BaseModel):
    at: datetime
    type: str
    what: str
    by: str | None = Field(description="For staff and the owner, and for your own calls.")
    acted_for: str | None
    call_id: UUID | None


def last_read(source_ids: list[UUID]) -> dict[UUID, datetime]:
    return dict(sql.query(_LAST_READ, [source_ids, READ])) if source_ids else {}


def events(actor: Actor, source: Source, which: str, before: datetime | None, limit: int) -> list[SourceEvent]:
    """Newest first. `which` is `health`, `access` or `all`. A mere reader is shown no access but their own."""
    keeps, me = source.is_kept_by(actor), actor.principal.id
    health = Q(subject_id=source.pk) & (Q() if keeps else Q(type__in=OF_HEALTH))
    versions = list(source.versions.values_list("pk", flat=True))
    access = Q(call_id__isnull=False, type=READ, source_versions__overlap=versions)
    access &= Q() if keeps else Q(principal_id=me) | Q(acted_for_id=me)
    wanted = {"health": health, "access": access, "all": health | access}[which]
    found = list(
        Event.objects.filter(wanted, Q(at__lt=before) if before else Q(), workspace=actor.workspace_id)[:limit]
    )
    mentioned = {
        pk for event in found if keeps or event.type == READ for pk in (event.principal_id, event.acted_for_id)
    }
    names: dict[UUID | None, str] = dict(
        Principal.objects.filter(pk__in=[*filter(None, mentioned)]).values_list("pk", "name")
    )
    names |= {party.id: party.name for party in (SYSTEM, OPERATOR)}
    told = [
        SourceEvent(
            at=event.at,
            type=event.type,
            what=_what(event),
            by=names.get(event.principal_id),
            acted_for=names.get(event.acted_for_id),
            call_id=event.call_id if keeps or event.type == READ else None,
        )
        for event in found
    ]
    told += [
        SourceEvent(at=at, type=type_, what=f"{IN_A_BATCH[type_]}.", by=None, acted_for=None, call_id=None)
        for at, type_ in (_in_batches(source) if which != "access" else ())
        if before is None or at < before
    ]
    return sorted(told, key=lambda event: event.at, reverse=True)[:limit]


def _in_batches(source: Source) -> set[tuple[datetime, str]]:
    """The ledger has these by the thousand sources, with no index, so they are told from the source's own rows."""
    versions = list(source.versions.values_list("observed_at", "valid_until", "purged_at"))
    began = {observed for observed, _, _ in versions}
    turns = Ailment.objects.filter(pk=source.pk).values_list("turns", flat=True).first() or []
    return {
        *((observed, "sources.published") for observed in began),
        *((ended, "sources.removed") for _, ended, _ in versions if ended and ended not in began),
        *((purged, "sources.purged") for _, _, purged in versions if purged),
        *((datetime.fromisoformat(at), f"sources.{staleness}") for at, staleness in turns),
    }


def _what(event: Event) -> str:
    if event.type == READ:
        return f"It was read through {event.tool}."
    said = OF_HEALTH.get(event.type) or f"It was {event.type.rpartition('.')[2].replace('_', ' ')}"
    problem = json.loads(event.payload or "{}").get("problem", "") if event.type in OF_HEALTH else ""
    return f"{said}. {problem}".strip()
