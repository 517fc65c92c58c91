"""What was last seen of a connector's system."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.connectors import checks
from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.text import storable
from apps.ledger.recording import Entry
from apps.ledger.redaction import redact


@transaction.atomic
def observe(connector_id: UUID, problem: str = "", *, synced: bool = True) -> None:
    """Notes a failure, or with no problem a complete sync or a good test. Only a change of health is an event."""
    connector = _lock(connector_id)
    if connector is None:
        return
    before, now = connector.health, timezone.now()
    connector.health = Connector.Health.DOWN if problem else Connector.Health.HEALTHY
    connector.problem = storable(redact(problem))
    if problem or synced:
        connector.checked_at = now
    if not problem:
        connector.credential_refused = False
        connector.synced_at = now if synced else connector.synced_at
    connector.save(update_fields=["health", "problem", "checked_at", "synced_at", "credential_refused"])
    if connector.health != before:
        details = {"name": connector.name, "problem": connector.problem}
        actor = Actor.system(connector.workspace_id)
        Entry(actor, f"connector.{connector.health}", details, connector_id, connector_id).record()
    if connector.health != before or not problem:
        checks.record(connector)


@transaction.atomic
def note_refusal(connector_id: UUID) -> None:
    if (connector := _lock(connector_id)) and not connector.credential_refused:
        connector.credential_refused = True
        connector.save(update_fields=["credential_refused"])
        checks.record(connector)


@transaction.atomic
def note_rate_limit(connector_id: UUID, seconds: float) -> None:
    until = timezone.now() + timedelta(seconds=seconds)
    if (connector := _lock(connector_id)) and until > (connector.backoff_until or connector.created_at):
        connector.backoff_until = until
        connector.save(update_fields=["backoff_until"])
        checks.record(connector)


def _lock(connector_id: UUID) -> Connector | None:
    return Connector.objects.select_for_update(no_key=True).filter(pk=connector_id).first()


def warning(connector: Connector) -> str | None:
    """What someone who relies on the connector's documents should know."""
    synced = f"{connector.synced_at:%Y-%m-%d %H:%M} UTC" if connector.synced_at else "never"
    if connector.health == Connector.Health.DOWN:
        return f"{connector.name} cannot be synced, so its documents may be out of date. Last synced: {synced}."
    if checks.is_stale(connector):
        return f"{connector.name} is overdue for a sync, so its documents may be out of date. Last synced: {synced}."
    return None
