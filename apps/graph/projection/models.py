"""Bookkeeping, all of which a rebuild makes again. These tables are empty while nothing is projected."""

from django.db import models
from django.db.models.functions import Now

from apps.core.models import Workspace


class Projection(models.Model):
    """Workers keep it in line with their settings, so that a process without those logs its changes all the same."""

    workspace = models.OneToOneField(Workspace, models.CASCADE, primary_key=True, related_name="+")
    terms = models.JSONField(help_text="Where it goes and what may go there: see `admission.Terms`.")
    merges = models.JSONField(default=list, help_text="Pairs of an entity's number and the one that it is shown as.")
    stamp = models.UUIDField(null=True, help_text="Of the last batch that Neo4j took. Null until it has been cleared.")
    next_stamp = models.UUIDField(null=True, help_text="Of the batch after that, which Neo4j may have taken too.")
    is_building = models.BooleanField(default=True)
    checked_at = models.DateTimeField(db_default=Now())
    applied_at = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return "Neo4j projection"

    def note(self, **fields: object) -> None:
        Projection.objects.filter(pk=self.pk).update(**fields)
        vars(self).update(fields)


class Part(models.Model):
    projection = models.ForeignKey(Projection, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)

    class Meta:
        abstract = True


class Operation(Part):
    """An assertion to bring up to date in Neo4j. Ids commit out of order, so each is deleted once it is applied."""

    id = models.BigAutoField(primary_key=True)
    assertion_id = models.UUIDField()
    can_wait = models.BooleanField(help_text="False for what has become too sensitive, which goes ahead of a backlog.")
    logged_at = models.DateTimeField(db_default=Now())

    class Meta:
        indexes = [models.Index(fields=["projection", "can_wait", "id"], name="operation_in_order")]


class AdmittedSource(Part):
    """A source that might be projected when it was last looked at."""

    source_id = models.UUIDField(primary_key=True)


class Placement(Part):
    """Where an assertion is in Neo4j. It is written before a batch and deleted after one, so it never misses any."""

    id = models.BigAutoField(primary_key=True)
    assertion_id = models.UUIDField(db_index=True)
    subject = models.BigIntegerField(help_text="After splits and before merges.")
    head = models.BigIntegerField()
    tail = models.BigIntegerField(null=True)
    is_naming = models.BooleanField(help_text="It is a property of the head's node, and not a relationship.")

    class Meta:
        indexes = [
            models.Index(fields=["head", "is_naming"], name="placement_by_head"),
            models.Index(fields=["tail"], name="placement_by_tail", condition=models.Q(tail__isnull=False)),
            models.Index(fields=["subject"], name="placement_by_named", condition=models.Q(is_naming=True)),
        ]
