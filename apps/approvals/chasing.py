"""Follows up the requests that still wait: escalation, reminders, and whether anyone is left to decide."""

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from apps.approvals import deciding, telling, terms
from apps.approvals.models import Approval
from apps.approvals.roster import Roster
from apps.core.actor import Actor


def chase() -> None:
    now = timezone.now()
    waiting = _waiting().alias(told_at=Coalesce("reminded_at", "created_at"))
    escalations = waiting.filter(escalated_at=None, created_at__lte=now - F("policy__escalate_after"))
    reminders = waiting.filter(told_at__lte=now - F("policy__remind_every"))
    for due, act in [(escalations, _escalate), (reminders, _remind)]:
        for approval_id in due.values_list("pk", flat=True):
            with transaction.atomic():
                approval = deciding.lock(approval_id)
                if due.filter(pk=approval_id).exists():
                    act(approval)


def review_shortages() -> None:
    for approval in _waiting().select_related("connector").defer("arguments", "definition", "context").iterator():
        if (shortage := Roster(approval).shortage) != approval.shortage:
            with transaction.atomic():
                telling.note_shortage(deciding.lock(approval.pk), shortage)


def _waiting() -> QuerySet[Approval]:
    return Approval.objects.filter(status=Approval.Status.PENDING, expires_at__gt=timezone.now())


def _escalate(approval: Approval) -> None:
    told_before = Roster(approval).everyone()
    approval.escalated_at = timezone.now()
    terms.revise(approval)
    roster = Roster(approval)
    telling.record(Actor.system(approval.workspace_id), approval, "escalated")
    telling.notify(approval, roster.everyone() - told_before, "escalated", "was escalated and waits for a decision")
    telling.note_shortage(approval, roster.shortage)


def _remind(approval: Approval) -> None:
    approval.reminded_at = timezone.now()
    approval.save(update_fields=["reminded_at"])
    telling.record(Actor.system(approval.workspace_id), approval, "reminded")
    telling.notify(approval, Roster(approval).awaited(), "reminded", "still waits for a decision")
