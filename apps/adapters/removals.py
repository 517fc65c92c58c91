"""Removes the sources that a sync no longer finds. If that is most of them, it asks first."""

import hashlib

from django.db import transaction
from django.template.defaultfilters import pluralize
from django.urls import reverse

from apps.adapters import scheduling
from apps.adapters.listing import Listing
from apps.adapters.models import Sync
from apps.connectors.models import Connector
from apps.core import sql
from apps.core.actor import MANAGERS, Actor
from apps.core.errors import Conflict
from apps.identity.models import Principal
from apps.ledger.recording import Entry
from apps.notices.sending import notify
from apps.sources import publishing

MOST_NAMED = 20

# What has only moved is not lost. What came since the last complete sync does not make a loss look smaller.
_MEASURE = """
    SELECT count(*) FILTER (WHERE has_vanished AND NOT is_still_there),
           count(*) FILTER (WHERE has_vanished OR coalesce(created_at <= %(synced_at)s, true)),
           count(*) FILTER (WHERE has_vanished)
    FROM (
        SELECT *, bool_or(NOT has_vanished) OVER (PARTITION BY content_hash) AND content_hash <> '' AS is_still_there
        FROM (
            SELECT created_at, EXISTS (SELECT FROM sync_vanished v WHERE v.external_id = s.external_id) AS has_vanished,
                   coalesce((SELECT content_hash FROM sources_sourceversion WHERE id = current_id), '') AS content_hash
            FROM sources_source s
            WHERE connector_id = %(connector)s AND removed_at IS NULL AND (marker <> '' OR problem <> '')
        ) known
    ) compared
"""


def prune(sync: Sync, listing: Listing) -> str:
    """Returns the question, if it has removed nothing and asks instead."""
    connector = sync.connector
    if not listing.has_vanished():
        return ""
    # Reading takes time, in which an item may have come back.
    listing.spare(connector.kind.driver.list_documents(connector.link))
    [(lost, before, count)] = sql.query(_MEASURE, {"connector": connector.pk, "synced_at": connector.synced_at})
    if lost * 2 > before and (lost > 1 or not listing.size):
        fingerprint = hashlib.sha256()
        for page in listing.vanished():
            fingerprint.update("".join(f"{external_id}\0" for external_id in page).encode())
        sync.refresh_from_db(fields=["confirmed"])
        if sync.confirmed != fingerprint.hexdigest():
            examples = next(listing.vanished())[:MOST_NAMED]
            _ask(sync, {"count": count, "of": before, "examples": examples, "fingerprint": fingerprint.hexdigest()})
            cause = "" if listing.size else "It lists nothing, as an unmounted folder would. "
            share = f"{count:,} of its {before:,} source{pluralize(before)}"
            return f"{cause}Syncing {connector} would remove {share}, so nothing was removed until that is confirmed."
    with transaction.atomic():  # whole, since a part of a confirmed removal would be asked about again
        removed = 0
        for page in listing.vanished():
            removed += publishing.withdraw(connector, page)
            # One that came back unreadable is still removed, but has a problem to forget.
            connector.sources.filter(external_id__in=page).exclude(problem="").update(marker="", problem="")
        sync.note(removed=sync.removed + removed)
    return ""


def asking(connector: Connector) -> Sync | None:
    """The sync whose question stands. It does until a later one succeeds or asks."""
    finished = connector.syncs.filter(finished_at__isnull=False)
    latest = finished.exclude(status=Sync.Status.FAILED, removal__isnull=True).first()
    return latest if latest and latest.removal else None


@transaction.atomic
def confirm(actor: Actor, asked: Sync) -> Sync:
    """Queues a sync that may remove exactly what was asked about. If it finds anything else gone, it asks again."""
    connector, standing = asked.connector, asking(asked.connector)
    if not (asked.removal and standing and standing.removal == asked.removal):
        raise Conflict(f"That sync asks about no removal, or a later sync of {connector} has found otherwise.")
    sync = scheduling.request(connector)
    sync.note(confirmed=asked.removal["fingerprint"])
    details = {"name": connector.name, "count": asked.removal["count"], "fingerprint": sync.confirmed}
    Entry(actor, "sync.removal_confirmed", details, asked.pk, connector.pk).record()
    return sync


@transaction.atomic
def _ask(sync: Sync, removal: dict[str, object]) -> None:
    connector, standing = sync.connector, asking(sync.connector)
    sync.note(removal=removal)
    if standing and standing.removal == removal:
        return
    details = {"name": connector.name, "count": removal["count"], "of": removal["of"]}
    Entry(Actor.system(sync.workspace_id), "sync.removal_asked", details, sync.pk, connector.pk).record()
    members = Principal.objects.filter(workspace_id=sync.workspace_id, suspended=False)
    managers = members.filter(roles__overlap=sorted(MANAGERS))
    # An owner who cannot confirm it is told beside those who can.
    owner = members.filter(pk__in=[connector.owner_id] if connector.owner_id else [])
    told = (owner & managers) or (owner | managers)
    subject = f"A sync of {connector} would remove most of its sources, and waits for confirmation"
    path = reverse("admin:adapters_sync_change", args=[sync.pk])
    notify(sync.workspace_id, [person.pk for person in told], "sync.removal", subject, path)
