from functools import lru_cache
from uuid import UUID, uuid4

from django.db import models
from django.db.models import Q

from apps.core.actor import MANAGERS, STAFF, Actor
from apps.core.fields import ExactJSONField
from apps.core.models import ALL, NamedRecord, Scoped
from apps.core.triggers import raises_policy_counter
from apps.identity.models import Principal
from apps.workflows.format.definition import Definition


class Workflow(NamedRecord):
    owner = models.ForeignKey(Principal, models.PROTECT, null=True, blank=True, related_name="+")
    enabled = models.BooleanField(default=True, help_text="If not, no run starts. Runs under way go on.")
    current = models.ForeignKey("WorkflowVersion", models.SET_NULL, null=True, editable=False, related_name="+")
    draft = ExactJSONField(null=True, editable=False, help_text="A definition in progress, which need not be valid.")

    managed_by = MANAGERS
    fixed_fields = {"name"}

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else Q(current__isnull=False) | Q(owner=actor.owner.id)


class WorkflowVersion(Scoped):
    """Its definition never changes."""

    class Status(models.TextChoices):
        TRIAL = "trial", "trial"
        PENDING = "pending", "pending"
        PUBLISHED = "published", "published"
        REJECTED = "rejected", "rejected"

    id = models.UUIDField(primary_key=True, default=uuid4, editable=False)
    created_at = models.DateTimeField("created", auto_now_add=True)
    workflow = models.ForeignKey(Workflow, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField(null=True, help_text="A draft that was only tried has none.")
    definition = ExactJSONField()
    status = models.TextField(choices=Status)

    class Meta:
        ordering = ["-created_at"]
        constraints = [models.UniqueConstraint(fields=["workflow", "number"], name="workflow_version_once")]

    def __str__(self) -> str:
        return f"{self.workflow} {f'v{self.number}' if self.number else 'draft'}"

    @staticmethod
    @lru_cache(maxsize=1024)
    def parsed(version_id: UUID) -> Definition:
        return Definition.model_validate(WorkflowVersion.objects.get(pk=version_id).definition)


class Override(Scoped):
    """While it exists, the version may run in `execute` mode."""

    version = models.OneToOneField(WorkflowVersion, models.CASCADE, primary_key=True, related_name="override")
    created_at = models.DateTimeField("given", auto_now_add=True)
    given_by = models.UUIDField()
    reason = models.TextField()

    is_part = True

    class Meta:
        triggers = [raises_policy_counter()]
