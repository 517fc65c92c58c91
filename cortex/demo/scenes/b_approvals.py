"""A question on a refund that waits."""

from apps.approvals.models import Approval
from cortex.demo.stage import APPROVER, Stage


def play(stage: Stage) -> None:
    boots = Approval.objects.filter(workspace=stage.workspace, call__idempotency_key="demo-FH-1071", comments=None)
    for approval in boots:
        question = "I have asked the warehouse whether the boots came back."
        stage.call(APPROVER, "approval_comment", approval_id=str(approval.pk), comment=question)
