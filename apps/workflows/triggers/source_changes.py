"""Notes changes of sources for the triggers that watch them, in the transaction that makes each change."""

from collections.abc import Collection, Sequence
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.connectors.models import Connector
from apps.core import jobs, sql
from apps.core.actor import Actor, Capability, Surface
from apps.core.errors import Denied
from apps.identity import actors
from apps.ledger.recording import Entry
from apps.sources import patterns
from apps.sources.models import Source, SourceVersion
from apps.sources.publishing import Progress
from apps.workflows.triggers import firing
from apps.workflows.triggers.models import Firing, Trigger

Event = Trigger.Event
Status = Firing.Status

_WATCHING = "SELECT id FROM workflows_trigger WHERE connector_id = %s AND enabled"


def replace(connector: Connector, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
    if triggers := _watching(connector.pk):
        before, now = set(source_ids), {version.source_id for version in versions}
        _note(triggers, {Event.ADDED: now - before, Event.UPDATED: now & before, Event.REMOVED: before - now})


def catch_up(connector_id: UUID, progress: Progress) -> None:
    return None


def follow_staleness(connector_id: UUID, source_ids: Collection[UUID]) -> None:
    _note(_watching(connector_id), {Event.STALE: source_ids})


@transaction.atomic
def retry_failed(actor: Actor, trigger: Trigger) -> int:
    """Only of sources: a schedule comes round again, and a webhook's sender can send again."""
    if actor.is_agent or Capability.ADMIN not in actor.scopes or not trigger.may_be_directed_by(actor):
        raise Denied("Only someone who may change the trigger may try its failures again.")
    failed = trigger.firings.filter(status=Status.FAILED, source_id__isnull=False)
    if count := failed.update(status=Status.WAITING, reason="", admitted_at=None, due_at=timezone.now()):
        Entry(actor, "trigger.retried", {"name": trigger.name, "count": count}, trigger.pk).record()
        jobs.rouse(firing.TASK)
    return count


def _watching(connector_id: UUID) -> list[Trigger]:
    ids = [pk for (pk,) in sql.query(_WATCHING, [connector_id])]
    return list(Trigger.objects.filter(pk__in=ids).select_related("run_as")) if ids else []


def _note(triggers: list[Trigger], changed: dict[Event, Collection[UUID]]) -> None:
    for trigger in triggers:
        # A suspended principal's changes are noted too, and then fail where its owner sees them.
        readable = Source.objects.filter(Source.readable(actors.as_if_active(trigger.run_as, Surface.WORKER)))
        matches = patterns.compiled(trigger.pattern or "**").search
        for event in (event for event in changed if changed[event] and event in trigger.fires_on):
            rows = readable.filter(pk__in=changed[event]).values_list("pk", "current", "external_id")
            if versions := {pk: version_id for pk, version_id, path in rows if matches(patterns.fold(path))}:
                _queue(trigger, event, versions)


def _queue(trigger: Trigger, event: Event, versions: dict[UUID, UUID]) -> None:
    """A source waits once for each kind of change, so the queue cannot outgrow the connector."""
    overtaken = trigger.firings.filter(status=Status.WAITING, admitted_at=None, event=event, source_id__in=versions)
    overtaken.update(status=Status.SKIPPED, reason="A later change of the same source takes its place.")
    occurrence = f"{event}:{timezone.now().isoformat()}"  # a version can go stale more than once
    sql.copy_rows(
        [
            Firing.of(trigger, f"{occurrence}:{version_id}", event=event, source_id=pk, version_id=version_id)
            for pk, version_id in versions.items()
        ]
    )
    jobs.rouse(firing.TASK)
