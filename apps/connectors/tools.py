from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from pydantic import Field, field_validator

from apps.connectors import checks
from apps.connectors.kinds import on_offer
from apps.connectors.lookup import ConnectorName, named
from apps.connectors.models import Connector
from apps.core import durations
from apps.core.actor import MANAGERS, STAFF, Actor, Capability, Sensitivity
from apps.core.registry import Input, Output, tool
from apps.ledger import changes


class Summary(Output):
    name: str
    type: str
    description: str
    owner: str | None
    enabled: bool
    health: str
    sync_every: str
    synced_at: datetime | None
    next_sync_at: datetime | None


class Listing(Output):
    connectors: list[Summary]


class ToolSummary(Output):
    name: str
    capability: str
    source_types: list[str]
    status: str


class Details(Summary):
    auth_mode: str
    scopes: list[str]
    sensitivity: str
    reads_enabled: bool
    writes_enabled: bool
    last_good_read: datetime | None
    checks: list[checks.Finding]
    tools: list[ToolSummary]


class Type(Output):
    name: str
    description: str
    has_documents: bool
    has_tools: bool
    config: dict[str, Any] = Field(description="The JSON Schema of its settings.")


class Types(Output):
    types: list[Type]


class Filter(Input):
    health: Connector.Health | None = None


class Schedule(ConnectorName):
    sync_every: str = Field(description="Such as 15m, 12h or 3d.", max_length=20)

    @field_validator("sync_every")
    @classmethod
    def _require_length_of_time(cls, text: str) -> str:
        try:
            durations.parse(text)
        except ValidationError as error:
            raise ValueError(error.message) from None
        return text


@tool(Capability.READ, roles=STAFF)
def connector_types(actor: Actor, arguments: Input) -> Types:
    """List the types of connector, and the settings that each takes."""
    described = [vars(kind) | {"config": kind.config.model_json_schema()} for kind in on_offer()]
    return Types.model_validate({"types": described})


@tool(Capability.READ, roles=STAFF)
def connector_list(actor: Actor, arguments: Filter) -> Listing:
    """List the workspace's connectors, with their health and their last and next sync."""
    connectors = Connector.objects.visible_to(actor).filter(**arguments.model_dump(exclude_none=True))
    return Listing(connectors=[_summary(connector) for connector in connectors.select_related("owner")])


@tool(Capability.READ, roles=STAFF)
def connector_get(actor: Actor, arguments: ConnectorName) -> Details:
    """Inspect a connector: its settings, health checks and tools."""
    connector = named(actor, arguments)
    return Details(
        **dict(_summary(connector)),
        auth_mode=connector.auth_mode,
        scopes=connector.scopes,
        sensitivity=Sensitivity(connector.sensitivity).label,
        reads_enabled=connector.reads_enabled,
        writes_enabled=connector.writes_enabled,
        last_good_read=checks.last_good_read(connector),
        checks=checks.run(connector),
        tools=[ToolSummary.model_validate(binding, from_attributes=True) for binding in connector.tools.all()],
    )


@tool(Capability.ADMIN, roles=MANAGERS)
def connector_schedule(actor: Actor, arguments: Schedule) -> Summary:
    """Set how often a connector is synced."""
    connector = named(actor, arguments)
    connector.sync_every = durations.parse(arguments.sync_every)
    with changes.approved_for_agent():  # the gate holds an agent's call of an admin tool
        changes.save(actor, connector)
    return _summary(connector)


def _summary(connector: Connector) -> Summary:
    return Summary(
        name=connector.name,
        type=connector.type,
        description=connector.description,
        owner=connector.owner.name if connector.owner else None,
        enabled=connector.enabled,
        health=connector.health,
        sync_every=durations.spell(connector.sync_every),
        synced_at=connector.synced_at,
        next_sync_at=connector.next_sync_at,
    )
