"""The decision on a call: a pure function that gives its reasons."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from apps.connectors.bound import BoundTool
from apps.core.actor import Actor, Capability, Sensitivity
from apps.core.registry import Builtin, Tool
from apps.grants.policy import Policy


class Verdict(StrEnum):
    ALLOW = "allow"
    DENY = "deny"
    HOLD = "hold"


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    reason: str
    grants: tuple[str, ...] = ()
    approval_policy_id: UUID | None = None
    """For a held call: the grant's, else the tool's."""
    needs_person: bool = False
    """No policy may let it through unattended, or let a person confirm it for their own agent."""


def decide(policy: Policy, actor: Actor, tool: Tool, now: datetime, arguments: Any = None) -> Decision:
    """Without arguments, it says whether any call of the tool could be allowed."""
    if tool.capability not in actor.scopes:
        return Decision(Verdict.DENY, f"The token lacks the {tool.capability} scope.")
    needs_grant = actor.is_agent or not (isinstance(tool, Builtin) and (tool.roles or tool.people_only))
    allowing: set[str] = set()
    for party in actor.parties:
        rules = list(policy.rules_for(party, tool, now))
        if denying := sorted(rule.name for rule in rules if rule.denies(tool)):
            return Decision(Verdict.DENY, f"The grant {denying[0]} denies {tool.name} to {party.name}.", tuple(denying))
        own = {rule.name for rule in rules if rule.allows(tool)}
        if needs_grant and not own:
            return Decision(Verdict.DENY, f"No grant allows {party.name} to call {tool.name}.")
        allowing |= own
    if obstacle := _obstacle(actor, tool):
        return Decision(Verdict.DENY, obstacle)
    grants = tuple(sorted(allowing))
    if reason := _reason_to_hold(actor, tool):
        return Decision(Verdict.HOLD, reason, grants, tool.approval_policy_id)
    return Decision(Verdict.ALLOW, "A grant allows it." if grants else "A person needs no grant for it.", grants)


def _obstacle(actor: Actor, tool: Tool) -> str | None:
    """What stands in the way even of a granted call."""
    if actor.clearance < tool.sensitivity:
        return f"{tool.name} needs {Sensitivity(tool.sensitivity).label} clearance."
    if isinstance(tool, BoundTool):
        if not actor.is_among(tool.readers):
            return f"{actor.principal.name} is not among the readers of {tool.link.name}."
        return tool.withheld_from(actor)
    assert isinstance(tool, Builtin)
    if tool.people_only and actor.is_agent:
        return f"Only a person may use {tool.name}, never an agent."
    if tool.roles and (actor.acting_for or actor.principal).roles.isdisjoint(tool.roles):
        return f"{tool.name} needs the role {' or '.join(sorted(tool.roles))}."
    return None


def _reason_to_hold(actor: Actor, tool: Tool) -> str | None:
    if isinstance(tool, BoundTool):
        if tool.capability != Capability.READ:
            return f"It can change something in {tool.link.name}, and changes wait for a person."
        if tool.approval_policy_id:
            return f"The owner of {tool.link.name} has put this read under an approval policy."
    elif tool.capability == Capability.ADMIN and actor.is_agent:
        return "An agent asks to change Cortex's own configuration."
    return None
