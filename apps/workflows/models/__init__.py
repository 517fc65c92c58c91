from apps.workflows.models.actions import ExecutedAction, ProposedAction
from apps.workflows.models.run import Nudge, Run, Step
from apps.workflows.models.workflow import Override, TestResult, Workflow, WorkflowVersion

__all__ = [
    "ExecutedAction",
    "Nudge",
    "Override",
    "ProposedAction",
    "Run",
    "Step",
    "TestResult",
    "Workflow",
    "WorkflowVersion",
]
