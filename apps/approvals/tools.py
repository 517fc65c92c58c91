from datetime import datetime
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


class CommentRequest(Input):
    approval_id: UUID
    comment: str = Field(max_length=2000, pattern=r"\S")


class Commented(Output):
    at: datetime


@tool(Capability.WRITE, people_only=True)
def approval_comment(actor: Actor, arguments: CommentRequest) -> Commented:
    """Comment on a request without deciding. Its requester and approvers can read it."""
    return Commented(at=deciding.add_comment(actor, arguments.approval_id, arguments.comment.strip()).at)
