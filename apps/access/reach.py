"""What a principal can do at one moment, and what one such picture has that another lacks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from apps.access import rule_reach
from apps.approvals.models import ApprovalPolicy, ApprovalRule
from apps.connectors.bound import load_tools
from apps.connectors.models import Connector, ToolBinding
from apps.core.actor import Actor, Sensitivity, Surface
from apps.core.models import Record
from apps.grants.decision import Verdict, decide
from apps.grants.models import Grant
from apps.grants.policy import Policy, with_grants
from apps.identity import actors, attributes, audiences
from apps.identity.models import Principal
from apps.ledger.changes import BOOKKEEPING
from apps.sources.models import Source, SourceRule

NEVER = datetime.max.replace(tzinfo=UTC)
EXTENT = {"to", "connector", "allow", "deny", "scopes", "conditions", "acting_for", "expires_at"}
"""Any other field of a grant counts as a limit, and any change to a limit as a loosening."""


@dataclass(frozen=True)
class Edition:
    """An approval policy with its rules. Any edit of either makes another."""

    name: str
    versions: frozenset[tuple[UUID, int]]
    approvers: frozenset[str]


@dataclass(frozen=True)
class Use:
    """How a tool can be called."""

    held: bool
    policy: Edition | None
    ceiling: int


@dataclass(frozen=True)
class Readable:
    name: str
    opened_with: Any = None
    """Under another address or credential, the same connector holds other things."""


@dataclass(frozen=True)
class Reach:
    actor: Actor
    suspended: bool
    grants: list[Grant]
    readable: dict[Any, Readable]
    approves: dict[UUID, str]
    answers_to: dict[UUID, Edition]
    """The approval policies that its grants name."""
    tools: dict[str, Use]
    attributes: frozenset[tuple[str, str]]
    by_rules: rule_reach.Verdicts


def of(principal: Principal, changing: Record) -> Reach:
    """Switches that only pause things are taken to be on, or a change could be slipped in behind one."""
    actor = actors.as_if_active(principal, Surface.WEB)
    live = Grant.objects.filter(Q(expires_at=None) | Q(expires_at__gt=timezone.now()), workspace=actor.workspace_id)
    grants = list(live.filter(to__in=actor.principal.keys))
    policies = dict(_editions(actor.workspace_id))
    approves = {
        pk: policy.name for pk, policy in policies.items() if not actor.is_agent and actor.is_among(policy.approvers)
    }
    named = {grant.approval_policy_id for grant in grants}
    answers_to = {pk: policy for pk, policy in policies.items() if pk in named}
    shapes_tools = isinstance(changing, Connector | ToolBinding | ApprovalPolicy | ApprovalRule)
    tools = dict(_uses(actor, grants, policies, changing)) if shapes_tools else {}
    readable = {} if isinstance(changing, Grant | ToolBinding | SourceRule) else dict(_readable(actor, changing))
    by_rules = {} if isinstance(changing, Grant | ToolBinding | Source) else rule_reach.verdicts(actor)
    held = frozenset(attributes.pairs(principal.owner.attributes))
    return Reach(actor, principal.suspended, grants, readable, approves, answers_to, tools, held, by_rules)


def gains(old: Reach, new: Reach) -> Iterator[str]:
    """Each completes "NAME would ..."."""
    was, now = old.actor.principal, new.actor.principal
    if old.suspended and not new.suspended:
        yield "no longer be suspended"
    yield from (f"have the role {role}" for role in sorted(now.roles - was.roles))
    joined = sorted(key for key in now.keys - was.keys if key.startswith("group:"))
    yield from (f"be in {group}" for group in audiences.spell(joined))
    yield from (f"have the attribute {name}: {value}" for name, value in sorted(new.attributes - old.attributes))
    if new.actor.clearance > old.actor.clearance:
        yield f"have {Sensitivity(new.actor.clearance).label} clearance"
    for key, what in new.readable.items():
        if what != old.readable.get(key):
            yield f"read {what.name}{' at another address or with another credential' if key in old.readable else ''}"
    yield from rule_reach.gains(old.by_rules, new.by_rules)
    yield from (f"approve calls under the policy {name}" for pk, name in new.approves.items() if pk not in old.approves)
    for pk, policy in new.answers_to.items():
        if policy != old.answers_to.get(pk, policy):
            yield f"make calls under other rules of the approval policy {policy.name}"
    yield from _gains_by_grants(old.grants, new.grants)
    yield from _gains_by_tools(old.tools, new.tools)


def _gains_by_grants(old: list[Grant], new: list[Grant]) -> Iterator[str]:
    for grant in new:
        if grant.allow and not any(_allows_all_of(known, grant) for known in old):
            yield f"call {', '.join(grant.allow)} on {grant.connector or 'Cortex'} under the grant {grant}"
    for grant in old:
        if (grant.deny or _limits(grant)) and not any(_restricts_as_much(kept, grant) for kept in new):
            yield f"no longer be bound as now by the grant {grant}"


def _gains_by_tools(old: dict[str, Use], new: dict[str, Use]) -> Iterator[str]:
    for name, use in new.items():
        if name not in old:
            yield f"call {name}"
        elif old[name].held and (not use.held or use.policy != old[name].policy):
            yield f"call {name} {'under other rules of' if use.held else 'without'} approval"
        elif use.ceiling > old[name].ceiling:
            yield f"carry {Sensitivity(use.ceiling).label} text to {name}"


def _allows_all_of(known: Grant, grant: Grant) -> bool:
    return (
        known.connector_id == grant.connector_id
        and _covers(known.allow, grant.allow)
        and set(known.scopes) >= set(grant.scopes)
        and (known.expires_at or NEVER) >= (grant.expires_at or NEVER)
        and set(known.conditions) <= set(grant.conditions)
        and known.acting_for in ([], grant.acting_for)
        and _limits(known) == _limits(grant)
    )


def _restricts_as_much(kept: Grant, grant: Grant) -> bool:
    # A limit may bind only the tools that its grant allows, so those must stay within it.
    binds_same_tools = _covers(kept.allow, grant.allow) and set(kept.scopes) >= set(grant.scopes)
    return (
        kept.connector_id == grant.connector_id
        and _covers(kept.deny, grant.deny)
        and (kept.expires_at or NEVER) >= (grant.expires_at or NEVER)
        and set(kept.conditions) <= set(grant.conditions)
        and kept.acting_for in ([], grant.acting_for)
        and _limits(kept) == _limits(grant)
        and (binds_same_tools or not _limits(grant))
    )


def _covers(patterns: list[str], others: list[str]) -> bool:
    """Whether `patterns` surely match every name that `others` do."""
    return "*" in patterns or all(
        other in patterns or (set(other).isdisjoint("*?[") and any(fnmatchcase(other, own) for own in patterns))
        for other in others
    )


def _limits(grant: Grant) -> dict[str, Any]:
    fields = [field for field in grant._meta.concrete_fields if field.name not in {*BOOKKEEPING, "name", *EXTENT}]
    values = {field: getattr(grant, field.attname) for field in fields}
    return {field.name: value for field, value in values.items() if value != field.get_default()}


def _readable(actor: Actor, changing: Record) -> Iterator[tuple[Any, Readable]]:
    for connector in Connector.objects.filter(workspace=actor.workspace_id):
        if actor.is_among(connector.readers) and connector.sensitivity <= actor.clearance:
            settings = connector.settings
            opened_with = (settings.address, sorted(settings.secret_names), connector.secret_id, connector.auth_mode)
            yield connector.pk, Readable(f"the connector {connector}", opened_with)
    # Sources with the same settings stand or fall together.
    sources = Source.objects.filter(workspace=actor.workspace_id).order_by()
    single = isinstance(changing, Source)
    sources = sources.filter(pk=changing.pk) if single else sources.exclude(inherits_readers=True, sensitivity=None)
    alike = ("connector_id", "ruling_id", "inherits_readers", "readers", "sensitivity")
    for source in sources.select_related("connector", "ruling").distinct(*alike):
        if source.effective_sensitivity <= actor.clearance and actor.is_among(source.effective_readers):
            if single:
                yield changing.pk, Readable(f"the source {changing}")
            else:
                yield str([getattr(source, name) for name in alike]), Readable(f"more sources of {source.connector}")


def _editions(workspace_id: UUID) -> Iterator[tuple[UUID, Edition]]:
    for policy in ApprovalPolicy.objects.filter(workspace=workspace_id).prefetch_related("rules"):
        parts: list[ApprovalPolicy | ApprovalRule] = [policy, *policy.rules.all()]
        approvers = frozenset(policy.escalate_to).union(*(part.approvers for part in parts))
        yield policy.pk, Edition(policy.name, frozenset((part.pk, part.version) for part in parts), approvers)


def _uses(
    actor: Actor, grants: list[Grant], policies: dict[UUID, Edition], changing: Record
) -> Iterator[tuple[str, Use]]:
    granted = {grant.connector_id for grant in grants if grant.allow and grant.connector_id}
    if isinstance(changing, ToolBinding):
        granted &= {changing.connector_id}
    policy, now = with_grants(Policy(0, {}, {}), grants), timezone.now()
    for tool in load_tools(actor.workspace_id) if granted else ():
        # An account that is not linked yet can be linked at will.
        decision = decide(policy, actor, replace(tool, withheld=None, link=replace(tool.link, oauth=None)), now)
        if tool.connector_id in granted and decision.verdict != Verdict.DENY:
            under = policies.get(tool.approval_policy_id) if tool.approval_policy_id else None
            yield tool.name, Use(decision.verdict == Verdict.HOLD, under, tool.ceiling)
