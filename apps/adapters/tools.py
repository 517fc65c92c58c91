from uuid import UUID

from pydantic import Field

from apps.adapters import probing, scheduling
from apps.connectors import checks
from apps.connectors.lookup import ConnectorName, named
from apps.core.actor import MANAGERS, Actor, Capability
from apps.core.registry import Output, tool


class SyncQueued(Output):
    sync_id: UUID = Field(description="Follow it at /api/v1/syncs/ID/.")


class Tested(Output):
    works: bool
    problem: str
    checks: list[checks.Finding]


@tool(Capability.WRITE, roles=MANAGERS)
def connector_sync(actor: Actor, arguments: ConnectorName) -> SyncQueued:
    """Start reading a connector's documents and tools again."""
    return SyncQueued(sync_id=scheduling.request(named(actor, arguments)).pk)


@tool(Capability.WRITE, roles=MANAGERS)
def connector_test(actor: Actor, arguments: ConnectorName) -> Tested:
    """Reach a connector's system now, with its credential, and list its tools. It calls none of them."""
    problem = probing.test(named(actor, arguments))
    return Tested(works=not problem, problem=problem, checks=checks.run(named(actor, arguments)))
