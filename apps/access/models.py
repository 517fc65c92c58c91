from datetime import datetime, timedelta
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from apps.core.actor import STAFF, Actor
from apps.core.fields import ExactJSONField, TextListField
from apps.core.models import ALL, Scoped
from apps.identity.models import Principal

PROPOSAL_LIFETIME = timedelta(days=7)


def _someone(**options: Any) -> "models.ForeignKey[Any, Any]":
    return models.ForeignKey(Principal, models.PROTECT, related_name="+", **options)


def proposal_expiry() -> datetime:
    return timezone.now() + PROPOSAL_LIFETIME


class Matter(Scoped):
    """Something that admins settle, on a page of its own."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    created_at = models.DateTimeField("opened", auto_now_add=True)
    opened_by = _someone()
    settled_at = models.DateTimeField("settled", null=True)
    settled_by = _someone(null=True)

    class Meta:
        abstract = True
        ordering = ["-created_at"]

    def get_absolute_url(self) -> str:
        raise NotImplementedError

    @property
    def url(self) -> str:
        return f"{settings.CORTEX_BASE_URL}{self.get_absolute_url()}"


class Petition(Matter):
    """A matter that its author may follow, even if they are not staff."""

    class Meta(Matter.Meta):
        abstract = True

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else Q(opened_by=actor.principal.id)


class Proposal(Petition):
    """A change that would widen its author's own access, kept unsaved until another admin approves."""

    class Status(models.TextChoices):
        PENDING = "pending", "pending"
        APPROVED = "approved", "approved"
        REJECTED = "rejected", "rejected"
        EXPIRED = "expired", "expired"
        LAPSED = "lapsed", "lapsed"

    summary = models.TextField()
    gains = TextListField(help_text="What its author would gain, in words.")
    differences = ExactJSONField()
    model = models.TextField()
    record_id = models.UUIDField()
    record_version = models.PositiveIntegerField(null=True, help_text="Null for a record that is to be created.")
    values = ExactJSONField(null=True, help_text="Null for a deletion.")
    fingerprint = models.TextField()
    status = models.TextField(choices=Status, default=Status.PENDING)
    comment = models.TextField(blank=True, help_text="What the admin wrote, or why it lapsed.")
    expires_at = models.DateTimeField("expires", default=proposal_expiry)

    def __str__(self) -> str:
        return self.summary

    def get_absolute_url(self) -> str:
        return f"/access/proposals/{self.pk}/"


class AccessRequest(Petition):
    """A member asks that a principal may call a tool."""

    class Status(models.TextChoices):
        PENDING = "pending", "pending"
        GRANTED = "granted", "granted"
        DECLINED = "declined", "declined"

    principal = _someone()
    tool = models.TextField(help_text="As it was typed. It may not exist.")
    reason = models.TextField()
    status = models.TextField(choices=Status, default=Status.PENDING)
    comment = models.TextField(blank=True)
    granted_until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.tool} for {self.principal.name}"

    def get_absolute_url(self) -> str:
        return f"/access/requests/{self.pk}/"


class Review(Matter):
    """A look at every grant that the workspace had when it was opened."""

    name = models.CharField(max_length=100)

    class Meta(Matter.Meta):
        verbose_name = "access review"

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/access/reviews/{self.pk}/"

    @property
    def status(self) -> str:
        return "closed" if self.settled_at else "open"


class ReviewItem(Scoped):
    """One grant as the reviewer saw it. It outlives the grant."""

    class Status(models.TextChoices):
        UNDECIDED = "undecided", "undecided"
        CHANGED = "changed", "changed"
        KEPT_BY_HOLDER = "kept_by_holder", "needs another admin"
        KEPT = "kept", "kept"
        REVOKED = "revoked", "revoked"
        REMOVED = "removed", "removed"

    id = models.UUIDField(primary_key=True, default=uuid4)
    review = models.ForeignKey(Review, models.CASCADE, related_name="items", db_index=False)
    grant_id = models.UUIDField()
    grant_version = models.PositiveIntegerField()
    grant = models.TextField()
    terms = ExactJSONField()
    holders = TextListField(help_text="The people and service accounts that it reaches.")
    calls = models.PositiveBigIntegerField(null=True, help_text="Null if it allows nothing.")
    last_used_at = models.DateTimeField(null=True)
    status = models.TextField(choices=Status, default=Status.UNDECIDED)
    decided_by = _someone(null=True)
    seconded_by = _someone(null=True)
    decided_at = models.DateTimeField(null=True)
    comment = models.TextField(blank=True)

    is_part = True

    class Meta:
        ordering = ["grant"]
        constraints = [models.UniqueConstraint(fields=["review", "grant_id"], name="reviewed_once")]

    @property
    def unused(self) -> bool:
        return self.calls == 0

    @property
    def is_settled(self) -> bool:
        return self.status in {self.Status.KEPT, self.Status.REVOKED, self.Status.REMOVED}
