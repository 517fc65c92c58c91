"""The support agent tests the courier's workflow, and the governance lead lets it run unattended."""

from apps.workflows.models import TestResult
from cortex.demo.stage import SUPPORT, Stage

ADMIN, WORKFLOW = "demo-admin", "courier-note"


def play(stage: Stage) -> None:
    if not TestResult.objects.filter(workspace=stage.workspace).exists():
        reason = "A note costs nothing, and the courier can ignore it."
        stage.call(ADMIN, "workflow_override", workflow=WORKFLOW, version=1, reason=reason)
        stage.call(SUPPORT, "workflow_test", workflow=WORKFLOW)
