"""This process's copy of each workspace's toolsets, kept as long as its policy counter stands."""

from uuid import UUID

from apps.core.actor import Actor
from apps.core.concurrency import in_thread
from apps.core.models import PolicyCounter
from apps.toolsets.models import Toolset

_cache: dict[UUID, tuple[int, dict[str, Toolset]]] = {}


async def find(actor: Actor, name: str) -> Toolset | None:
    """At least as new as the actor's rights."""
    known = _cache.get(actor.workspace_id)
    if known is None or known[0] < actor.policy_version:
        known = _cache[actor.workspace_id] = await in_thread(_load, actor.workspace_id)
    return known[1].get(name)


def _load(workspace_id: UUID) -> tuple[int, dict[str, Toolset]]:
    version = PolicyCounter.read(workspace_id)
    return version, {toolset.name: toolset for toolset in Toolset.objects.filter(workspace_id=workspace_id)}
