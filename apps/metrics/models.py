from collections.abc import Callable, Iterator
from typing import Any, Self

import pgtrigger
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from apps.adapters.warehouses.config import WarehouseConfig
from apps.connectors.models import Connector
from apps.core.actor import MANAGERS, OPERATOR, STAFF, Actor
from apps.core.errors import Conflict, Denied
from apps.core.fields import ExactJSONField
from apps.core.models import ALL, NamedRecord, Record
from apps.identity.models import Principal
from apps.ledger.recording import Entry
from apps.metrics.governance import differences
from apps.metrics.governance.differences import Difference
from apps.metrics.semantic import Prepared, read_model
from apps.metrics.semantic.tables import ColumnTypes

on_approved: list[Callable[[Actor, "ModelVersion"], None]] = []
"""Told in the transaction of an approval."""


class SemanticModel(NamedRecord):
    """What a warehouse's tables mean. A connector has one, so that no second model gets round its constraints."""

    connector = models.OneToOneField(
        Connector,
        models.CASCADE,
        related_name="semantic_model",
        error_messages={"unique": "That connector has a semantic model already."},
    )
    description = models.CharField(max_length=300, blank=True)
    owner = models.ForeignKey(
        Principal,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        limit_choices_to={"kind": Principal.Kind.USER},
        help_text="Edits and approves it, as stewards do, and is told when a change of schema breaks it.",
    )
    approved_number = models.PositiveIntegerField("approved version", null=True, editable=False)

    managed_by = MANAGERS
    fixed_fields = {"name", "connector"}

    def get_absolute_url(self) -> str:
        return reverse("semantic_model", args=[self.pk])

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else Q(owner=actor.principal.id)

    @property
    def settings(self) -> WarehouseConfig:
        settings = self.connector.settings
        if not isinstance(settings, WarehouseConfig):
            raise ValidationError({"connector": f"{self.connector} is not a warehouse, so it has no tables to model."})
        return settings

    @property
    def approved(self) -> "ModelVersion | None":
        return self.versions.filter(state=ModelVersion.State.APPROVED).first()

    @property
    def draft(self) -> "ModelVersion | None":
        return self.versions.filter(state=ModelVersion.State.DRAFT).first()

    @property
    def approved_definition(self) -> dict[str, Any] | None:
        approved = self.approved
        return approved.definition if approved else None

    def keepers(self) -> "models.QuerySet[Principal]":
        """The people who edit and approve it."""
        people = Principal.objects.filter(workspace=self.workspace_id, kind=Principal.Kind.USER, suspended=False)
        return people.filter(Q(roles__overlap=sorted(MANAGERS)) | Q(pk=self.owner_id))

    def may_be_changed_by(self, actor: Actor) -> bool:
        return super().may_be_changed_by(actor) or (not self._state.adding and self.owner_id == actor.principal.id)

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if before is None and self.connector_id and self.settings:
            self.owner = self.owner or self.connector.owner
        if draft := self._draft_being_approved(before):
            draft.check_approver(actor)

    def saved(self, actor: Actor, before: Self | None) -> None:
        """Approving is a change to this record, so that the guards on changes apply to it."""
        draft = self._draft_being_approved(before)
        if draft is None:
            return
        found, states = draft.differences_from(self.approved), ModelVersion.State
        self.versions.filter(state=states.APPROVED).update(state=states.SUPERSEDED, broken=[])
        draft.state, draft.approved_at, draft.approved_by = states.APPROVED, timezone.now(), actor.principal.name
        draft.save(update_fields=["state", "approved_at", "approved_by", "updated_at"])
        draft.record(actor, "approved", **differences.summary(found))
        for tell in on_approved:
            tell(actor, draft)

    def gains_for(self, actor: Actor, before: Self | None) -> Iterator[str]:
        """For the guard against widening one's own access."""
        draft = self._draft_being_approved(before)
        if draft and actor.is_among(self.connector.readers):
            loosened = [one.text.rstrip(".") for one in draft.differences_from(self.approved) if one.loosens]
            yield from (f"query {self} more freely. {text}" for text in loosened)

    def check_removable(self) -> None:
        if self.approved_number:
            raise ValidationError("Its versions are evidence for results. To retire it, approve one without metrics.")

    def _draft_being_approved(self, before: Self | None) -> "ModelVersion | None":
        if self.approved_number == (before and before.approved_number):
            return None
        draft = self.draft
        if draft is None or draft.number != self.approved_number:
            raise Conflict(f"Version {self.approved_number} of {self} is no longer the draft.")
        return draft


class ModelVersion(Record):
    """A definition, which never changes. Each edit of a draft makes the next version."""

    class State(models.TextChoices):
        DRAFT = "draft", "draft"
        APPROVED = "approved", "approved"
        SUPERSEDED = "superseded", "superseded"

    semantic_model = models.ForeignKey(SemanticModel, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    state = models.CharField(max_length=10, choices=State, default=State.DRAFT)
    definition = ExactJSONField()
    authors = ExactJSONField(default=list, help_text="Who has edited since the last approval, the latest last.")
    approved_by = models.TextField(blank=True)
    approved_at = models.DateTimeField(null=True)
    column_types = ExactJSONField(default=dict, help_text="Of its tables, as they last were when they suited it.")
    broken = ExactJSONField(default=list, help_text="The metrics and dimensions that the present schema breaks.")
    catalog_hash = models.TextField(blank=True, help_text="Of the catalog that it was last checked against.")

    is_part = True

    class Meta:
        verbose_name = "semantic model version"
        ordering = ["-created_at"]
        constraints = [
            models.UniqueConstraint(fields=["semantic_model", "number"], name="model_version_once"),
            models.UniqueConstraint(
                fields=["semantic_model", "state"], condition=~Q(state="superseded"), name="one_draft_one_approved"
            ),
        ]
        triggers = [pgtrigger.ReadOnly(name="immutable", fields=["semantic_model", "number", "definition", "authors"])]

    def __str__(self) -> str:
        return f"version {self.number} of {self.semantic_model}"

    def get_absolute_url(self) -> str:
        return reverse("semantic_model_version", args=[self.pk])

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return ALL if actor.has_role(STAFF) else Q(semantic_model__owner=actor.principal.id)

    def prepared(self, column_types: ColumnTypes | None = None) -> Prepared:
        types = self.column_types if column_types is None else column_types
        return Prepared(read_model(self.definition), self.semantic_model.settings.dialect, types)

    def differences_from(self, earlier: "ModelVersion | None") -> list[Difference]:
        return differences.between(earlier.prepared() if earlier else None, self.prepared())

    @property
    def pending_differences(self) -> list[Difference]:
        return self.differences_from(self.semantic_model.approved) if self.state == self.State.DRAFT else []

    def approvers(self) -> list[Principal]:
        """Those who had no hand in it; failing them, all but its last author; failing them too, that author."""
        keepers = list(self.semantic_model.keepers())
        for excluded in (self.authors, self.authors[-1:]):
            if others := [person for person in keepers if person.name not in excluded]:
                return others
        return keepers

    def check_approver(self, actor: Actor) -> None:
        if actor.principal == OPERATOR:
            return
        approvers = self.approvers()
        if actor.is_agent or actor.principal.id not in {person.pk for person in approvers}:
            names = " or ".join(person.name for person in approvers[:5])
            raise Denied(f"Nobody approves their own draft while someone else could. Ask {names}.")

    def record(self, actor: Actor, verb: str, **details: object) -> None:
        model = self.semantic_model
        told = {"name": model.name, "number": self.number, **details}
        Entry(actor, f"semantic_model.{verb}", told, model.pk, model.connector_id).record()
