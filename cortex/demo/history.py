"""A morning at the fictional company, acted out through the gate."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from apps.core.actor import Actor, Surface
from apps.core.errors import Conflict, Denied
from apps.core.models import Workspace
from apps.gate import calling, effects
from apps.gate.attempts import Held
from apps.identity import actors
from apps.identity.models import Principal

BOT, APPROVER, SUPPORT = "demo-bot", "demo-approver", "demo-support"


def make(workspace: Workspace) -> None:
    stage = _Stage(workspace)
    stage.call(SUPPORT, "search", query="how many days of parental leave do I get")
    stage.call(APPROVER, "search", query="quarterly refund budget")
    stage.call(BOT, "search", query="refund for an item that arrived damaged")
    stage.call(BOT, "desk_lookup", order="FH-1042")
    stage.refund("FH-1042", 89.0, "The tent pole arrived snapped.", "approve", "The photo shows the damage.")
    stage.call(BOT, "desk_lookup", order="FH-1057")
    stage.refund("FH-1057", 420.0, "The customer changed their mind.", "reject", "Bought 94 days ago; offer credit.")
    with suppress(Denied):
        stage.call(APPROVER, "desk_refund", order="FH-1057")
    stage.call(BOT, "search", query="compensation for a late delivery")
    stage.call(BOT, "desk_lookup", order="FH-1063")
    stage.refund("FH-1063", 24.5, "The parcel came six days late, so the policy refunds the shipping.")
    stage.refund("FH-1071", 139.0, "The left boot's sole came off after two weeks.")


@dataclass
class _Stage:
    workspace: Workspace

    def call(self, name: str, tool: str, **arguments: Any) -> None:
        calling.call(self._actor(name), tool, arguments)

    def refund(self, order: str, amount: float, reason: str, decision: str = "", comment: str = "") -> None:
        arguments = {"order": order, "amount": amount, "reason": reason}
        # With a key, so that a set-up that was cut off and runs again refunds nothing twice.
        with suppress(Denied, Conflict):
            held = calling.call(self._actor(BOT), "desk_refund", arguments, idempotency_key=f"demo-{order}")
            if decision and isinstance(held, Held):
                self.call(
                    APPROVER,
                    "approval_decide",
                    approval_id=str(held.approval_id),
                    decision=decision,
                    comment=comment,
                )
                effects.run(held.call_id)

    def _actor(self, name: str) -> Actor:
        principal = Principal.objects.get(workspace=self.workspace, name=name)
        return actors.load(self.workspace.pk, principal.pk, Surface.OPERATOR)
