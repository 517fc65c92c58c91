from uuid import uuid4

import pgtrigger
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import Q

from apps.core.actor import Actor
from apps.core.models import Scoped
from apps.sources.models.source import Source


class SourceVersion(Scoped):
    """A source's content as it was observed once. Only retention changes it, so a citation of it holds."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    source = models.ForeignKey(Source, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    title = models.TextField()
    uri = models.TextField()
    text = models.TextField()
    length = models.PositiveIntegerField(default=0, editable=False, help_text="Of its text, in characters.")
    places = models.JSONField(default=list, help_text="Where each page or heading begins: [offset, label], in order.")
    content_hash = models.TextField()
    schema_hash = models.TextField(blank=True)
    observed_at = models.DateTimeField("observed", help_text="It is valid from this time.")
    valid_until = models.DateTimeField(null=True)
    removed_at = models.DateTimeField("removed", null=True, help_text="A later source of that name does not undo it.")
    purged_at = models.DateTimeField("text erased", null=True)
    sync_id = models.UUIDField(null=True)
    call_id = models.UUIDField(null=True)
    drawn_from = ArrayField(models.UUIDField(), default=list, help_text="The versions that it was generated from.")

    is_part = True

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["source", "number"], name="version_once")]
        indexes = [
            GinIndex(fields=["drawn_from"], name="version_by_parent", condition=~Q(drawn_from=[])),
            models.Index(fields=["call_id"], name="version_by_call", condition=Q(call_id__isnull=False)),
            models.Index(fields=["sync_id"], name="version_by_sync", condition=Q(sync_id__isnull=False)),
            models.Index(
                fields=["valid_until"], name="version_to_purge", condition=Q(valid_until__isnull=False, purged_at=None)
            ),
        ]
        triggers = [
            pgtrigger.Trigger(
                name="measure_text",
                when=pgtrigger.Before,
                operation=pgtrigger.Insert,
                func="NEW.length := char_length(NEW.text); RETURN NEW;",
            )
        ]

    def __str__(self) -> str:
        return f"Version {self.number}"

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return Source.readable(actor, "source__")
