from apps.workflows.models.actions import ExecutedAction, ProposedAction
from apps.workflows.models.run import Nudge, Run, Step
from apps.workflows.models.workflow import Override, Workflow, WorkflowVersion

__all__ = [
    "ExecutedAction",
    "Nudge",
    "Override",
    "ProposedAction",
    "Run",
    "Step",
    "Workflow",
    "WorkflowVersion",
]
