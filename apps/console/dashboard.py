"""The first page that staff see."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from django.db.models import Count
from django.db.models.functions import TruncHour
from django.http import HttpRequest
from django.utils import timezone

from apps.activity import stories
from apps.approvals.models import Approval
from apps.connectors.models import Connector
from apps.core import concerns, heartbeats
from apps.core.actor import Actor
from apps.ledger.models import Event, Seal
from apps.sources.models import Source
from apps.web.members import actor_of

HOURS = 24
OUTCOMES = {
    "call.succeeded": "succeeded",
    "call.held": "held",
    "call.denied": "denied",
    "call.failed": "failed",
}


def context(request: HttpRequest, page: dict[str, Any]) -> dict[str, Any]:
    actor = actor_of(request)
    hours = _calls_by_hour(actor)
    return page | {
        "hours": hours,
        "totals": dict(sum((hour["counts"] for hour in hours), Counter())),
        "pending": Approval.objects.visible_to(actor).filter(status=Approval.Status.PENDING).count(),
        "source_count": Source.objects.visible_to(actor).filter(removed_at=None).count(),
        "connectors": Connector.objects.visible_to(actor)[:12],
        "concerns": list(islice(concerns.find(actor.workspace_id), 12)),
        "stopped": heartbeats.missing(),
        "seal": Seal.objects.visible_to(actor).first(),
        "stories": stories.latest(actor, 12),
    }


def _calls_by_hour(actor: Actor) -> list[dict[str, Any]]:
    this_hour = timezone.localtime().replace(minute=0, second=0, microsecond=0).timestamp()
    counts: dict[float, Counter[str]] = {this_hour - 3600 * back: Counter() for back in reversed(range(HOURS))}
    since = timezone.now() - timedelta(hours=HOURS)
    calls = Event.objects.visible_to(actor).filter(at__gte=since, type__in=OUTCOMES)
    for hour, kind, count in calls.values_list(TruncHour("at"), "type").annotate(count=Count("*")).order_by():
        counts.get(hour.timestamp(), Counter())[OUTCOMES[kind]] += count
    tallest = max(1, *(hour.total() for hour in counts.values()))
    zone = timezone.get_current_timezone()
    return [
        {
            "start": datetime.fromtimestamp(start, zone),
            "counts": hour,
            "bars": [(word, hour[word], round(100 * hour[word] / tallest)) for word in OUTCOMES.values() if hour[word]],
        }
        for start, hour in counts.items()
    ]
