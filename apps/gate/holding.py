"""Holds a call for people to decide on, or runs it if its policy says so, and follows their decision."""

from contextlib import ExitStack
from contextvars import ContextVar

from django.db import transaction
from django.utils import timezone

from apps.approvals import deciding
from apps.approvals.models import Approval
from apps.connectors.bound import BoundTool
from apps.core import jobs
from apps.core.actor import Actor
from apps.core.concurrency import in_thread
from apps.core.errors import Denied, RateLimited
from apps.gate import drafts, effects, limits, repeats
from apps.gate.attempts import Attempt, Done, Held
from apps.gate.effects import Claim
from apps.gate.models import Call

MOST_HELD_PER_PRINCIPAL = 1000

refusing = ContextVar("refusing", default=False)
"""Set for a call that Cortex makes of its own accord, which must neither change anything nor open a request."""


async def take(attempt: Attempt) -> Done | Held:
    """Takes over a call that the gate will not simply allow."""
    if refusing.get():
        refusal = Denied(f"{attempt.tool.name} is not a read that runs without approval.")
        await attempt.denied(refusal).arecord(if_policy_unchanged=True)
        raise refusal
    with ExitStack() as stack:
        # The place is taken first, so that a busy upstream refuses an unattended call before it uses up its key.
        busy = None
        try:
            if isinstance(attempt.tool, BoundTool):
                stack.enter_context(limits.place_at(attempt.tool.link))
        except RateLimited as error:
            busy = error
        admitted = await in_thread(_admit, attempt, busy)
        return repeats.answer(await effects.send(admitted)) if isinstance(admitted, Claim) else admitted


def open_request(attempt: Attempt, approval: Approval) -> Call:
    attempt.entry("held", attempt.intent(), approval_id=approval.pk).record(if_policy_unchanged=True)
    deciding.open_request(attempt.actor, approval)
    if approval.context_due:
        jobs.wake("apps.gate.tasks.fetch_context", approval.pk)
    return repeats.new_call(attempt, Call.Status.HELD, approval=approval, policy_id=approval.policy_id)


def follow_approval(actor: Actor, approval: Approval) -> None:
    if approval.status == Approval.Status.APPROVED:
        jobs.wake("apps.gate.tasks.run_call", approval.call_id)
        return
    refusal = Denied(f"The call was not run, because its request was {approval.status}. {approval.note}".strip())
    Call.objects.filter(pk=approval.call_id).update(
        status=approval.status, problem=refusal.as_problem(), finished_at=timezone.now()
    )


def _admit(attempt: Attempt, busy: RateLimited | None) -> Done | Held | Claim:
    with transaction.atomic():
        first = repeats.find_first(attempt)
        if first is None:
            approval = drafts.draft(attempt)
            unattended = deciding.prepare(attempt.actor, approval)
            if unattended and not busy:
                return effects.claim_unattended(attempt, approval)
            waiting = Call.objects.filter(principal=attempt.actor.principal.id, status=Call.Status.HELD)
            if not unattended and waiting.count() < MOST_HELD_PER_PRINCIPAL:
                return repeats.as_held(open_request(attempt, approval))
    if first:
        return repeats.replay(attempt, first)
    full = RateLimited(f"{MOST_HELD_PER_PRINCIPAL:,} of your calls already wait for approval, which is the limit.")
    refusal = busy if unattended and busy else full
    attempt.denied(refusal).record(if_policy_unchanged=True)
    raise refusal
