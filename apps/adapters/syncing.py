"""Runs a connector's syncs. Progress commits in batches, so one that was cut off resumes where it stopped."""

import logging
from collections.abc import Iterator
from itertools import islice
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.adapters.models import Sync
from apps.adapters.probing import discover_tools, reaching
from apps.connectors import health
from apps.connectors.kinds import Link, Listed
from apps.connectors.models import Connector
from apps.core import sql
from apps.core.actor import Actor
from apps.core.errors import CortexError, RateLimited, UpstreamDown
from apps.core.text import storable
from apps.ledger import tracing
from apps.ledger.recording import Entry
from apps.sources import publishing
from apps.sources.publishing import Reading

logger = logging.getLogger(__name__)

BATCH_ITEMS = 100
BATCH_CHARACTERS = 4_000_000
MOST_FAILURES_LISTED = 1000
MOST_ATTEMPTS = 5


def run_pending(connector_id: UUID, *, wait: bool = False) -> None:
    """If another process is at it already, leaves it to that one, or waits for it."""
    with sql.lock(f"sync:{connector_id}", wait=wait) as ours:
        pending = Sync.objects.filter(connector=connector_id, finished_at=None).select_related("connector__secret")
        while ours and (sync := pending.order_by("created_at").first()):
            with tracing.span():
                _run(sync)


def _run(sync: Sync) -> None:
    connector, error, limited = sync.connector, "", False
    sync.note(status=Sync.Status.READING, attempts=sync.attempts + 1, failed=[], done=0)
    try:
        if sync.attempts > MOST_ATTEMPTS:
            raise UpstreamDown(f"The sync was cut off {MOST_ATTEMPTS} times, so it was given up.")
        with reaching(connector):
            if connector.kind.has_tools:
                _sync_tools(sync, connector)
            if connector.kind.has_documents:
                _sync_documents(sync, connector)
    except CortexError as failure:
        error, limited = storable(failure.detail), isinstance(failure, RateLimited)
    except Exception:
        logger.exception("The sync of %s failed", connector)
        error = "An unexpected error stopped the sync. The server's log has the details."
    with transaction.atomic():
        if not limited:  # which leaves it due, for when the back-off ends
            health.observe(connector.pk, error)
        status = Sync.Status.FAILED if error else Sync.Status.SUCCEEDED
        sync.note(status=status, error=error, finished_at=timezone.now())
        counts = {"added": sync.added, "updated": sync.updated, "removed": sync.removed}
        if any(counts.values()):
            payload = {"name": connector.name, **counts, "failed": len(sync.failed), "problem": error}
            Entry(Actor.system(sync.workspace_id), f"sync.{status}", payload, sync.pk, connector.pk).record()


def _sync_tools(sync: Sync, connector: Connector) -> None:
    found = discover_tools(connector)
    if connector.kind.has_documents:
        return  # the counts are of those
    failed = [{"external_id": name, "reason": reason} for name, reason in found.failed.items()]
    sync.note(added=len(found.added), updated=len(found.updated), removed=len(found.removed), failed=failed)


def _sync_documents(sync: Sync, connector: Connector) -> None:
    markers = dict(
        connector.sources.filter(removed_at=None).exclude(marker="", problem="").values_list("external_id", "marker")
    )
    listing, reading = connector.link, connector.link  # each with its own copy of the cursors
    listed = {item.external_id: item for item in connector.kind.driver.list_documents(listing)}
    if markers and not listed:
        raise UpstreamDown(f"{connector} lists nothing, as an unmounted folder would, so nothing was removed.")
    changed = [item for name, item in listed.items() if markers.get(name) != item.marker]
    vanished = markers.keys() - listed.keys()
    sync.note(total=len(changed))
    for readings in _read_in_batches(connector, reading, changed):
        failures = [{"external_id": r.item.external_id, "reason": storable(r.problem)} for r in readings if r.problem]
        with transaction.atomic():
            counts = publishing.publish(connector, readings, sync_id=sync.pk, vanished=vanished)
            _keep_cursors(connector, reading.cursors)
            sync.note(
                done=sync.done + len(readings),
                added=sync.added + counts.added,
                updated=sync.updated + counts.updated,
                failed=(sync.failed + failures)[:MOST_FAILURES_LISTED],
            )
    gone = iter(vanished)
    while batch := list(islice(gone, BATCH_ITEMS)):
        with transaction.atomic():
            sync.note(removed=sync.removed + publishing.withdraw(connector, batch))
    advanced = {name: value for name, value in listing.cursors.items() if connector.cursors.get(name) != value}
    dropped = connector.cursors.keys() - listing.cursors.keys()
    _keep_cursors(connector, {name: value for name, value in reading.cursors.items() if name not in dropped} | advanced)
    sync.note(status=Sync.Status.INDEXING, done=0, total=0)
    for subscriber in publishing.subscribers:
        if warning := subscriber.catch_up(connector.pk, lambda done, total: sync.note(done=done, total=total)):
            sync.note(warning=warning)


def _keep_cursors(connector: Connector, cursors: dict[str, str]) -> None:
    """Unless the settings changed during the sync, since these belong to the old ones."""
    Connector.objects.filter(pk=connector.pk, config=connector.config).exclude(cursors=cursors).update(cursors=cursors)


def _read_in_batches(connector: Connector, link: Link, items: list[Listed]) -> Iterator[list[Reading]]:
    driver = connector.kind.driver
    batch: list[Reading] = []
    characters = 0
    for item in items:
        try:
            document = driver.read_document(link, item.external_id)
        except RateLimited:
            yield batch
            raise
        except CortexError as failure:
            batch.append(Reading(item, problem=failure.detail))
        else:
            batch.append(Reading(item, document))
            characters += len(document.text)
        if len(batch) >= BATCH_ITEMS or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
