"""A workspace's tools and grants at one moment, arranged so that a decision reads only what concerns it."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from uuid import UUID

from apps.connectors.bound import load_tools
from apps.core.actor import Actor, Party
from apps.core.models import PolicyCounter
from apps.core.registry import BUILTINS, Tool
from apps.grants.models import Grant


@dataclass(frozen=True, slots=True)
class Rule:
    """A grant, reduced to what decides."""

    name: str
    connector_id: UUID | None
    allow: list[str]
    deny: list[str]
    scopes: list[str]
    expires_at: datetime | None

    def allows(self, tool: Tool) -> bool:
        return self.connector_id == tool.connector_id and tool.capability in self.scopes and _matches(self.allow, tool)

    def denies(self, tool: Tool) -> bool:
        return _matches(self.deny, tool)


@dataclass(frozen=True)
class Policy:
    version: int
    tools: Mapping[str, Tool]
    rules: Mapping[tuple[str, UUID | None], list[Rule]]
    """By audience key and connector."""

    def rules_for(self, party: Party, tool: Tool, now: datetime) -> Iterator[Rule]:
        for key in party.keys:
            for connector_id in {tool.connector_id, None}:
                for rule in self.rules.get((key, connector_id), ()):
                    if rule.expires_at is None or rule.expires_at > now:
                        yield rule


_cache: dict[UUID, Policy] = {}
_loading: defaultdict[UUID, threading.Lock] = defaultdict(threading.Lock)


def cached(actor: Actor) -> Policy | None:
    """This process's copy, if it is at least as new as the actor's rights."""
    policy = _cache.get(actor.workspace_id)
    return policy if policy and policy.version >= actor.policy_version else None


def current(actor: Actor) -> Policy:
    with _loading[actor.workspace_id]:
        policy = _cache[actor.workspace_id] = cached(actor) or _load(actor.workspace_id)
    return policy


def with_grants(policy: Policy, grants: Iterable[Grant]) -> Policy:
    """The same policy under these grants, which need not be saved."""
    rules = defaultdict(list)
    for grant in grants:
        rule = Rule(grant.name, grant.connector_id, grant.allow, grant.deny, grant.scopes, grant.expires_at)
        rules[grant.to, grant.connector_id].append(rule)
    return replace(policy, rules=dict(rules))


def _load(workspace_id: UUID) -> Policy:
    version = PolicyCounter.read(workspace_id)
    tools = {**{tool.name: tool for tool in load_tools(workspace_id)}, **BUILTINS}
    return with_grants(Policy(version, tools, {}), Grant.objects.filter(workspace_id=workspace_id))


def _matches(patterns: list[str], tool: Tool) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in tool.names)
