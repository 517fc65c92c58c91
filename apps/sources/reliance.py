"""What relies on source versions. An app whose records do so adds a `Kind` to `KINDS` in its hooks."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet

from apps.core.actor import Actor
from apps.sources.models import Source, SourceVersion


@dataclass(frozen=True)
class Dependent:
    """That something relied on a version, and whose it is. It holds no arguments and no content."""

    id: UUID
    at: datetime
    what: str
    by: UUID | None = None
    acted_for: UUID | None = None
    status: str = ""
    how: str = ""
    path: str = ""
    """Its page, if the asker may open it."""


@dataclass(frozen=True)
class Subject:
    """The versions whose impact is asked for."""

    workspace_id: UUID
    own: list[UUID]
    versions: list[UUID]
    """With all that was drawn from them."""


@dataclass(frozen=True)
class Kind:
    name: str
    title: str
    find: Callable[[Subject], QuerySet[Any]]
    """The records that relied on any of the versions. Their keys are UUIDs."""
    time_field: str
    describe: Callable[[Actor, Sequence[Any], Subject], list[Dependent]]
    """A page of those records, in order, as the actor may know of them."""


KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    KINDS[kind.name] = kind


def subject(workspace_id: UUID, version_ids: Collection[UUID]) -> Subject:
    found, newest = set(version_ids), set(version_ids)
    generated = SourceVersion.objects.filter(workspace=workspace_id).exclude(drawn_from=[]).order_by()
    while newest:
        newest = set(generated.filter(drawn_from__overlap=list(newest)).values_list("pk", flat=True)) - found
        found |= newest
    return Subject(workspace_id, list(version_ids), list(found))


def versions_under(workspace_id: UUID, source_ids: Collection[UUID]) -> list[UUID]:
    """Every version that a quarantine of these sources puts out of use: theirs, and those of what derives from them."""
    if not source_ids:
        return []
    derived = ~Q(derived_from=[]) & Q(derived_from__overlap=list(source_ids))
    sources = Source.objects.filter(Q(pk__in=source_ids) | derived, workspace=workspace_id)
    return list(SourceVersion.objects.filter(source__in=sources).order_by().values_list("pk", flat=True))


def quarantined_versions(workspace_id: UUID, since: datetime | None = None) -> list[UUID]:
    quarantined = Source.objects.filter(workspace=workspace_id, quarantined_at__isnull=False).order_by()
    if since:
        quarantined = quarantined.filter(quarantined_at__gte=since)
    return versions_under(workspace_id, list(quarantined.values_list("pk", flat=True)))
