"""How much of an event's payload an actor may see. `Event.visibility` says who sees the event at all."""

import json
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from apps.connectors.credentials import PERSONAL
from apps.connectors.models import Connector
from apps.core.actor import Actor, Role
from apps.ledger.models import Event
from apps.sources import masking
from apps.sources.models import SourceVersion

WITHHELD = "[withheld]"
ASKED = ("arguments", "comment")
RETURNED = ("result", "error")


def payloads(actor: Actor, events: Sequence[Event]) -> dict[UUID, dict[str, Any] | None]:
    """By event id, with what a call carried withheld from those who may not read it now. None if erased."""
    cited = {version for event in events if event.call_id for version in event.source_versions or ()}
    versions = set(SourceVersion.objects.visible_to(actor).filter(pk__in=cited).order_by().values_list("pk", flat=True))
    readable = Connector.readable_by(actor)
    connectors = {None, *readable.values_list("pk", flat=True)}
    oversees = actor.has_role({Role.STEWARD, Role.AUDITOR})

    def shown(event: Event) -> dict[str, Any] | None:
        if event.payload is None:
            return None
        own = actor.principal.id in (event.principal_id, event.acted_for_id)
        reads = (
            event.connector_id in connectors
            and (event.sensitivity or 0) <= actor.clearance
            and versions.issuperset(event.source_versions or ())
        )
        # Overseers read a call by right of what it drew on, so one that drew on nothing is its caller's alone.
        overseen = oversees and bool(event.connector_id or event.source_versions)
        personal = (event.acted_as or "").startswith(PERSONAL)
        hidden: tuple[str, ...] = ASKED + RETURNED
        if own or (reads and overseen):
            theirs = not own and (
                personal or bool(event.connector_id and masking.fields_for(actor, event.connector_id))
            )
            # An agent gets results through the gate alone, where they count toward ceilings.
            hidden = () if reads and not theirs and not actor.is_agent else RETURNED
        return {key: WITHHELD if key in hidden else value for key, value in json.loads(event.payload).items()}

    return {event.pk: shown(event) for event in events}
