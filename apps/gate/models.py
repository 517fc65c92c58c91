from django.db import models
from django.db.models import Q

from apps.approvals.models import Approval
from apps.connectors.models import Connector
from apps.core.actor import STAFF, Actor, Sensitivity, Surface
from apps.core.fields import ExactJSONField
from apps.core.models import ALL, Scoped
from apps.identity.models import Principal


class Call(Scoped):
    """A call that was held, or that must not be repeated. Other calls leave only their events."""

    class Status(models.TextChoices):
        HELD = "held", "held"
        RUNNING = "running", "running"
        SUCCEEDED = "succeeded", "succeeded"
        FAILED = "failed", "failed"
        REJECTED = "rejected", "rejected"
        EXPIRED = "expired", "expired"
        LAPSED = "lapsed", "lapsed"
        OUTCOME_UNKNOWN = "outcome_unknown", "outcome unknown"

    id = models.UUIDField(primary_key=True)
    created_at = models.DateTimeField("asked", auto_now_add=True)
    principal = models.ForeignKey(Principal, models.PROTECT, related_name="+", db_index=False)
    acted_for = models.ForeignKey(Principal, models.PROTECT, null=True, related_name="+")
    via = models.TextField(choices=Surface)
    token_id = models.UUIDField(null=True)
    tool = models.TextField()
    connector_id = models.UUIDField(null=True)
    sensitivity = models.SmallIntegerField(choices=Sensitivity)
    arguments = ExactJSONField()
    request_hash = models.TextField(help_text="Of the tool's name and the arguments.")
    idempotency_key = models.TextField(null=True)
    approval = models.OneToOneField(Approval, models.PROTECT, null=True, related_name="call")
    status = models.TextField(choices=Status)
    attempts = models.PositiveSmallIntegerField(default=0)
    deadline = models.DateTimeField(null=True, help_text="A call still running after this has lost its outcome.")
    result = ExactJSONField(null=True)
    problem = ExactJSONField(null=True)
    finished_at = models.DateTimeField("finished", null=True)

    class Meta:
        ordering = ["-created_at"]
        constraints = [models.UniqueConstraint(fields=["principal", "idempotency_key"], name="call_key_once")]
        indexes = [
            models.Index(fields=["workspace", "created_at"], name="call_by_time"),
            models.Index(
                fields=["principal", "request_hash"],
                name="call_open",
                condition=Q(status__in=["held", "running"]),
            ),
        ]

    def __str__(self) -> str:
        return f"{self.tool} by {self.principal.name}"

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else cls.readable(actor)

    @staticmethod
    def readable(actor: Actor) -> Q:
        """Calls whose arguments the actor may see."""
        requests = Approval.objects.filter(Approval.readable(actor), workspace_id=actor.workspace_id)
        return Q(principal=actor.principal.id) | Q(acted_for=actor.principal.id) | Q(approval__in=requests)

    def outcome_is_open_to(self, actor: Actor) -> bool:
        """For a `readable` call. What a connector returned is for those who are its readers now."""
        if self.connector_id is None:
            return actor.principal.id in (self.principal_id, self.acted_for_id)
        readable = Connector.objects.filter(Connector.readable(actor), pk=self.connector_id)
        if (actor.acting_for or actor.principal).id != (self.acted_for_id or self.principal_id):
            readable = readable.exclude(
                auth_mode=Connector.AuthMode.OAUTH_USER
            )  # fetched as that person, so theirs alone
        return self.sensitivity <= actor.clearance and readable.exists()
