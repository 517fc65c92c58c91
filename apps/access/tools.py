from datetime import datetime
from typing import Annotated, Literal
from uuid import UUID

from pydantic import Field, StringConstraints

from apps.access import asking, proposals, reviewing, usage
from apps.access.granting import connector_grant, grant_simulate  # noqa: F401
from apps.access.models import Review
from apps.access.source_reach import source_reach  # noqa: F401
from apps.core import durations
from apps.core.actor import Actor, Capability, Role
from apps.core.registry import Input, Output, tool
from apps.ledger import changes

Comment = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]


class ProposalDecision(Input):
    proposal_id: UUID
    decision: Literal["approve", "reject"]
    comment: Comment = ""


class ProposalState(Output):
    status: str = Field(description="`approved`, `rejected`, `expired`, or `lapsed` if it could not be applied.")
    comment: str


@tool(Capability.ADMIN, people_only=True)
def proposal_decide(actor: Actor, arguments: ProposalDecision) -> ProposalState:
    """Approve or reject a change that would widen another person's access. Its author may withdraw it by rejecting."""
    proposal = proposals.decide(actor, arguments.proposal_id, arguments.decision == "approve", arguments.comment)
    return ProposalState(status=proposal.status, comment=proposal.comment)


class Asking(Input):
    tool_name: str = Field(pattern=asking.TOOL_NAME)
    principal: str | None = Field(None, description="One of your agents, if it is not for yourself.")
    reason: Comment = Field(min_length=1)


class RequestState(Output):
    request_id: UUID
    status: str
    url: str
    granted_until: datetime | None = None
    obstacles: list[str] = Field(default=[], description="Why the grant alone is not enough.")


@tool(Capability.WRITE, people_only=True)
def access_request(actor: Actor, arguments: Asking) -> RequestState:
    """Ask the admins for access to a tool."""
    request = asking.ask(actor, arguments.tool_name, arguments.principal or actor.principal.name, arguments.reason)
    return RequestState(request_id=request.pk, status=request.status, url=request.url)


class RequestDecision(Input):
    request_id: UUID
    decision: Literal["grant", "decline"]
    lasting: str = Field("30d", description="How long the grant lasts, such as 12h or 30d.")
    comment: Comment = ""


@tool(Capability.ADMIN, roles={Role.ADMIN}, people_only=True)
def access_request_decide(actor: Actor, arguments: RequestDecision) -> RequestState:
    """Grant a request for access for a time, or decline it."""
    if arguments.decision == "decline":
        request = asking.decline(actor, arguments.request_id, arguments.comment)
        return RequestState(request_id=request.pk, status=request.status, url=request.url)
    with changes.refusals():
        lasting = durations.parse(arguments.lasting)
    request = asking.grant(actor, arguments.request_id, lasting, arguments.comment)
    return RequestState(
        request_id=request.pk,
        status=request.status,
        url=request.url,
        granted_until=request.granted_until,
        obstacles=asking.obstacles(actor, request),
    )


class ReviewName(Input):
    name: Comment = Field(min_length=1, max_length=100)


class ReviewId(Input):
    review_id: UUID


class ReviewState(Output):
    review_id: UUID
    status: str
    url: str
    grants: int
    unused: int = Field(description=f"Grants that allowed no call in the {usage.DAYS} days before it was opened.")
    undecided: int

    @classmethod
    def of(cls, review: Review) -> "ReviewState":
        items = reviewing.items_of(review)
        return cls(
            review_id=review.pk,
            status=review.status,
            url=review.url,
            grants=len(items),
            unused=sum(item.unused for item in items),
            undecided=sum(not item.is_settled for item in items),
        )


@tool(Capability.ADMIN, roles={Role.ADMIN, Role.AUDITOR}, people_only=True)
def access_review_start(actor: Actor, arguments: ReviewName) -> ReviewState:
    """Open a review of every grant. Its items are at /api/v1/access-reviews/ID/items/."""
    return ReviewState.of(reviewing.start(actor, arguments.name))


class ItemDecision(Input):
    item_id: UUID
    grant_version: int = Field(description="The version of the grant that you looked at.")
    decision: Literal["keep", "revoke"]
    comment: Comment = ""


class ItemState(Output):
    status: str = Field(description="`kept`, `revoked`, or `kept_by_holder` until another admin keeps it too.")


@tool(Capability.ADMIN, roles={Role.ADMIN}, people_only=True)
def access_review_decide(actor: Actor, arguments: ItemDecision) -> ItemState:
    """Keep a grant that is under review, or revoke it, which deletes it at once."""
    keep = arguments.decision == "keep"
    item = reviewing.decide(actor, arguments.item_id, arguments.grant_version, keep, arguments.comment)
    return ItemState(status=item.status)


@tool(Capability.ADMIN, roles={Role.ADMIN}, people_only=True)
def access_review_close(actor: Actor, arguments: ReviewId) -> ReviewState:
    """Close an access review, after which it does not change."""
    return ReviewState.of(reviewing.close(actor, arguments.review_id))
