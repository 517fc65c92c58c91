import asyncio
import time
from typing import Any
from uuid import UUID

from pydantic import Field

from apps.approvals.models import Approval
from apps.core import sql
from apps.core.actor import Actor, Capability
from apps.core.concurrency import in_thread
from apps.core.errors import NotFound
from apps.core.registry import Evidence, Input, Output, tool
from apps.gate import of_runs, unknowns
from apps.gate.models import Call

POLL_SECONDS = 0.1
_IS_OPEN = "SELECT 1 FROM gate_call WHERE id = %s AND status IN ('held', 'running')"


class CallRequest(Input):
    call_id: UUID
    wait_seconds: float = Field(0, ge=0, le=50, description="How long to wait for the call to finish.")


class CallState(Output):
    call_id: UUID
    tool: str
    status: str = Field(description=f"One of: {', '.join(Call.Status.values)}.")
    result: dict[str, Any] | None = Field(description="What the tool returned, once it has run.")
    detail: str | None = Field(description="Why there is no result.")
    approval_url: str | None
    comments: list[str] = Field(description="What the approvers wrote.")
    replaced_by: UUID | None = Field(description="If an approver edited the call: the call to await in its place.")


def _find(actor: Actor, call_id: UUID) -> Call:
    calls = Call.objects.visible_to(actor).filter(Call.readable(actor)).select_related("approval")
    if call := calls.filter(pk=call_id).first():
        return call
    raise NotFound("There is no such held call, or you may not see it.")


def _comments(approval: Approval) -> list[str]:
    written = [*approval.votes.values_list("at", "comment"), *approval.comments.values_list("at", "text")]
    return [text for _, text in sorted(written)]


async def _until_finished(actor: Actor, arguments: CallRequest) -> None:
    if not arguments.wait_seconds:
        return
    try:
        await in_thread(_find, actor, arguments.call_id)
    except NotFound:
        return  # the tool itself refuses, on the record
    deadline = time.monotonic() + arguments.wait_seconds
    while time.monotonic() < deadline and await sql.aquery(_IS_OPEN, [arguments.call_id]):  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)


@tool(Capability.READ, listed_for_agents=True, wait=_until_finished)
def call_get(actor: Actor, arguments: CallRequest) -> CallState:
    """Get the status of a call that was held for approval, and its result once it has run."""
    call = _find(actor, arguments.call_id)
    approval = call.approval
    result, detail = call.result_for(actor), call.problem["detail"] if call.problem else None
    has_outcome = (call.attempts or result) and call.finished_at
    if has_outcome and (not call.outcome_is_open_to(actor) or of_runs.closed_to(actor, [call])):
        result, detail = None, "You may not see what this call returned."
    elif approval and approval.status == Approval.Status.PENDING:
        detail = approval.shortage or None
    return CallState(
        call_id=call.pk,
        tool=call.tool,
        status=call.status,
        result=result,
        detail=detail,
        approval_url=approval.url if approval else None,
        comments=[text for text in [*(_comments(approval) if approval else ()), call.finding] if text],
        replaced_by=Approval.objects.filter(replaces__call_id=call.pk).values_list("call_id", flat=True).first(),
    ).drawn_from(
        Evidence(
            {"status": call.status, "result_shown": result is not None},
            source_versions=call.source_versions if result else (),
            sensitivity=call.sensitivity if result else None,
        )
    )


class Finding(Input):
    call_id: UUID
    took_effect: bool = Field(strict=True)
    comment: str = Field(max_length=2000, pattern=r"\S", description="What you checked, and what you saw.")


class Resolved(Output):
    status: str = Field(description="`succeeded` or `failed`.")


@tool(Capability.WRITE, people_only=True)
def call_resolve(actor: Actor, arguments: Finding) -> Resolved:
    """Record what really became of a call whose outcome is unknown."""
    call = unknowns.resolve(actor, arguments.call_id, arguments.took_effect, arguments.comment.strip())
    return Resolved(status=call.status)
