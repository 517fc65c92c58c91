from datetime import timedelta
from typing import Self
from uuid import uuid4

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from apps.connectors.models import Connector, ToolBinding
from apps.core.actor import STAFF, Actor, Role, Sensitivity, Surface
from apps.core.fields import AudienceListField, ExactJSONField
from apps.core.models import ALL, NOTHING, NamedRecord, Scoped, Workspace
from apps.identity.models import Principal

DEFAULT_EXPIRY = timedelta(days=3)


class ApprovalPolicy(NamedRecord):
    """Who decides on the calls of the tools that name it. Without one, any one approver does."""

    approvers = AudienceListField(help_text="The people among these decide. If empty, those with the approver role.")
    quorum = models.PositiveSmallIntegerField(
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(20)],
        help_text="How many must approve. One rejection is final.",
    )
    expires_after = models.DurationField(default=DEFAULT_EXPIRY)
    self_confirm = models.BooleanField(
        "a person may confirm their own agent's calls", default=False, help_text="For low-risk writes only."
    )

    managed_by = {Role.ADMIN}

    class Meta(NamedRecord.Meta):
        verbose_name_plural = "approval policies"

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if self.self_confirm and self.quorum > 1:
            raise ValidationError({"self_confirm": "Confirming your own agent's call needs a quorum of 1."})

    def check_removable(self) -> None:
        if binding := ToolBinding.objects.filter(approval_policy_id=self.pk).first():
            raise ValidationError(f"The tool {binding} still uses this policy.")


class Approval(Scoped):
    """A request for people to decide on one exact call."""

    class Status(models.TextChoices):
        PENDING = "pending", "pending"
        APPROVED = "approved", "approved"
        REJECTED = "rejected", "rejected"
        EXPIRED = "expired", "expired"
        LAPSED = "lapsed", "lapsed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    created_at = models.DateTimeField("asked", auto_now_add=True)
    call_id = models.UUIDField(unique=True)
    requester = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    acted_for = models.ForeignKey(Principal, models.PROTECT, null=True, related_name="+")
    via = models.TextField(choices=Surface)
    tool = models.TextField()
    definition = ExactJSONField()
    arguments = ExactJSONField()
    fingerprint = models.TextField(help_text="Of the tool's definition, its address and the arguments.")
    connector = models.ForeignKey(Connector, models.SET_NULL, null=True, related_name="+")
    sensitivity = models.SmallIntegerField(choices=Sensitivity)
    reason = models.TextField("why it was held")
    policy = models.ForeignKey(ApprovalPolicy, models.PROTECT, null=True, related_name="+")
    traceparent = models.TextField()
    status = models.TextField(choices=Status, default=Status.PENDING)
    note = models.TextField(blank=True, help_text="Why it lapsed.")
    expires_at = models.DateTimeField("expires")
    settled_at = models.DateTimeField("settled", null=True)
    used_at = models.DateTimeField("used", null=True)

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["workspace", "created_at"], name="approval_by_time"),
            models.Index(fields=["expires_at"], name="approval_pending", condition=Q(status="pending")),
        ]

    def __str__(self) -> str:
        return f"{self.tool} for {self.requester.name}"

    def get_absolute_url(self) -> str:
        return f"/approvals/{self.pk}/"

    @property
    def url(self) -> str:
        return f"{settings.CORTEX_BASE_URL}{self.get_absolute_url()}"

    @property
    def quorum(self) -> int:
        return self.policy.quorum if self.policy else 1

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else cls.readable(actor)

    @classmethod
    def readable(cls, actor: Actor) -> Q:
        """Requests whose arguments the actor may see."""
        own = Q(requester=actor.principal.id) | Q(acted_for=actor.principal.id)
        overseen = Connector.readable(actor, "connector__") & Q(sensitivity__lte=actor.clearance)
        return own | cls.decidable(actor) | (overseen if actor.has_role({Role.STEWARD, Role.AUDITOR}) else NOTHING)

    @staticmethod
    def decidable(actor: Actor) -> Q:
        """Requests on which the actor's word counts. Every check of an approver comes down to this."""
        if actor.is_agent:
            return NOTHING
        me = actor.principal.id
        unnamed = Q(policy=None) | Q(policy__approvers=[])
        named = actor.among("policy__approvers") | (unnamed if actor.has_role({Role.APPROVER}) else NOTHING)
        another = ~Q(requester=me) & (Q(acted_for=None) | ~Q(acted_for=me))
        confirmable = Q(policy__self_confirm=True) | Q(policy=None, workspace__kind=Workspace.Kind.PERSONAL)
        cleared = Q(sensitivity__lte=actor.clearance) & (
            Q(connector=None) | Q(connector__sensitivity__lte=actor.clearance)
        )
        return cleared & ((named & another) | (confirmable & Q(acted_for=me)))


class Vote(Scoped):
    class Decision(models.TextChoices):
        APPROVE = "approve", "approved"
        REJECT = "reject", "rejected"

    approval = models.ForeignKey(Approval, models.CASCADE, related_name="votes", db_index=False)
    approver = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    decision = models.TextField(choices=Decision)
    comment = models.TextField(blank=True)
    at = models.DateTimeField(auto_now_add=True)

    is_part = True

    class Meta:
        ordering = ["at"]
        constraints = [models.UniqueConstraint(fields=["approval", "approver"], name="vote_once")]
