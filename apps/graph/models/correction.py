from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils import timezone

from apps.core.actor import Actor
from apps.core.models import NOTHING, Scoped


class Correction(Scoped):
    """A merge or a split. It names entities and sources, never assertions, so it outlives every extraction.

    A split gives to `into` all that its `sources` say of `entity`, now or later. Splits apply first, oldest first.
    A merge shows `entity` as `into`, to those readers for whom both exist. Merges apply oldest first, and one whose
    ends are joined already does nothing. Write one with `store.correct`, and undo it with `store.undo`.
    A dismissal changes nothing, but keeps the two from being suggested as duplicates.
    """

    class Kind(models.TextChoices):
        MERGE = "merge", "merge"
        SPLIT = "split", "split"
        DISMISSAL = "dismissal", "dismissal"

    id = models.UUIDField(primary_key=True, default=uuid4)
    kind = models.TextField(choices=Kind)
    entity = models.BigIntegerField()
    into = models.BigIntegerField()
    sources = ArrayField(models.UUIDField(), default=list)
    made_by = models.UUIDField()
    made_at = models.DateTimeField("made", default=timezone.now)
    undone_by = models.UUIDField(null=True)
    undone_at = models.DateTimeField("undone", null=True)

    is_part = True

    class Meta:
        ordering = ["made_at"]
        indexes = [models.Index(fields=["workspace", "made_at"], name="correction_in_order")]

    def __str__(self) -> str:
        return f"{self.kind.capitalize()} of {self.made_at:%Y-%m-%d}"

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        """One is shown only to those for whom both its entities exist, which `retrieval.sight` says."""
        return NOTHING
