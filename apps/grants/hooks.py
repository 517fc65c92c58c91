from collections.abc import Iterator
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from apps.connectors.bound import load_tools
from apps.connectors.models import ToolBinding
from apps.core import concerns
from apps.core.actor import EVERYONE, Actor, Capability
from apps.core.concerns import Concern
from apps.core.registry import BUILTINS
from apps.grants import policy
from apps.grants.models import Grant, WriteSuspension
from apps.grants.rules import Mention, Rule
from apps.identity import workspaces
from apps.ledger import changes
from apps.ledger.recording import PHRASES
from apps.sources import masking

PHRASES |= {"writes.suspended": "suspended all writes", "writes.resumed": "resumed writes"}

masking.field_finders.append(policy.masked_on)


@workspaces.furnishers.append
def grant_built_in_reads(operator: Actor) -> None:
    changes.save(operator, Grant(name="members", to=EVERYONE, allow=["*"], scopes=[Capability.READ.value]))


@receiver(pre_delete, sender="approvals.ApprovalPolicy")
def protect_named_policy(instance: Any, **_: Any) -> None:
    """What a foreign key would do, if one could point there."""
    if grant := Grant.objects.filter(approval_policy_id=instance.pk).first():
        raise ValidationError(f"The grant {grant} still uses this policy.")


@concerns.finders.append
def find_suspended_writes(workspace_id: UUID) -> Iterator[Concern]:
    for suspension in WriteSuspension.objects.filter(pk=workspace_id):
        yield Concern("/access/writes/", f"{suspension.by} has suspended all writes. An admin can resume them.")


@concerns.finders.append
def find_tied_policies(workspace_id: UUID) -> Iterator[Concern]:
    grants = Grant.objects.filter(workspace_id=workspace_id, approval_priority=0).exclude(approval_policy_id=None)
    tools = [tool for tool in load_tools(workspace_id) if tool.approval_policy_id] if grants else []
    for grant in grants:
        rule = Rule.of(grant)
        for tool in tools:
            differs = tool.connector_id == grant.connector_id and tool.approval_policy_id != grant.approval_policy_id
            if differs and tool.capability in grant.scopes and Mention.of(rule, tool).in_allow:
                yield Concern(
                    grant,
                    f"The grant {grant} and the tool {tool.name} name different approval policies, so its calls are "
                    "refused. Raise the grant's approval priority, or take its policy off.",
                )


@concerns.finders.append
def find_misspelt_denials(workspace_id: UUID) -> Iterator[Concern]:
    """A pattern may be meant for tools to come, but a plain name that no tool has is likely a slip."""
    grants = Grant.objects.filter(workspace_id=workspace_id).exclude(deny=[])
    bindings = ToolBinding.objects.filter(workspace_id=workspace_id, offered__isnull=False)
    known = {name.lower() for names in bindings.values_list("name", "upstream_name") for name in names} | set(BUILTINS)
    for grant in grants:
        for name in grant.deny:
            if name.lower() not in known and set(name).isdisjoint("*?["):
                yield Concern(grant, f"The grant {grant} denies {name}, but no tool has that name.")
