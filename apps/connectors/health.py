"""What was last seen of a connector's system."""

from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.text import storable
from apps.ledger.recording import Entry
from apps.ledger.redaction import redact

STALE_AFTER_SYNCS = 3


@transaction.atomic
def observe(connector_id: UUID, problem: str = "") -> None:
    """Notes a failure, or with no problem a complete sync. Only a change of health is an event."""
    connector = Connector.objects.select_for_update(no_key=True).filter(pk=connector_id).first()
    if connector is None:
        return
    health = Connector.Health.DOWN if problem else Connector.Health.HEALTHY
    problem, now = storable(redact(problem)), timezone.now()
    Connector.objects.filter(pk=connector_id).update(
        health=health, problem=problem, checked_at=now, synced_at=connector.synced_at if problem else now
    )
    if health != connector.health:
        details = {"name": connector.name, "problem": problem}
        Entry(Actor.system(connector.workspace_id), f"connector.{health}", details, connector_id, connector_id).record()


def warning(connector: Connector) -> str | None:
    """What someone who relies on the connector's documents should know."""
    synced = f"{connector.synced_at:%Y-%m-%d %H:%M} UTC" if connector.synced_at else "never"
    if connector.health == Connector.Health.DOWN:
        return f"{connector.name} cannot be synced, so its documents may be out of date. Last synced: {synced}."
    if connector.synced_at and timezone.now() - connector.synced_at > STALE_AFTER_SYNCS * connector.sync_every:
        return f"{connector.name} is overdue for a sync, so its documents may be out of date. Last synced: {synced}."
    return None
