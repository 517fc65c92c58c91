"""The calls that the ledger remembers, one event for each."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.ledger.models import Event

# A built-in that runs at once has one event, which begins with the decision's reason.
_AT_ONCE = Q(type__in=["call.succeeded", "call.failed"], connector_id=None) & (
    Q(payload__startswith='{"reason"') | Q(payload=None)
)
# A held call's later events name its approval.
_DECIDES = Q(type="call.held") | Q(Q(type__in=["call.started", "call.denied"]) | _AT_ONCE, subject_id=None)


def calls(workspace_id: UUID, days: int) -> QuerySet[Event]:
    """The event that records each call's decision, with its arguments."""
    since = timezone.now() - timedelta(days=days)
    return Event.objects.filter(_DECIDES, workspace_id=workspace_id, at__gte=since).order_by()
