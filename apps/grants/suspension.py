"""The switch that stops all of a workspace's writes."""

from django.db import transaction

from apps.core.actor import Actor
from apps.grants.models import WriteSuspension
from apps.ledger.recording import Entry


@transaction.atomic
def suspend(actor: Actor, reason: str) -> None:
    facts = {"by": actor.principal.name, "reason": reason}
    _, created = WriteSuspension.objects.get_or_create(workspace_id=actor.workspace_id, defaults=facts)
    if created:
        Entry(actor, "writes.suspended", {"reason": reason}).record()


@transaction.atomic
def resume(actor: Actor) -> None:
    removed, _ = WriteSuspension.objects.filter(pk=actor.workspace_id).delete()
    if removed:
        Entry(actor, "writes.resumed").record()
