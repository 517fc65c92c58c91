from typing import Any, Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from apps.connectors.models.connector import Connector
from apps.connectors.naming import public_name
from apps.core.actor import MANAGERS, Actor, Capability, Sensitivity
from apps.core.fields import ExactJSONField, LinesField, TextListField, UpwardReference
from apps.core.models import Record
from apps.core.registry import BUILTINS
from apps.core.triggers import raises_policy_counter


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
    source_types = TextListField(help_text="The kinds of record that it reads or changes, such as order or ticket.")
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
        if not self.enabled:
            return "disabled"
        if self.offered != self.accepted:
            return "changed" if self.accepted else "new"
        return "ready"

    @property
    def awaits_review(self) -> bool:
        return self.status in {"new", "changed"}

    @property
    def definition(self) -> dict[str, Any]:
        return self.accepted or {}

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return super().visibility(actor) | Q(connector__owner=actor.principal.id)

    def may_be_changed_by(self, actor: Actor) -> bool:
        return self.connector.is_kept_by(actor)

    def prepare(self, actor: Actor, before: Self | None) -> None:
        if not self.connector.kind.has_tools:
            raise ValidationError(f"A connector of type {self.connector.type} has no tools.")
        if before is None:
            self.choose_name()
        if self.connector.kind.own_tools:
            self.capability = Capability.READ
        if self.context_tool and (before is None or before.context_tool != self.context_tool):
            self._check_context_tool()

    def _check_context_tool(self) -> None:
        reads = self.connector.tools.filter(capability=Capability.READ).exclude(pk=self.pk)
        found = reads.filter(upstream_name=self.context_tool).first() or reads.filter(name=self.context_tool).first()
        if found is None:
            message = f"{self.context_tool!r} is not another read tool of {self.connector}."
            raise ValidationError({"context_tool": message})
        self.context_tool = found.upstream_name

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
