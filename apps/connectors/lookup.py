"""How a built-in tool names a connector. The gate has checked the caller's role."""

from pydantic import Field

from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.errors import NotFound
from apps.core.registry import Input


class ConnectorName(Input):
    connector: str = Field(description="Its name.", max_length=100)


def named(actor: Actor, arguments: ConnectorName) -> Connector:
    connectors = Connector.objects.filter(Connector.within_limits(actor), workspace_id=actor.workspace_id)
    connector = connectors.filter(name=arguments.connector).first()
    if connector is None:
        raise NotFound(f"There is no connector named {arguments.connector!r}.")
    return connector
