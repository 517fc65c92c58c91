"""Notes which sources have gone stale or begun to fail, and tells each owner in one notice."""

from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import BooleanField, Case, ExpressionWrapper, F, TextField, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.connectors.models import Connector
from apps.core import sql
from apps.core.actor import MANAGERS, Actor
from apps.identity.models import Principal
from apps.ledger.recording import Entry
from apps.notices.sending import notify
from apps.sources import freshness, listing
from apps.sources.models import Ailment, Source, Staleness

BATCH = 1000
MOST_TURNS = 20
PAGE = "/sources/health/"

on_stale: list[Callable[[UUID, list[UUID]], None]] = []
"""Told of a connector's sources that have just gone stale, in the transaction that notes it."""


@transaction.atomic
def watch(workspace_id: UUID) -> None:
    sql.lock_until_commit(f"watch:{workspace_id}")
    news: dict[UUID | None, Counter[str]] = defaultdict(Counter)
    changed = _changed(workspace_id).iterator(BATCH)
    while batch := list(islice(changed, BATCH)):
        _note(workspace_id, batch)
        _follow([row for row in batch if row.now_stale and not row.was_stale])
        for row in batch:
            news[row.keeper]["gone stale"] += bool(row.now_stale and not row.was_stale)
            news[row.keeper]["failed"] += row.now_failing and not row.was_failing
    _tell(workspace_id, {owner: +counts for owner, counts in news.items() if counts.total()})


def _changed(workspace_id: UUID) -> Any:
    sources = Source.objects.filter(listing.WATCHED, workspace=workspace_id).annotate(
        now_stale=Case(When(listing.stale(), freshness.staleness()), default=Value(""), output_field=TextField()),
        now_failing=ExpressionWrapper(listing.FAILING, BooleanField()),
        was_stale=Coalesce("ailment__staleness", Value(""), output_field=TextField()),
        was_failing=Coalesce("ailment__is_failing", False),
        turns=F("ailment__turns"),
        keeper=Source.term("owner"),
    )
    columns = ("pk", "connector_id", "keeper", "turns", "now_stale", "now_failing", "was_stale", "was_failing")
    changed = sources.exclude(now_stale=F("was_stale"), now_failing=F("was_failing"))
    return changed.order_by().values_list(*columns, named=True)


def _note(workspace_id: UUID, rows: list[Any]) -> None:
    """A failure is an event already, from the sync that met it."""
    turned, ailments, now = defaultdict(list), [], timezone.now().isoformat()
    for row in rows:
        turns, staleness = row.turns or [], row.now_stale or Staleness.FRESH
        if row.now_stale != row.was_stale:
            turned[row.connector_id, staleness].append(row.pk)
            turns = [*turns, [now, staleness]][-MOST_TURNS:]
        ailments.append(Ailment(source_id=row.pk, staleness=row.now_stale, is_failing=row.now_failing, turns=turns))
    Ailment.objects.filter(pk__in=[row.pk for row in rows]).delete()
    sql.copy_rows(ailments)
    names = dict(Connector.objects.filter(workspace=workspace_id).values_list("pk", "name"))
    for (connector_id, staleness), source_ids in turned.items():
        told = {"name": names[connector_id], "count": len(source_ids), "sources": source_ids}
        Entry(Actor.system(workspace_id), f"sources.{staleness}", told, connector_id, connector_id).record()


def _follow(newly_stale: list[Any]) -> None:
    for connector_id in {row.connector_id for row in newly_stale}:
        for follow in on_stale:
            follow(connector_id, [row.pk for row in newly_stale if row.connector_id == connector_id])


def _tell(workspace_id: UUID, news: dict[UUID | None, Counter[str]]) -> None:
    """By number only, since a notice may leave Cortex. Stewards and admins hear of what has no owner."""
    members = Principal.objects.filter(workspace=workspace_id, suspended=False)
    unowned: Counter[str] = Counter()
    for owner_id, counts in news.items():
        if owner_id and members.filter(pk=owner_id).exists():
            notify(workspace_id, [owner_id], "source.unhealthy", f"Of your sources, {_spell(counts)}", PAGE)
        else:
            unowned += counts
    if unowned:
        managers = members.filter(roles__overlap=sorted(MANAGERS)).values_list("pk", flat=True)
        notify(workspace_id, managers, "source.unhealthy", f"Of the sources with no owner, {_spell(unowned)}", PAGE)


def _spell(counts: Counter[str]) -> str:
    return " and ".join(f"{count:,} {'has' if count == 1 else 'have'} {what}" for what, count in counts.items())
