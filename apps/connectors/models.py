from collections.abc import Callable
from datetime import timedelta
from typing import Any, Self

import pydantic
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from apps.connectors.kinds import KINDS, Config, Kind, Link
from apps.connectors.naming import public_name
from apps.core.actor import MANAGERS, Actor, Capability, Sensitivity
from apps.core.errors import Invalid
from apps.core.fields import AudienceListField, ExactJSONField, LinesField, UpwardReference
from apps.core.models import NamedRecord, Record, Secret
from apps.core.registry import BUILTINS, messages_by_field
from apps.core.triggers import raises_policy_counter

on_address_set: list[Callable[[Actor, "Connector"], None]] = []


class Connector(NamedRecord):
    """An outside system that Cortex reads documents from or calls tools on."""

    class Health(models.TextChoices):
        UNKNOWN = "unknown", "not checked"
        HEALTHY = "healthy", "healthy"
        DOWN = "down", "down"

    class AuthMode(models.TextChoices):
        API_KEY = "api_key", "API key"
        OAUTH_USER = "oauth_user", "OAuth, each person's own account"

    type = models.CharField(max_length=30)
    description = models.CharField(max_length=300, blank=True)
    config = models.JSONField(default=dict, blank=True)
    secret = models.ForeignKey(
        Secret,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="The credential to send. Changing the address unbinds it.",
    )
    secrets_in_use = models.ManyToManyField(Secret, through="SecretUse", related_name="connectors", editable=False)
    readers = AudienceListField(help_text="Who may read its documents and see what its tools return.")
    sensitivity = models.SmallIntegerField(choices=Sensitivity, default=Sensitivity.INTERNAL)
    ceiling = models.SmallIntegerField(
        choices=Sensitivity,
        null=True,
        blank=True,
        help_text="Holds the calls of an agent that has lately read above this. If empty, the sensitivity.",
    )
    auth_mode = models.CharField("authentication", max_length=20, choices=AuthMode, default=AuthMode.API_KEY)
    enabled = models.BooleanField(default=True, help_text="When off, it is not synced, searched or called.")
    sync_every = models.DurationField(
        default=timedelta(minutes=15), validators=[MinValueValidator(timedelta(minutes=1))]
    )
    trusted = models.BooleanField("address chosen by the operator", default=False, editable=False)
    health = models.CharField(max_length=10, choices=Health, default=Health.UNKNOWN, editable=False)
    problem = models.TextField(blank=True, editable=False)
    checked_at = models.DateTimeField("last checked", null=True, editable=False)
    synced_at = models.DateTimeField("last synced", null=True, editable=False)

    managed_by = MANAGERS
    fixed_fields = {"name", "type"}
    observed_fields = {"health", "problem", "checked_at", "synced_at"}

    class Meta(NamedRecord.Meta):
        triggers = [raises_policy_counter("version")]

    @staticmethod
    def readable(actor: Actor, path: str = "") -> Q:
        """Connectors whose content the actor may see. `path` leads to the connector from another model."""
        return actor.among(f"{path}readers") & Q((f"{path}sensitivity__lte", actor.clearance))

    @property
    def kind(self) -> Kind:
        return KINDS[self.type]

    @property
    def settings(self) -> Config:
        return self.kind.config.model_validate(self.config)

    @property
    def link(self) -> Link:
        settings = self.settings
        tied = Secret.objects.filter(
            workspace=self.workspace_id, name__in=settings.secret_names, address=settings.address
        )
        return Link(self.pk, self.name, settings, self.trusted, self.secret, {secret.name: secret for secret in tied})

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if self.type not in KINDS:
            raise ValidationError({"type": f"Choose one of: {', '.join(sorted(KINDS))}."})
        try:
            settings = self.settings
        except pydantic.ValidationError as error:
            raise Invalid.from_fields({"config": messages_by_field(error)}) from None
        self.config = settings.stored
        if before is None or before.settings.address != settings.address:
            self._move(actor, before)
        if self.secret:
            if not self.kind.takes_secret:
                raise ValidationError({"secret": f"A connector of type {self.type} takes no secret."})
            self._tie_secret(self.secret.name)
        for name in settings.secret_names:
            self._tie_secret(name)

    def saved(self, actor: Actor, before: Self | None) -> None:
        used = Q(pk=self.secret_id) | Q(name__in=self.settings.secret_names)
        self.secrets_in_use.set(Secret.objects.filter(used, workspace=self.workspace_id))
        if before is None or (before.config, before.secret_id) != (self.config, self.secret_id):
            for notify in on_address_set:
                notify(actor, self)

    def _move(self, actor: Actor, before: Self | None) -> None:
        self.trusted = actor.is_operator
        if not self.trusted:
            self.settings.check_open_to_staff()
        if before and before.secret_id == self.secret_id:
            self.secret = None

    def _tie_secret(self, name: str) -> None:
        named, address = Secret.objects.filter(workspace=self.workspace_id, name=name), self.settings.address
        if not named.exists():
            raise ValidationError({"secret": f"There is no secret named {name!r}."})
        if not named.filter(address__in=["", address]).update(address=address):
            raise ValidationError(
                {"secret": f"{name} is tied to another address. Set its value again, or use a new secret."}
            )


