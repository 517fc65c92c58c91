"""A trigger lends a principal's rights to whatever the current version does, so to edit it is to use those rights."""

from apps.access import admins
from apps.core.actor import Actor
from apps.ledger import changes
from apps.workflows.definitions import publishing
from apps.workflows.format.definition import Definition
from apps.workflows.models import Workflow
from apps.workflows.triggers.models import Trigger


def borrows_rights(actor: Actor, workflow: Workflow, definition: Definition) -> str | None:
    """Unless the author could have made each of its triggers alone."""
    rights = changes.rights_of(actor)
    if rights.is_operator:
        return None
    triggers = Trigger.objects.filter(workflow__in=[workflow.pk, *publishing.around(workflow).values()])
    for trigger in triggers.select_related("run_as"):
        if not trigger.may_be_directed_by(rights) or _would_widen(rights, trigger):
            return "A trigger runs it with someone else's rights."
    return None


def _would_widen(actor: Actor, trigger: Trigger) -> bool:
    return len(admins.active(actor.workspace_id)) > 1 and any(trigger.gains_for(actor, None))
