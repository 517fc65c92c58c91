"""When a connector is synced: on request, when its address is set, and at its cadence."""

from datetime import timedelta

from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Coalesce, Now

from apps.adapters.models import Sync
from apps.connectors.models import RETRY_AFTER, Connector, HealthCheck
from apps.core import jobs
from apps.core.actor import Actor, Surface
from apps.core.errors import Conflict

KEPT_FOR = timedelta(days=30)


def enqueue(connector: Connector) -> Sync:
    """Requests that arrive before a sync has begun share it."""
    if not connector.enabled:
        raise Conflict(f"{connector} is switched off.")
    sync, _ = Sync.objects.get_or_create(
        workspace_id=connector.workspace_id, connector=connector, status=Sync.Status.QUEUED
    )
    return sync


def request(connector: Connector) -> Sync:
    sync = enqueue(connector)
    wake(connector)
    return sync


def follow_new_address(actor: Actor, connector: Connector) -> None:
    # At the command line, `apply` discovers tools itself and `sync` shows the reading of documents.
    if connector.enabled and actor.via != Surface.OPERATOR:
        request(connector)


def follow_new_text(connector: Connector) -> None:
    """For what was published outside a sync, and still lacks its vectors."""
    if connector.enabled:
        request(connector)


def sweep() -> None:
    pending = Sync.objects.filter(connector=OuterRef("pk"), finished_at=None)
    unfinished, unread = Exists(pending), Exists(pending.exclude(status=Sync.Status.INDEXING))
    connectors = Connector.objects.alias(
        unfinished=unfinished, unread=unread, last=Coalesce("checked_at", "created_at")
    )
    due = Q(last__lte=Now() - F("sync_every")) | Q(health=Connector.Health.DOWN, last__lte=Now() - RETRY_AFTER)
    for connector in connectors.filter(due, unread=False, enabled=True).exclude(backoff_until__gt=Now()):
        enqueue(connector)
    for connector in connectors.filter(unfinished=True):
        wake(connector)
    Sync.objects.filter(created_at__lt=Now() - KEPT_FOR, finished_at__isnull=False).delete()
    HealthCheck.objects.filter(last_seen_at__lt=Now() - KEPT_FOR).delete()


def wake(connector: Connector) -> None:
    # Listing tools only waits on the network, and should not queue behind a large folder.
    queue = "sync" if connector.kind.has_documents else "actions"
    jobs.wake("apps.adapters.tasks.run_syncs", connector.pk, queue)
