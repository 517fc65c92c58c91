from uuid import UUID

from pydantic import Field

from apps.adapters import scheduling
from apps.connectors.models import Connector
from apps.core.actor import MANAGERS, Actor, Capability
from apps.core.errors import NotFound
from apps.core.registry import Input, Output, tool


class SyncRequest(Input):
    connector: str = Field(description="Its name.", max_length=100)


class SyncQueued(Output):
    sync_id: UUID = Field(description="Follow it at /api/v1/syncs/ID/.")


@tool(Capability.WRITE, roles=MANAGERS)
def connector_sync(actor: Actor, arguments: SyncRequest) -> SyncQueued:
    """Start reading a connector's documents and tools again."""
    connector = Connector.objects.filter(workspace_id=actor.workspace_id, name=arguments.connector).first()
    if connector is None:
        raise NotFound(f"There is no connector named {arguments.connector!r}.")
    return SyncQueued(sync_id=scheduling.request(connector).pk)
