"""The support bot answers customers, and finance decides on its refunds."""

from contextlib import suppress

from apps.core.errors import Denied
from cortex.demo.stage import APPROVER, BOT, SUPPORT, Stage


def play(stage: Stage) -> None:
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
