from typing import Any, Self
from uuid import uuid4, uuid5

from django.contrib.postgres.indexes import GinIndex
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q

from apps.connectors.models import Connector
from apps.core.actor import MANAGERS, STAFF, Actor, Sensitivity
from apps.core.fields import AudienceListField
from apps.core.models import ALL, Record, Scoped


class Source(Record):
    """One document of a connector. Staff manage the record; only its readers get its title and text."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="sources", editable=False)
    external_id = models.TextField("path or id", editable=False)
    description = models.CharField(max_length=300, blank=True)
    inherits_readers = models.BooleanField(
        "use the connector's readers", default=True, help_text="Turn this off to name its readers here."
    )
    readers = AudienceListField()
    sensitivity = models.SmallIntegerField(
        choices=Sensitivity, null=True, blank=True, help_text="If empty, the connector's."
    )
    current = models.OneToOneField("SourceVersion", models.DO_NOTHING, null=True, editable=False, related_name="+")
    marker = models.TextField(blank=True, editable=False)
    problem = models.TextField(blank=True, editable=False)
    removed_at = models.DateTimeField("removed", null=True, editable=False)

    managed_by = MANAGERS
    observed_fields = {"current", "marker", "problem", "removed_at"}

    class Meta:
        ordering = ["external_id"]
        constraints = [models.UniqueConstraint(fields=["connector", "external_id"], name="source_once")]
        indexes = [GinIndex(fields=["readers"], name="source_by_reader")]

    def __str__(self) -> str:
        return self.external_id

    @classmethod
    def of(cls, connector: Connector, external_id: str, **fields: Any) -> Self:
        """A new one, with the id that this item always has."""
        pk = uuid5(connector.pk, external_id)
        return cls(pk=pk, workspace_id=connector.workspace_id, connector=connector, external_id=external_id, **fields)

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else cls.readable(actor)

    @staticmethod
    def readable(actor: Actor, path: str = "") -> Q:
        """Sources whose content the actor may see now. `path` leads to the source from another model."""

        def where(**lookups: object) -> Q:
            return Q(*[(f"{path}{name}", value) for name, value in lookups.items()])

        by_connector = where(inherits_readers=True) & actor.among(f"{path}connector__readers")
        by_name = where(inherits_readers=False) & actor.among(f"{path}readers")
        cleared = where(sensitivity__lte=actor.clearance) | where(
            sensitivity=None, connector__sensitivity__lte=actor.clearance
        )
        return where(workspace=actor.workspace_id, connector__enabled=True) & (by_connector | by_name) & cleared

    @property
    def effective_sensitivity(self) -> int:
        return self.connector.sensitivity if self.sensitivity is None else self.sensitivity

    @property
    def status(self) -> str:
        return "removed" if self.removed_at else "failed" if self.problem else "current"

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if before is None and not actor.is_operator:
            raise ValidationError("Sources come from syncing a connector.")
        if self.inherits_readers and self.readers:
            raise ValidationError({"readers": "These count only if the source does not use the connector's readers."})

    def check_removable(self) -> None:
        raise ValidationError("Remove the document where it is kept; the next sync follows.")


class SourceVersion(Scoped):
    """A source's content as it was observed once. It never changes, so a citation of it holds."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    source = models.ForeignKey(Source, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    title = models.TextField()
    uri = models.TextField()
    text = models.TextField()
    content_hash = models.TextField()
    observed_at = models.DateTimeField("observed")
    sync_id = models.UUIDField(null=True)

    is_part = True

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["source", "number"], name="version_once")]

    def __str__(self) -> str:
        return f"Version {self.number}"

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return Source.readable(actor, "source__")
