"""The life of a request: opened, voted on, settled and used. Each step runs in its caller's transaction."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.approvals.models import DEFAULT_EXPIRY, Approval, Vote
from apps.core.actor import Actor, Surface
from apps.core.errors import Conflict, Denied, NotFound, Unauthenticated
from apps.identity import actors
from apps.ledger import tracing
from apps.ledger.recording import Entry

on_settled: list[Callable[[Actor, Approval], None]] = []
"""Each is called with the request locked, in the transaction that settles it."""


def open_request(actor: Actor, approval: Approval) -> None:
    approval.workspace_id = actor.workspace_id
    approval.requester_id = actor.principal.id
    approval.acted_for_id = actor.acting_for.id if actor.acting_for else None
    approval.via = actor.via
    approval.traceparent = tracing.current().traceparent
    approval.expires_at = timezone.now() + (approval.policy.expires_after if approval.policy else DEFAULT_EXPIRY)
    approval.save()
    _record(actor, approval, "requested", quorum=approval.quorum, expires_at=approval.expires_at)


def awaiting(actor: Actor) -> QuerySet[Approval]:
    """The actor's queue."""
    open_requests = Approval.objects.filter(status=Approval.Status.PENDING, expires_at__gt=timezone.now())
    mine = open_requests.filter(Approval.decidable(actor), workspace_id=actor.workspace_id)
    return mine.exclude(votes__approver=actor.principal.id)


def lock(approval_id: UUID) -> Approval:
    return Approval.objects.select_for_update(no_key=True).get(pk=approval_id)


def vote(actor: Actor, approval_id: UUID, decision: str, comment: str) -> Approval:
    if not Approval.objects.visible_to(actor).filter(pk=approval_id).exists():
        raise NotFound("There is no such approval request, or you may not see it.")
    approval = lock(approval_id)
    if not may_decide(actor, approval):
        own = actor.principal.id in (approval.requester_id, approval.acted_for_id)
        raise Denied("You cannot decide on your own request." if own else "You are not an approver of this request.")
    if approval.status != Approval.Status.PENDING:
        raise Conflict(f"This request is already {approval.status}.")
    if approval.expires_at <= timezone.now():
        raise Conflict("This request has expired.")
    if approval.votes.filter(approver=actor.principal.id).exists():
        raise Conflict("You have already approved this request. It waits for another approver.")
    approval.votes.create(
        workspace_id=actor.workspace_id, approver_id=actor.principal.id, decision=decision, comment=comment
    )
    if decision == Vote.Decision.REJECT:
        settle(actor, approval, Approval.Status.REJECTED, comment=comment)
    elif has_quorum(approval):
        settle(actor, approval, Approval.Status.APPROVED, comment=comment)
    else:
        _record(actor, approval, "voted", comment=comment)
    return approval


def may_decide(actor: Actor, approval: Approval) -> bool:
    return Approval.objects.filter(Approval.decidable(actor), pk=approval.pk).exists()


def has_quorum(approval: Approval) -> bool:
    """Counts only those who could still approve it now."""
    standing = 0
    for approver_id in approval.votes.filter(decision=Vote.Decision.APPROVE).values_list("approver", flat=True):
        with suppress(Unauthenticated):
            standing += may_decide(actors.load(approval.workspace_id, approver_id, Surface.WEB), approval)
    return standing >= approval.quorum


def settle(actor: Actor, approval: Approval, status: Approval.Status, note: str = "", **details: Any) -> None:
    approval.status, approval.note, approval.settled_at = status, note, timezone.now()
    approval.save(update_fields=["status", "note", "settled_at"])
    _record(actor, approval, status.value, reason=note, **details)
    for notify in on_settled:
        notify(actor, approval)


def expire_overdue() -> None:
    overdue = Approval.objects.filter(status=Approval.Status.PENDING, expires_at__lte=timezone.now())
    for approval_id in overdue.values_list("pk", flat=True):
        with transaction.atomic():
            approval = lock(approval_id)
            if approval.status == Approval.Status.PENDING:
                settle(Actor.system(approval.workspace_id), approval, Approval.Status.EXPIRED)


def _record(actor: Actor, approval: Approval, verb: str, **details: Any) -> None:
    with tracing.span(approval.traceparent):
        Entry(
            actor,
            f"approval.{verb}",
            {name: value for name, value in details.items() if value},
            subject_id=approval.pk,
            connector_id=approval.connector_id,
            call_id=approval.call_id,
            tool=approval.tool,
            sensitivity=approval.sensitivity,
        ).record()
