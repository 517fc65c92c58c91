"""What earlier calls say about a request: its running totals, and whether it repeats one."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from apps.approvals.models import Approval
from apps.gate.models import Call

DUPLICATE_WINDOW = timedelta(hours=24)
MAY_HAVE_RUN = [Call.Status.SUCCEEDED, Call.Status.OUTCOME_UNKNOWN]


def counting_toward(approval: Approval, since: datetime, owner_id: UUID | None) -> Iterator[Any]:
    """Calls that have taken effect, may have, or still could. An agent's count with its person's."""
    live = Q(status__in=[Call.Status.HELD, Call.Status.RUNNING]) | Q(status__in=MAY_HAVE_RUN, finished_at__gte=since)
    calls = Call.objects.filter(live, policy=approval.policy_id).exclude(pk=approval.call_id)
    if owner_id:
        calls = calls.filter(Q(principal=owner_id) | Q(acted_for=owner_id))
    if not approval._state.adding:
        calls = calls.filter(created_at__lte=approval.created_at)
    return iter(calls.order_by().values_list("arguments", flat=True))


def with_duplicates(approvals: QuerySet[Approval]) -> QuerySet[Any]:
    """Adds `duplicate_at`: when the same call, by anyone, ran in the day before or since, or was asked for earlier."""
    ran = Q(status__in=MAY_HAVE_RUN, finished_at__gte=OuterRef("created_at") - DUPLICATE_WINDOW)
    ahead = Q(status__in=[Call.Status.HELD, Call.Status.RUNNING], created_at__lt=OuterRef("created_at"))
    twins = Call.objects.filter(
        ran | ahead, workspace=OuterRef("workspace"), request_hash=OuterRef("call__request_hash")
    )
    times = twins.exclude(pk=OuterRef("call_id")).annotate(at=Coalesce("finished_at", "created_at"))
    return approvals.annotate(duplicate_at=Subquery(times.order_by("-at").values("at")[:1]))
