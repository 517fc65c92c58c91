"""A member asks for a tool, and an admin grants it for a time or declines."""

from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.access import admins
from apps.access.models import AccessRequest
from apps.connectors.bound import BoundTool
from apps.core.actor import STAFF, Actor, Sensitivity, Surface
from apps.core.errors import Conflict, Denied, NotFound, RateLimited
from apps.core.registry import Tool
from apps.grants import policy
from apps.grants.decision import Verdict, decide
from apps.grants.models import Grant
from apps.grants.rules import Mention, Rule
from apps.identity import actors
from apps.identity.models import Principal
from apps.ledger import changes
from apps.ledger.recording import Entry
from apps.notices.sending import notify

Status = AccessRequest.Status

MOST_PENDING_PER_PERSON = 50
TOOL_NAME = r"^[A-Za-z0-9_.-]{1,128}$"


def principals_of(actor: Actor) -> QuerySet[Principal]:
    """For whom the actor may ask."""
    own = Q(pk=actor.principal.id) | Q(acts_for=actor.principal.id)
    services = Q(kind=Principal.Kind.SERVICE) | Q(acts_for__kind=Principal.Kind.SERVICE)
    return Principal.objects.visible_to(actor).filter(own | services if actor.has_role(STAFF) else own)


@transaction.atomic
def ask(actor: Actor, tool: str, principal_name: str, reason: str) -> AccessRequest:
    """The tool is not looked up, so the answer says nothing of which tools there are."""
    principal = principals_of(actor).filter(name=principal_name).first()
    if principal is None:
        raise NotFound("Ask for yourself or one of your agents. Staff may also ask for a service account.")
    changes.take_turn(actor)
    waiting = AccessRequest.objects.filter(opened_by=actor.principal.id, status=Status.PENDING)
    if same := waiting.filter(principal=principal, tool=tool).first():
        return same
    if waiting.count() >= MOST_PENDING_PER_PERSON:
        raise RateLimited(f"{MOST_PENDING_PER_PERSON} of your requests already wait for an admin, which is the limit.")
    request = AccessRequest.objects.create(
        workspace_id=actor.workspace_id, opened_by_id=actor.principal.id, principal=principal, tool=tool, reason=reason
    )
    Entry(actor, "access_request.opened", {"name": str(request), "reason": reason}, request.pk).record()
    others = admins.active(actor.workspace_id).keys() - {actor.principal.id}
    subject = f"{actor.principal.name} asks for {request}"
    notify(actor.workspace_id, others, "access_request.opened", subject, request.get_absolute_url())
    return request


def obstacles(actor: Actor, request: AccessRequest) -> list[str]:
    """Why a grant alone would not be enough. Only for staff, who may know what the asker may not."""
    rules = policy.current(actor)
    tool = rules.tools.get(request.tool)
    if tool is None:
        return [f"There is no tool named {request.tool}."]
    caller, found = actors.as_if_active(request.principal, Surface.REST), []
    name = request.principal.name
    if request.principal.suspended:
        found.append(f"{name} is suspended.")
    if caller.clearance < tool.sensitivity:
        found.append(f"{name} lacks {Sensitivity(tool.sensitivity).label} clearance.")
    if isinstance(tool, BoundTool) and not caller.is_among(tool.readers):
        found.append(f"{name} is not among the readers of {tool.link.name}.")
    if found:
        return found
    own = Grant.objects.filter(workspace_id=actor.workspace_id, to__in=caller.principal.keys)
    decision = decide(policy.with_grants(rules, [*own, _grant_for(request, tool)]), caller, tool, timezone.now())
    return [decision.reason] if decision.verdict == Verdict.DENY else []


@transaction.atomic
def grant(actor: Actor, request_id: UUID, lasting: timedelta, comment: str) -> AccessRequest:
    tools, request = policy.current(actor).tools, _pending(actor, request_id)
    if request.tool not in tools:
        raise NotFound(f"There is no tool named {request.tool}, so this request can only be declined.")
    if request.opened_by_id == actor.principal.id and not actor.is_operator and admins.are_several(actor.workspace_id):
        raise Denied("This is your own request, so another admin must grant it.")
    wanted = _grant_for(request, tools[request.tool])
    wanted.expires_at = timezone.now() + lasting
    # It is there already if an earlier attempt became a proposal, which was then approved.
    made = Grant.objects.filter(workspace_id=actor.workspace_id, name=wanted.name).first()
    if made is None:
        changes.save(actor, wanted)
    request.granted_until = (made or wanted).expires_at
    return _settle(actor, request, Status.GRANTED, comment)


@transaction.atomic
def decline(actor: Actor, request_id: UUID, comment: str) -> AccessRequest:
    return _settle(actor, _pending(actor, request_id), Status.DECLINED, comment)


def _grant_for(request: AccessRequest, tool: Tool) -> Grant:
    """An agent has only what its owner has too, and it has its owner's grants. So the grant is the owner's.

    It keeps the approval policy and the budget of the grants that the call would have needed but for a condition.
    """
    owner = request.principal.owner
    keys = actors.as_if_active(request.principal, Surface.REST).principal.keys
    own = Grant.objects.filter(workspace=request.workspace_id, to__in=keys, connector=tool.connector_id)
    near = [grant for grant in own if Mention.of(Rule.of(grant), tool).in_allow]
    attended = max((g for g in near if g.approval_policy_id), key=lambda g: g.approval_priority, default=Grant())
    rates = {g: g.budget_calls / g.budget_period.total_seconds() for g in near if g.budget_calls and g.budget_period}
    budgeted = min(rates, key=rates.__getitem__, default=Grant())
    return Grant(
        name=f"request-{request.pk.hex[:12]}",
        to=owner.key,
        connector_id=tool.connector_id,
        allow=[tool.name],
        scopes=[str(tool.capability)],
        approval_policy_id=attended.approval_policy_id,
        approval_priority=attended.approval_priority,
        budget_calls=budgeted.budget_calls,
        budget_period=budgeted.budget_period,
    )


def _pending(actor: Actor, request_id: UUID) -> AccessRequest:
    changes.take_turn(actor)
    request = AccessRequest.objects.visible_to(actor).select_for_update().filter(pk=request_id).first()
    if request is None:
        raise NotFound("There is no such request, or you may not see it.")
    if request.status != Status.PENDING:
        raise Conflict(f"This request is {request.status} already.")
    return request


def _settle(actor: Actor, request: AccessRequest, status: str, comment: str) -> AccessRequest:
    request.status, request.comment = status, comment
    request.settled_by_id, request.settled_at = actor.principal.id, timezone.now()
    request.save()
    topic, subject = f"access_request.{status}", f"Your request for {request} is {status}"
    Entry(actor, topic, {"name": str(request), "note": comment}, request.pk).record()
    notify(
        actor.workspace_id, {request.opened_by_id} - {actor.principal.id}, topic, subject, request.get_absolute_url()
    )
    return request
