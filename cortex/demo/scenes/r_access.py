"""People ask for access, a stand-in admin needs approval to widen their own, and the grants come under review."""

from contextlib import suppress

from apps.access.models import Proposal, Review
from apps.core.actor import Actor, Role
from apps.gate.attempts import Done
from apps.identity.models import Principal
from apps.ledger import changes
from cortex.demo.stage import APPROVER, Stage

ADMIN, AUDITOR, STAND_IN = "demo-admin", "demo-auditor", "demo-stand-in"


def play(stage: Stage) -> None:
    if Review.objects.filter(workspace=stage.workspace).exists():
        return
    stage.call(
        APPROVER, "access_request", tool_name="desk_lookup", reason="To check an order before I approve its refund."
    )
    stage.call(
        AUDITOR, "access_request", tool_name="desk_lookup", reason="To compare last month's refunds with the orders."
    )
    _stand_in(stage)

    opened = stage.call(AUDITOR, "access_review_start", name="Quarterly review")
    assert isinstance(opened, Done)
    item = Review.objects.get(pk=opened.result["review_id"]).items.get(grant="bot-desk")
    kept = {"decision": "keep", "comment": "The bot uses it daily."}
    stage.call(ADMIN, "access_review_decide", item_id=str(item.pk), grant_version=item.grant_version, **kept)


def _stand_in(stage: Stage) -> None:
    """They are an admin only for a while, so that whoever tries the demo needs nobody's approval."""
    _set_roles(stage, [Role.ADMIN.value])
    with suppress(changes.Proposed):
        stand_in = Principal.objects.get(workspace=stage.workspace, name=STAND_IN)
        groups = list(Principal.objects.get(workspace=stage.workspace, name=APPROVER).groups.all())
        stand_in.clearance += 1
        changes.save(stage.actor(STAND_IN), stand_in, {"groups": groups})
    proposal = Proposal.objects.get(workspace=stage.workspace, status=Proposal.Status.PENDING)
    rejected = {"decision": "reject", "comment": "Standing in for me does not need the finance papers."}
    stage.call(ADMIN, "proposal_decide", proposal_id=str(proposal.pk), **rejected)
    _set_roles(stage, [])


def _set_roles(stage: Stage, roles: list[str]) -> None:
    stand_in = Principal.objects.get(workspace=stage.workspace, name=STAND_IN)
    stand_in.roles = roles
    changes.save(Actor.operator(stage.workspace.pk), stand_in)
