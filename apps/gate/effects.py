"""Runs an approved call, once.

One transaction rechecks the rights, uses up the approval and records the intent. The outcome is recorded
after. If it is lost, only a tool marked idempotent is sent again, with the same key.
"""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from apps.approvals import deciding
from apps.approvals.models import Approval
from apps.connectors.bound import BoundTool
from apps.core import jobs
from apps.core.actor import Actor, Surface
from apps.core.concurrency import wait_for
from apps.core.errors import CortexError, Denied, OutcomeUnknown, Timeout
from apps.core.registry import Builtin
from apps.gate.attempts import Attempt, Request
from apps.gate.holding import binding_of
from apps.gate.models import Call
from apps.grants import policy
from apps.identity import actors
from apps.ledger import tracing
from apps.ledger.recording import Entry, PolicyChanged

MOST_ATTEMPTS = 3
GRACE = timedelta(seconds=10)


@dataclass(frozen=True)
class Claim:
    call: Call
    attempt: Attempt


def run(call_id: UUID) -> None:
    """Safe to call any number of times, at once or after a crash."""
    approval = Approval.objects.filter(call_id=call_id).first()
    if approval is None:
        return
    with tracing.span(approval.traceparent):
        while True:
            try:
                claim = _claim(approval.pk)
                break
            except PolicyChanged:
                continue
        if claim:
            _perform(claim)


def wake_stragglers() -> None:
    """Approved calls whose message was lost, and running ones whose worker was."""
    approved = Q(status=Call.Status.HELD, approval__status=Approval.Status.APPROVED)
    overdue = Q(status=Call.Status.RUNNING, deadline__lte=timezone.now())
    for call_id in Call.objects.filter(approved | overdue).values_list("pk", flat=True):
        jobs.wake("apps.gate.tasks.run_call", call_id)


@transaction.atomic(durable=True)
def _claim(approval_id: UUID) -> Claim | None:
    approval = deciding.lock(approval_id)
    call = Call.objects.select_for_update(no_key=True).get(approval=approval)
    now = timezone.now()
    lost = call.status == Call.Status.RUNNING and call.deadline is not None and call.deadline <= now
    if not lost and (call.status, approval.status) != (Call.Status.HELD, Approval.Status.APPROVED):
        return None
    try:
        attempt = _recheck(call, approval)
    except CortexError as obstacle:
        if lost:
            _give_up(call)
        else:
            expired = approval.expires_at <= now
            status = Approval.Status.EXPIRED if expired else Approval.Status.LAPSED
            deciding.settle(Actor.system(call.workspace_id), approval, status, obstacle.detail)
        return None
    if lost and not _may_resend(call, attempt):
        _give_up(call)
        return None
    seconds = attempt.tool.timeout_seconds if isinstance(attempt.tool, BoundTool) else 60
    call.status, call.attempts = Call.Status.RUNNING, call.attempts + 1
    call.deadline = now + timedelta(seconds=seconds) + GRACE
    call.save(update_fields=["status", "attempts", "deadline"])
    Approval.objects.filter(pk=approval_id, used_at=None).update(used_at=now)
    intent = attempt.intent() | {"reason": "It was approved.", "attempt": call.attempts}
    attempt.entry("started", intent, approval_id=approval_id).record(if_policy_unchanged=True)
    return Claim(call, attempt)


def _recheck(call: Call, approval: Approval) -> Attempt:
    if approval.expires_at <= timezone.now():
        raise Denied("The approval expired before the call could run.")
    actor = actors.load(call.workspace_id, call.principal_id, Surface(call.via), call.token_id)
    attempt = Attempt(policy.current(actor), actor, Request(call.tool, call.arguments, call_id=call.pk))
    if attempt.refusal:
        raise attempt.refusal
    if binding_of(attempt.tool, call.arguments) != approval.fingerprint:
        raise Denied("The tool's definition, address or approval policy changed after the request was made.")
    if not deciding.has_quorum(approval):
        raise Denied("Those who approved it are no longer enough, or no longer its approvers.")
    return attempt


def _may_resend(call: Call, attempt: Attempt) -> bool:
    # A built-in tool's effect commits with its outcome, so a lost one has had none.
    repeatable = attempt.tool.idempotent if isinstance(attempt.tool, BoundTool) else True
    return repeatable and call.attempts < MOST_ATTEMPTS


def _perform(claim: Claim) -> None:
    call, attempt, tool = claim.call, claim.attempt, claim.attempt.tool
    try:
        if isinstance(tool, BoundTool):
            answer = wait_for(tool.invoke(attempt.actor, attempt.parsed, effect_key=str(call.pk)))
            _finish(claim, result=attempt.release(answer.result))
        else:
            assert isinstance(tool, Builtin)
            with transaction.atomic():
                result = tool.handler(attempt.actor, attempt.parsed).model_dump(mode="json")
                transaction.set_rollback(not _finish(claim, result=result))
    except (Timeout, OutcomeUnknown) as doubt:
        if _may_resend(call, attempt):
            Call.objects.filter(pk=call.pk, attempts=call.attempts).update(deadline=timezone.now())
        else:
            _finish(claim, error=_unknown(doubt.detail))
    except CortexError as error:
        # A failure to send again says nothing of the attempt that was lost.
        _finish(claim, error=_unknown(error.detail) if call.attempts > 1 else error)


@transaction.atomic
def _finish(claim: Claim, result: dict[str, Any] | None = None, error: CortexError | None = None) -> bool:
    """Returns False if a later attempt has taken over. A late answer still settles an unknown outcome."""
    call, attempt = claim.call, claim.attempt
    if isinstance(error, OutcomeUnknown):
        status = Call.Status.OUTCOME_UNKNOWN
    else:
        status = Call.Status.FAILED if error or (result or {}).get("isError") else Call.Status.SUCCEEDED
    ours = Call.objects.filter(pk=call.pk, attempts=call.attempts)
    problem = error.as_problem() if error else None
    if not ours.update(status=status, result=result, problem=problem, finished_at=timezone.now()):
        return False
    attempt.entry(status.value, attempt.outcome(result, error), approval_id=call.approval_id).record()
    return True


def _give_up(call: Call) -> None:
    error = _unknown("No answer was recorded in time.")
    call.status, call.problem, call.finished_at = (
        Call.Status.OUTCOME_UNKNOWN,
        error.as_problem(),
        timezone.now(),
    )
    call.save(update_fields=["status", "problem", "finished_at"])
    Entry(
        Actor.system(call.workspace_id),
        "call.outcome_unknown",
        {"code": error.code, "reason": error.detail},
        subject_id=call.approval_id,
        connector_id=call.connector_id,
        call_id=call.pk,
        tool=call.tool,
    ).record()


def _unknown(cause: str) -> OutcomeUnknown:
    return OutcomeUnknown(
        f"{cause} The call may or may not have taken effect. It is not sent again: a person must check."
    )
