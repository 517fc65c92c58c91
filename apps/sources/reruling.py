"""Brings the sources that exist under their connector's rules, when those have changed."""

from collections import defaultdict
from uuid import UUID

from django.db import transaction

from apps.connectors.models import Connector
from apps.core import sql
from apps.sources import closures, publishing
from apps.sources.models import Ruling
from apps.sources.rules import Rulebook

BATCH = 5000


@transaction.atomic(savepoint=False)
def reapply(connector: Connector) -> None:
    """Writes only the sources that come to match other rules."""
    publishing.take_turn(connector.pk)
    book, in_use = Rulebook(connector), set()
    moving: dict[int | None, list[UUID]] = defaultdict(list)
    for pk, external_id, present in (
        connector.sources.order_by().values_list("pk", "external_id", "ruling").iterator(BATCH)
    ):
        ruling = book.ruling_for(external_id)
        due = ruling.pk if ruling else None
        in_use.add(due)
        if due != present:
            moving[due].append(pk)
            if len(moving[due]) == BATCH:
                _move(moving.pop(due), due)
    for due, source_ids in moving.items():
        _move(source_ids, due)
    for ruling in book.rulings.values():
        if ruling.pk in in_use:
            book.settle(ruling)
    # Whether a source that no sync lists has an SLA decides its profile, which only a write renews.
    connector.sources.filter(marker="", profile__isnull=False, ruling__isnull=False).update(profile=None)
    Ruling.objects.filter(connector=connector).exclude(pk__in=list(filter(None, in_use))).delete()
    closures.reopen_covered(connector)


def _move(source_ids: list[UUID], ruling_id: int | None) -> None:
    sql.query("UPDATE sources_source SET ruling_id = %s WHERE id = ANY(%b)", [ruling_id, source_ids])
