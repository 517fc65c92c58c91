from typing import Self
from urllib.parse import urlsplit
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import models
from django.db.models import Max

from apps.core.actor import MANAGERS, Actor, Role, Sensitivity
from apps.core.models import NamedRecord, Secret
from apps.ledger.models import Event, Position
from apps.ledger.recording import Entry
from apps.notices.sending import notify
from apps.sources.models import Source

TIED_TO_LINEAGE = "lineage at "


class Detainee(Source):
    """A source as quarantine sees it. Its owner may release it too, and a release passes the guards like any change."""

    is_part = True

    class Meta:
        proxy = True
        verbose_name = "source"

    @property
    def impact_path(self) -> str:
        return f"/sources/{self.pk}/impact/"

    def may_be_changed_by(self, actor: Actor) -> bool:
        return not actor.is_agent and (actor.has_role(MANAGERS) or actor.principal.id == self.effective("owner_id"))

    def saved(self, actor: Actor, before: Self | None) -> None:
        imposed = Event.objects.filter(subject_id=self.pk, type="source.quarantined").values_list("principal_id")
        self.tell(actor, "released", "was released from quarantine", *(imposed.first() or ()))

    def tell(self, actor: Actor, verb: str, news: str, *also_to: UUID, **details: object) -> None:
        Entry(actor, f"source.{verb}", {"name": self.external_id, **details}, self.pk, self.connector_id).record()
        recipients = {self.effective("owner_id"), *also_to} - {actor.principal.id}
        notify(
            self.workspace_id, recipients, f"source.{verb}", f"A source of {self.connector} {news}", self.impact_path
        )


class Destination(NamedRecord):
    """A receiver of OpenLineage events, and how far through the ledger it has been served."""

    url = models.CharField(
        "URL",
        max_length=500,
        validators=[URLValidator(["http", "https"])],
        help_text="Where events are posted, such as https://marquez.example.com/api/v1/lineage.",
    )
    secret = models.ForeignKey(
        Secret,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="lineage_destinations",
        help_text="Sent as a bearer token.",
    )
    ceiling = models.SmallIntegerField(
        choices=Sensitivity,
        default=Sensitivity.INTERNAL,
        help_text="Sources and connectors that are more sensitive than this are not named.",
    )
    enabled = models.BooleanField(default=True)
    trusted = models.BooleanField("address chosen by the operator", default=False, editable=False)
    position = models.BigIntegerField(default=0, editable=False, help_text="All up to here has been delivered.")
    delivered_at = models.DateTimeField("last delivery", null=True, editable=False)
    problem = models.TextField("last error", blank=True, editable=False)
    failures = models.PositiveIntegerField(default=0, editable=False, help_text="In a row.")
    retry_at = models.DateTimeField("next try", null=True, editable=False)

    managed_by = {Role.ADMIN}
    observed_fields = {"position", "delivered_at", "problem", "failures", "retry_at"}

    class Meta(NamedRecord.Meta):
        verbose_name = "lineage destination"

    @property
    def lag(self) -> int:
        """How many sealed events have yet to be looked at."""
        head = Position.objects.filter(workspace=self.workspace_id).aggregate(head=Max("number", default=0))["head"]
        return max(head - self.position, 0)

    @property
    def status(self) -> str:
        return "disabled" if not self.enabled else "down" if self.problem else "active"

    @property
    def secret_address(self) -> str:
        return f"{TIED_TO_LINEAGE}{self.url}"

    def prepare(self, actor: Actor, before: Self | None) -> None:
        self.clean_fields(exclude={field.name for field in self._meta.fields} - {"url"})
        if "@" in urlsplit(self.url).netloc:
            raise ValidationError({"url": "Give the credential as the secret, not in the URL."})
        if before is None or before.url != self.url:
            self.trusted = actor.is_operator
        if self.secret:
            self._tie(self.secret, actor)

    def saved(self, actor: Actor, before: Self | None) -> None:
        Destination.objects.filter(pk=self.pk).update(retry_at=None)

    def _tie(self, secret: Secret, actor: Actor) -> None:
        """So that nobody can send a secret that they cannot read to an address of their own."""
        free = models.Q(address__in=["", self.secret_address])
        if actor.is_operator and not secret.lineage_destinations.exclude(pk=self.pk).exists():
            free |= models.Q(address__startswith=TIED_TO_LINEAGE)
        if not Secret.objects.filter(free, pk=secret.pk).update(address=self.secret_address):
            raise ValidationError({"secret": f"{secret} is tied to another address. Use a new secret."})