class SecretUse(models.Model):
    """A secret that a connector names anywhere. While there is one, it cannot be deleted or tied to a new address."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+")
    secret = models.ForeignKey(Secret, models.PROTECT, related_name="+")

    class Meta:
        verbose_name_plural = "connectors"  # as a refusal to delete the secret names them


class ToolBinding(Record):
    """An upstream tool, the definition of it that was accepted, and how Cortex treats calls to it."""

    connector = models.ForeignKey(Connector, models.CASCADE, related_name="tools")
    upstream_name = models.CharField(max_length=200)
    name = models.TextField(editable=False)
    capability = models.CharField(
        max_length=10,
        choices=Capability,
        default=Capability.WRITE,
        help_text="All but reads wait for a person.",
    )
    sensitivity = models.SmallIntegerField(
        choices=Sensitivity, null=True, blank=True, help_text="Counts only if it is above the connector's."
    )
    approval_policy_id = UpwardReference(
        to="approvals.ApprovalPolicy",
        verbose_name="approval policy",
        help_text="With none, any one approver decides.",
    )
    idempotent = models.BooleanField(
        default=False, help_text="Safe to send again, with the same key, if its outcome is lost."
    )
    timeout_seconds = models.PositiveSmallIntegerField(
        default=30, validators=[MinValueValidator(1), MaxValueValidator(600)]
    )
    enabled = models.BooleanField(default=True)
    summary = models.CharField(
        max_length=300, blank=True, help_text="A line for approvers, such as: Refund {amount} euros of {order}."
    )
    context_tool = models.CharField(
        max_length=200,
        blank=True,
        help_text="A read tool of this connector that Cortex runs to show approvers the facts.",
    )
    context_arguments = LinesField(
        help_text="One on each line, as ITS_ARGUMENT = THIS_ARGUMENT. If empty, those of the same name."
    )
    accepted = ExactJSONField("accepted definition", null=True, editable=False)
    offered = ExactJSONField("definition upstream", null=True, editable=False)
    problem = models.TextField(blank=True, editable=False)

    managed_by = MANAGERS
    fixed_fields = {"connector", "upstream_name"}

    class Meta:
        verbose_name = "tool"
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(fields=["connector", "upstream_name"], name="binding_once"),
            models.UniqueConstraint(fields=["workspace", "name"], name="binding_name"),
        ]
        triggers = [raises_policy_counter()]

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> str:
        if self.problem:
            return "invalid"
        if self.offered is None:
            return "missing"
        if self.offered != self.accepted:
            return "changed" if self.accepted else "new"
        return "ready" if self.enabled else "disabled"

    @property
    def definition(self) -> dict[str, Any]:
        return self.accepted or {}

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if not self.connector.kind.has_tools:
            raise ValidationError(f"A connector of type {self.connector.type} has no tools.")
        if before is None:
            self.choose_name()
        if self.connector.kind.own_tools:
            self.capability = Capability.READ

    def choose_name(self) -> None:
        taken = ToolBinding.objects.filter(workspace_id=self.workspace_id)
        self.name = public_name(
            self.connector.name,
            self.upstream_name,
            lambda name: name in BUILTINS or taken.filter(name=name).exists(),
        )

    def check_removable(self) -> None:
        if self.offered is not None:
            raise ValidationError("The upstream still offers this tool, so disable it instead.")
