"""Holds a call for people to decide on, and follows their decision."""

from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.approvals import deciding
from apps.approvals.models import Approval
from apps.core import jobs, jsontext
from apps.core.actor import Actor
from apps.core.concurrency import in_thread
from apps.core.errors import Denied, RateLimited
from apps.core.registry import Tool
from apps.gate import repeats
from apps.gate.attempts import Attempt, Done, Held
from apps.gate.models import Call

MOST_HELD_PER_PRINCIPAL = 1000


async def take(attempt: Attempt) -> Done | Held:
    """Takes over a call that the gate will not simply allow."""
    return await in_thread(_hold, attempt)


def _hold(attempt: Attempt) -> Done | Held:
    with transaction.atomic():
        first = repeats.find_first(attempt)
        waiting = Call.objects.filter(principal=attempt.actor.principal.id, status=Call.Status.HELD)
        if first is None and waiting.count() < MOST_HELD_PER_PRINCIPAL:
            return repeats.as_held(_open(attempt))
    if first:
        return repeats.replay(attempt, first)
    refusal = RateLimited(f"{MOST_HELD_PER_PRINCIPAL:,} of your calls already wait for approval, which is the limit.")
    attempt.denied(refusal).record(if_policy_unchanged=True)
    raise refusal


def binding_of(tool: Tool, arguments: Any) -> str:
    """What an approval is bound to."""
    return jsontext.fingerprint([tool.fingerprint, arguments])


def follow_approval(actor: Actor, approval: Approval) -> None:
    if approval.status == Approval.Status.APPROVED:
        jobs.wake("apps.gate.tasks.run_call", approval.call_id)
        return
    refusal = Denied(f"The call was not run, because its request was {approval.status}. {approval.note}".strip())
    Call.objects.filter(pk=approval.call_id).update(
        status=approval.status, problem=refusal.as_problem(), finished_at=timezone.now()
    )


def _open(attempt: Attempt) -> Call:
    tool, request = attempt.tool, attempt.request
    approval = Approval(
        call_id=request.call_id,
        tool=tool.name,
        definition=tool.definition,
        arguments=request.arguments,
        fingerprint=binding_of(tool, request.arguments),
        connector_id=tool.connector_id,
        sensitivity=tool.sensitivity,
        reason=attempt.decision.reason,
        policy_id=attempt.decision.approval_policy_id,
    )
    attempt.entry("held", attempt.intent(), approval_id=approval.pk).record(if_policy_unchanged=True)
    deciding.open_request(attempt.actor, approval)
    return repeats.new_call(attempt, Call.Status.HELD, approval=approval)
