from typing import Literal
from uuid import UUID

from pydantic import Field

from apps.approvals import deciding
from apps.core.actor import Actor, Capability
from apps.core.registry import Input, Output, tool


class DecideRequest(Input):
    approval_id: UUID
    decision: Literal["approve", "reject"]
    comment: str = Field("", max_length=2000)


class Decided(Output):
    status: str = Field(description="`approved`, `rejected`, or `pending` until the quorum is reached.")
    call_id: UUID


@tool(Capability.WRITE, people_only=True)
def approval_decide(actor: Actor, arguments: DecideRequest) -> Decided:
    """Approve or reject a held call."""
    approval = deciding.vote(actor, arguments.approval_id, arguments.decision, arguments.comment.strip())
    return Decided(status=approval.status, call_id=approval.call_id)
