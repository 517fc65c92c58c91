from uuid import uuid4

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q

from apps.core.actor import Actor
from apps.core.models import Scoped
from apps.sources.models.source import Source


class SourceVersion(Scoped):
    """A source's content as it was observed once. It never changes, so a citation of it holds."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    source = models.ForeignKey(Source, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    title = models.TextField()
    uri = models.TextField()
    text = models.TextField()
    places = models.JSONField(default=list, help_text="Where each page or heading begins: [offset, label], in order.")
    content_hash = models.TextField()
    schema_hash = models.TextField(blank=True)
    observed_at = models.DateTimeField("observed", help_text="It is valid from this time.")
    valid_until = models.DateTimeField(null=True)
    sync_id = models.UUIDField(null=True)
    call_id = models.UUIDField(null=True)
    drawn_from = ArrayField(models.UUIDField(), default=list, help_text="The versions that it was generated from.")

    is_part = True

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["source", "number"], name="version_once")]

    def __str__(self) -> str:
        return f"Version {self.number}"

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return Source.readable(actor, "source__")
