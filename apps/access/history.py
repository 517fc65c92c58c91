"""The calls that the ledger remembers, one event for each."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.ledger.models import Event

# A held call's later events name its approval, and a connector's read has a start as well as an outcome.
_DECIDES = Q(type="call.held") | Q(
    Q(type__in=["call.started", "call.denied"]) | Q(type__in=["call.succeeded", "call.failed"], connector_id=None),
    subject_id=None,
)


def calls(workspace_id: UUID, days: int) -> QuerySet[Event]:
    """The event that records each call's decision, with its arguments."""
    since = timezone.now() - timedelta(days=days)
    return Event.objects.filter(_DECIDES, workspace_id=workspace_id, at__gte=since).order_by()
