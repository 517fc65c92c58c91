"""Syncs and searches, as runs."""

import json
from datetime import timedelta

from django.db.models import Q

from apps.adapters.models import Sync
from apps.connectors.models import Connector
from apps.ledger.models import Event
from apps.sources.lineage import Reporter, Run
from apps.sources.models import SourceVersion

MOST_OUTPUTS = 500


def of_call(event: Event, job_type: str = "QUERY") -> Run:
    assert event.call_id is not None
    payload = json.loads(event.payload or "{}")
    return Run(
        event.call_id,
        str(event.tool),
        job_type,
        event.at - timedelta(milliseconds=payload.get("milliseconds", 0)),
        failure=payload.get("code", "failed") if event.type == "call.failed" else "",
        inputs=event.source_versions or (),
    )


def of_sync(event: Event) -> Run:
    assert event.subject_id is not None
    made = SourceVersion.objects.filter(sync_id=event.subject_id).order_by("observed_at", "pk")
    return Run(
        event.subject_id,
        f"sync.{Connector.objects.filter(pk=event.connector_id).first()}",  # type: ignore[misc]
        "SYNC",
        Sync.objects.filter(pk=event.subject_id).values_list("created_at", flat=True).first() or event.at,
        failure="The sync failed." if event.type == "sync.failed" else "",
        outputs=list(made.values_list("pk", flat=True)[:MOST_OUTPUTS]),
        connector_id=event.connector_id,
        written=made.count(),
    )


SEARCHES = Reporter(Q(type__in=["call.succeeded", "call.failed"], tool="search"), of_call)
SYNCS = Reporter(Q(type__in=["sync.succeeded", "sync.failed"]), of_sync)
