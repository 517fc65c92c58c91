from uuid import uuid4

from django.db import models, transaction
from django.db.models import Q

from apps.connectors.models.connector import Connector
from apps.core.actor import Actor
from apps.core.models import Scoped, Secret
from apps.core.triggers import raises_policy_counter
from apps.identity.models import Principal
from apps.ledger.recording import Entry


class LinkedAccount(Scoped):
    """A person's own account at a connector's system, used for their calls and their agents'."""

    id = models.UUIDField(primary_key=True, default=uuid4)
    created_at = models.DateTimeField("linked", auto_now_add=True)
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="accounts", db_index=False)
    person = models.ForeignKey(Principal, models.PROTECT, related_name="+")
    audience = models.TextField(help_text="The connector's, when it was linked.")
    ciphertext = models.BinaryField()
    renewing_until = models.DateTimeField(null=True, help_text="Until then, one process is renewing its tokens.")

    is_part = True

    class Meta:
        ordering = ["-created_at"]
        constraints = [models.UniqueConstraint(fields=["connector", "person"], name="account_once")]
        triggers = [raises_policy_counter("audience")]  # linking and unlinking, but not each renewal

    @classmethod
    def visibility(cls, actor: Actor) -> Q:
        return super().visibility(actor) | Q(person=actor.principal.id)

    def encrypted(self, text: str) -> bytes:
        box = Secret(id=self.id)
        box.set_value(text)
        return bytes(box.ciphertext)

    def reveal(self) -> str:
        return Secret(id=self.id, ciphertext=self.ciphertext).reveal()

    def record(self, actor: Actor, verb: str, **details: str) -> None:
        payload = {"name": self.connector.name, "person": self.person.name, **details}
        Entry(actor, f"linked_account.{verb}", payload, self.person_id, self.connector_id).record()

    @transaction.atomic
    def unlink(self, actor: Actor, reason: str = "") -> None:
        if LinkedAccount.objects.filter(pk=self.pk).delete()[0]:
            self.record(actor, "unlinked", reason=reason)
