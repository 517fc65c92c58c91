from typing import Any

from django.core.exceptions import ValidationError
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from apps.core.actor import EVERYONE, Actor, Capability
from apps.grants.models import Grant
from apps.identity import workspaces
from apps.ledger import changes


@workspaces.furnishers.append
def grant_built_in_reads(operator: Actor) -> None:
    changes.save(operator, Grant(name="members", to=EVERYONE, allow=["*"], scopes=[Capability.READ.value]))


@receiver(pre_delete, sender="approvals.ApprovalPolicy")
def protect_named_policy(instance: Any, **_: Any) -> None:
    """What a foreign key would do, if one could point there."""
    if grant := Grant.objects.filter(approval_policy_id=instance.pk).first():
        raise ValidationError(f"The grant {grant} still uses this policy.")
