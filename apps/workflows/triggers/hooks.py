from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.db.models import Q
from django.db.models.signals import pre_save
from django.dispatch import receiver

from apps.core import concerns
from apps.core.actor import Actor
from apps.core.concerns import Concern
from apps.core.errors import Denied
from apps.core.models import Secret
from apps.ledger import changes
from apps.ledger.recording import PHRASES
from apps.sources import publishing, watching
from apps.workflows.triggers import source_changes
from apps.workflows.triggers.models import SECRETS_ADDRESS, SHORTEST_KEY, Trigger

PHRASES |= {
    "trigger.failed": "could not start a run for the trigger {name}",
    "trigger.skipped": "skipped a time of the schedule {name}",
    "trigger.retried": "tried the failures of the trigger {name} again",
}

publishing.subscribers.append(source_changes)
watching.on_stale.append(source_changes.follow_staleness)


@concerns.finders.append
def find_failing_triggers(workspace_id: UUID) -> Iterator[Concern]:
    suspects = Trigger.objects.filter(Q(problem__gt="") | Q(secret__isnull=False), workspace=workspace_id, enabled=True)
    for trigger in suspects.select_related("secret"):
        if trigger.secret and not trigger.signing_key:
            needs = f"until the secret {trigger.secret} holds a key of at least {SHORTEST_KEY} bytes"
            yield Concern(trigger, f"The trigger {trigger} refuses every request {needs}.")
        elif trigger.problem:
            yield Concern(trigger, f"The trigger {trigger} could not start its latest run. {trigger.problem}")


@changes.guards.append
@contextmanager
def guard_signing_key(actor: Actor, change: changes.Change) -> Iterator[None]:
    """Whoever sets a webhook's key can start its runs."""
    triggers = Trigger.objects.filter(secret=change.record.pk) if isinstance(change.after, Secret) else ()
    for trigger in triggers:
        if not trigger.may_be_directed_by(actor):
            raise Denied(f"Its trigger runs as {trigger.run_as}, so the operator sets it, with `cortex secret set`.")
    yield


@receiver(pre_save, sender=Secret)
def keep_tied(instance: Secret, **_: Any) -> None:
    """A new value frees a secret that no connector uses. A webhook's must not become a connector's."""
    if not instance.address and Trigger.objects.filter(secret=instance.pk).exists():
        instance.address = SECRETS_ADDRESS
