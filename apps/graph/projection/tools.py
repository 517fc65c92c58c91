from apps.core.actor import STAFF, Actor, Capability
from apps.core.registry import Input, tool
from apps.graph.projection import status


class StatusRequest(Input):
    pass


@tool(Capability.READ, roles=STAFF)
def graph_projection(actor: Actor, arguments: StatusRequest) -> status.Status:
    """Say whether the graph is projected to Neo4j, how much of it, and how far behind Neo4j is."""
    return status.of(actor.workspace_id)
