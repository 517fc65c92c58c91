"""Support rehearses a refund and then makes it, and wants to chase two parcels."""

from typing import Any
from uuid import UUID

from apps.approvals.models import Approval
from apps.core.concurrency import wait_for
from apps.gate import calling, context, effects
from apps.workflows.engine import driver, starting
from cortex.demo.stage import APPROVER, SUPPORT, Stage

LONGEST_WAIT_SECONDS = 30


def play(stage: Stage) -> None:
    refund = {"order": "FH-1102", "amount": 8, "reason": "It arrived late."}
    _run(stage, "rehearsal", "refund", refund, "dry_run")
    _run(stage, "too-much", "refund", {"order": "FH-1102", "amount": 380, "reason": "It arrived damaged."})
    waiting = _run(stage, "refund", "refund", refund)
    for approval in Approval.objects.filter(pk__in=waiting["pending_approvals"]):
        context.fetch(approval.pk)
        comment = "That is the shipping charge."
        stage.call(APPROVER, "approval_decide", approval_id=str(approval.pk), decision="approve", comment=comment)
        effects.run(approval.call_id)
    _at_rest(stage, waiting["run_id"])
    _run(stage, "chase", "chase-parcels", {"orders": ["FH-1094", "FH-1115"]})


def _run(stage: Stage, key: str, workflow: str, inputs: dict[str, Any], mode: str | None = None) -> dict[str, Any]:
    run_id = starting.through_gate(stage.actor(SUPPORT), starting.Cause(), workflow, inputs, mode, f"demo-{key}")
    return _at_rest(stage, run_id)


def _at_rest(stage: Stage, run_id: UUID | str) -> dict[str, Any]:
    """A worker may be up already, and have taken the run."""
    wait_for(driver.drive())
    asked = {"run_id": str(run_id), "wait_seconds": LONGEST_WAIT_SECONDS}
    return calling.read(stage.actor(SUPPORT), "run_get", asked)
