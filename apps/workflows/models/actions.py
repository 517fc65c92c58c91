from uuid import uuid4

from django.db import models

from apps.core.fields import ExactJSONField
from apps.gate.models import Call
from apps.workflows.models.run import Run


class ProposedAction(models.Model):
    """A write that a run asked for. In a dry or shadow run it has no call, and goes no further."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    at = models.DateTimeField(auto_now_add=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="proposed_actions")
    step = models.TextField()
    tool = models.TextField()
    connector_id = models.UUIDField(null=True)
    arguments = ExactJSONField()
    call = models.OneToOneField(Call, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["at"]

    def __str__(self) -> str:
        return self.tool


class ExecutedAction(models.Model):
    """A proposed write that was sent. Its call has the outcome."""

    proposal = models.OneToOneField(ProposedAction, models.CASCADE, primary_key=True, related_name="execution")
    at = models.DateTimeField(auto_now_add=True)
    run = models.ForeignKey(Run, models.CASCADE, related_name="executed_actions")
    call = models.OneToOneField(Call, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["at"]

    def __str__(self) -> str:
        return self.proposal.tool
