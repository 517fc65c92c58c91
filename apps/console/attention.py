"""What is wrong in a workspace and how to mend it, for the dashboard, `cortex apply` and `cortex doctor`."""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Model

from apps.connectors.bound import WITHHELD
from apps.connectors.models import Connector, ToolBinding
from apps.core.actor import Capability, Role
from apps.core.models import Workspace
from apps.gate.models import Call
from apps.identity.models import Principal


@dataclass(frozen=True)
class Concern:
    about: Model
    text: str


def concerns(workspace_id: UUID) -> Iterator[Concern]:
    connectors = Connector.objects.filter(workspace_id=workspace_id, enabled=True).select_related("secret")
    for connector in connectors:
        if not connector.readers:
            yield Concern(connector, f"The connector {connector} has no readers, so nobody can use it.")
        if connector.secret and not connector.secret.has_value:
            yield Concern(connector.secret, f"The secret {connector.secret} has no value. Run `cortex secret set`.")
        if connector.health == Connector.Health.DOWN:
            yield Concern(connector, f"The connector {connector} is down. {connector.problem}")
    bindings = list(ToolBinding.objects.filter(connector__in=connectors, enabled=True).select_related("connector"))
    for binding in bindings:
        if binding.status != "ready" and binding.connector.synced_at:
            yield Concern(binding, f"{binding}: {WITHHELD[binding.status]} {binding.problem}".strip())
    unassigned = [b for b in bindings if b.capability != Capability.READ and not b.approval_policy_id]
    if unassigned and not _has_approver(workspace_id):
        yield Concern(unassigned[0], f"Nobody has the approver role, so calls to {unassigned[0]} can only expire.")
    in_doubt = Call.objects.filter(workspace_id=workspace_id, status=Call.Status.OUTCOME_UNKNOWN)
    for call in in_doubt.select_related("principal")[:10]:
        yield Concern(call, f"The outcome of {call} is unknown. Check the outside system to see if it took effect.")


def _has_approver(workspace_id: UUID) -> bool:
    approvers = Principal.objects.filter(workspace_id=workspace_id, roles__contains=[Role.APPROVER], suspended=False)
    return approvers.exists() or Workspace.objects.filter(pk=workspace_id, kind=Workspace.Kind.PERSONAL).exists()
