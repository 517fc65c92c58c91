from uuid import uuid4

from django.db import models
from django.db.models import Q

from apps.core.actor import Actor
from apps.core.models import Scoped
from apps.identity.models import Principal


class Notice(Scoped):
    """Tells a person that something needs them. It leaves Cortex, so it has a link and no restricted content."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    created_at = models.DateTimeField("created", auto_now_add=True)
    recipient = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    topic = models.TextField()
    subject = models.TextField()
    path = models.TextField()

    is_part = True

    class Meta:
        ordering = ["-created_at"]

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return Q(recipient=actor.principal.id)
