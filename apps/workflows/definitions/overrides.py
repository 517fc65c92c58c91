"""An admin lets one published version run unattended, and takes that back."""

from django.db import transaction

from apps.core.actor import Actor, Capability, Role
from apps.core.errors import Conflict, Denied, Invalid
from apps.ledger import changes
from apps.workflows.definitions import publishing
from apps.workflows.models import Override, WorkflowVersion


def may_override(actor: Actor) -> bool:
    return not actor.is_agent and actor.has_role({Role.ADMIN}) and Capability.ADMIN in actor.scopes


@transaction.atomic
def give(actor: Actor, version: WorkflowVersion, reason: str) -> None:
    _take_turn(actor)
    if not (reason := reason.strip()):
        raise Invalid.from_fields({"reason": "Say why it is safe for this version to write without asking."})
    if version.status != WorkflowVersion.Status.PUBLISHED:
        raise Conflict(f"{version} is not published.")
    given = {"workspace_id": version.workspace_id, "given_by": actor.principal.id, "reason": reason}
    Override.objects.update_or_create(version=version, defaults=given)
    publishing.record(actor, version.workflow, "overridden", version, reason=reason)


@transaction.atomic
def remove(actor: Actor, version: WorkflowVersion) -> None:
    """Its runs that are under way are approval-gated from their next step."""
    _take_turn(actor)
    if Override.objects.filter(version=version).delete()[0]:
        publishing.record(actor, version.workflow, "override_removed", version)


def _take_turn(actor: Actor) -> None:
    if not may_override(actor):
        raise Denied("Only an admin, in person, decides whether a version may run unattended.")
    changes.take_turn(actor)
