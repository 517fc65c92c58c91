from uuid import UUID

from pydantic import Field

from apps.adapters import probing, removals, scheduling
from apps.adapters.models import Sync
from apps.connectors import checks
from apps.connectors.lookup import ConnectorName, named
from apps.core.actor import MANAGERS, Actor, Capability
from apps.core.errors import NotFound
from apps.core.registry import Input, Output, tool


class SyncQueued(Output):
    sync_id: UUID = Field(description="Follow it at /api/v1/syncs/ID/.")


class Removal(Input):
    sync_id: UUID = Field(description="The sync that stopped to ask. Its `removal` says what would go.")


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


@tool(Capability.ADMIN, roles=MANAGERS)
def sync_confirm_removal(actor: Actor, arguments: Removal) -> SyncQueued:
    """Let a connector remove exactly the sources that a sync stopped to ask about."""
    asked = Sync.objects.filter(workspace_id=actor.workspace_id, pk=arguments.sync_id).first()
    if asked is None:
        raise NotFound("There is no such sync.")
    return SyncQueued(sync_id=removals.confirm(actor, asked).pk)
