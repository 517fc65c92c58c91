from datetime import datetime
from uuid import UUID

from pydantic import AwareDatetime, Field

from apps.activity import stories
from apps.connectors.lookup import ConnectorName, named
from apps.core.actor import STAFF, Actor, Capability
from apps.core.registry import Evidence, Output, tool
from apps.ledger.models import Event


class EventsRequest(ConnectorName):
    limit: int = Field(50, ge=1, le=500)
    before: AwareDatetime | None = Field(None, description="For the next page, the time of the last event.")


class Happening(Output):
    id: UUID
    at: datetime
    type: str
    principal: str
    acted_for: str | None
    acted_as: str | None
    did: str
    call_id: UUID | None


class Happenings(Output):
    events: list[Happening]


@tool(Capability.READ, roles=STAFF)
def connector_events(actor: Actor, arguments: EventsRequest) -> Happenings:
    """Read a connector's audit events, newest first: who did what, without arguments or results."""
    events = Event.objects.filter(workspace_id=actor.workspace_id, connector_id=named(actor, arguments).pk)
    if arguments.before:
        events = events.filter(at__lt=arguments.before)
    told = [
        Happening(
            id=story.event.pk,
            at=story.event.at,
            type=story.event.type,
            principal=story.principal,
            acted_for=story.acted_for,
            acted_as=story.event.acted_as,
            did=story.did,
            call_id=story.event.call_id,
        )
        for story in stories.tell(actor, list(events[: arguments.limit]), in_outline=True)
    ]
    return Happenings(events=told).drawn_from(Evidence(summary={"events": len(told)}))
