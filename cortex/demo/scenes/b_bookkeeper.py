"""The bookkeeping bot meets its grants' limits, and the desk's ceiling once it has read the refund budget."""

from contextlib import suppress

from apps.core.errors import Denied
from apps.gate.attempts import Held
from cortex.demo.stage import APPROVER, Stage

BOOKKEEPER = "demo-bookkeeper"


def play(stage: Stage) -> None:
    stage.call(BOOKKEEPER, "desk_lookup", order="FH-1042")
    with suppress(Denied):
        stage.call(BOOKKEEPER, "desk_refund", order="FH-1057", amount=420)
    stage.call(BOOKKEEPER, "search", query="quarterly refund budget")
    held = stage.call(BOOKKEEPER, "desk_lookup", order="orders that take us over the quarter's budget")
    if isinstance(held, Held):
        comment = "The desk need not hear about the budget."
        stage.call(APPROVER, "approval_decide", approval_id=str(held.approval_id), decision="reject", comment=comment)
