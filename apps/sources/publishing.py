"""Turns what a sync has read into sources and versions, and tells the apps that build on them."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Protocol
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.connectors.kinds import Document, Listed
from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.text import storable
from apps.ledger.recording import Entry
from apps.ledger.redaction import redact
from apps.sources import restrictions
from apps.sources.models import Source, SourceVersion

LONGEST_TITLE = 300

Progress = Callable[[int, int], None]
"""Told how many items are done, and of how many."""


class Subscriber(Protocol):
    def replace(self, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
        """In the sync's transaction: forget these sources, then take in the versions that some now have."""

    def catch_up(self, connector_id: UUID, progress: Progress) -> str | None:
        """The slow work, after the sync's documents have committed. Returns why some is left undone."""


subscribers: list[Subscriber] = []


@dataclass(frozen=True)
class Reading:
    """A listed item with its document, or the reason why it could not be read."""

    item: Listed
    document: Document | None = None
    problem: str = ""


@dataclass
class Counts:
    added: int = 0
    updated: int = 0


@transaction.atomic
def publish(connector: Connector, readings: Sequence[Reading], sync_id: UUID, vanished: Collection[str]) -> Counts:
    """An item that could not be read keeps its versions, but is not searched until a later sync can read it."""
    blanks = [Source.of(connector, reading.item.external_id) for reading in readings]
    known = Source.objects.select_related("current").defer("current__text").in_bulk([blank.pk for blank in blanks])
    counts, sources, versions, changed = Counts(), [], [], []
    for blank, reading in zip(blanks, readings, strict=True):
        source = known.get(blank.pk, blank)
        sources.append(source)
        source.problem = storable(reading.problem)
        source.marker = reading.item.marker if reading.document else ""
        if reading.document is None:
            continue
        version = _next_version(source, reading.document, sync_id)
        present = None if source.removed_at else source.current
        if present and (present.title, present.content_hash) == (version.title, version.content_hash):
            continue
        counts.updated += bool(present)
        counts.added += not present
        source.current, source.removed_at = version, None
        versions.append(version)
        changed.append(source)
    SourceVersion.objects.bulk_create(versions)
    # Only what a sync observes is written over, so what staff set survives.
    Source.objects.bulk_create(
        sources, update_conflicts=True, unique_fields=["id"], update_fields=sorted(Source.observed_fields)
    )
    if versions:
        restrictions.follow_content(connector, changed, vanished)
        _announce(connector, "sources.published", [source.pk for source in changed], versions)
    return counts


@transaction.atomic
def withdraw(connector: Connector, external_ids: Collection[str]) -> int:
    gone = connector.sources.filter(external_id__in=external_ids, removed_at=None)
    ids = list(gone.values_list("pk", flat=True))
    if ids:
        Source.objects.filter(pk__in=ids).update(removed_at=timezone.now(), marker="", problem="")
        _announce(connector, "sources.removed", ids, [])
    return len(ids)


def _next_version(source: Source, document: Document, sync_id: UUID) -> SourceVersion:
    # Masked as a whole and once, so that no passage, part or search can give a credential away.
    title, text = (redact(storable(part)) for part in (document.title[:LONGEST_TITLE], document.text))
    return SourceVersion(
        workspace_id=source.workspace_id,
        source_id=source.pk,
        number=source.current.number + 1 if source.current else 1,
        title=title,
        uri=document.uri,
        text=text,
        content_hash=hashlib.sha256(text.encode()).hexdigest(),
        observed_at=timezone.now(),
        sync_id=sync_id,
    )


def _announce(connector: Connector, event: str, source_ids: list[UUID], versions: list[SourceVersion]) -> None:
    for subscriber in subscribers:
        subscriber.replace(source_ids, versions)
    Entry(
        Actor.system(connector.workspace_id),
        event,
        {"name": connector.name, "count": len(source_ids), "sources": source_ids},
        subject_id=connector.pk,
        connector_id=connector.pk,
        source_versions=[version.pk for version in versions],
    ).record()
