"""Takes a source out of all use, and puts it back. `Source.readable` is what keeps it from readers."""

from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from apps.core.actor import Actor
from apps.core.errors import Conflict, Denied, NotFound
from apps.gate import evidence
from apps.gate.models import Call
from apps.ledger import changes
from apps.ledger.redaction import redact
from apps.provenance.models import Detainee
from apps.sources import reliance
from apps.sources.models import Source


def overseen(actor: Actor, which: Q) -> Detainee:
    """The source, for staff and for its owner, who need not be able to read it."""
    sources = Detainee.objects.filter(which, workspace=actor.workspace_id)
    source = sources.select_related("connector", "ruling").first()
    if source and source.is_kept_by(actor):
        return source
    if sources.visible_to(actor).exists():
        raise Denied("Only staff and the source's owner may do this.")
    raise NotFound("There is no such source, or you may not see it.")


def in_charge_of(actor: Actor, source_id: UUID) -> Detainee:
    source = overseen(actor, Q(pk=source_id))
    if not source.may_be_changed_by(actor):
        raise Denied("Only admins, stewards and the source's owner quarantine it or release it.")
    return source


def would_lapse(source: Source) -> QuerySet[Call]:
    versions = reliance.versions_under(source.workspace_id, [source.pk])
    return evidence.relying_on(evidence.waiting(source.workspace_id), versions)


@transaction.atomic
def impose(actor: Actor, source_id: UUID, reason: str) -> int:
    """Returns how many calls lapsed. It only narrows access, so no guard or invalid setting can hold it up."""
    source = in_charge_of(actor, source_id)
    # The row first, so that no call is kept waiting while a sync has it.
    if not Source.objects.select_for_update(no_key=True).filter(pk=source.pk, quarantined_at=None).values("pk"):
        raise Conflict("This source is in quarantine already.")
    evidence.hold_off_calls(actor.workspace_id)
    Source.objects.filter(pk=source.pk).update(
        quarantined_at=timezone.now(), quarantine_reason=redact(reason), version=F("version") + 1
    )
    lapsed = evidence.lapse(actor, would_lapse(source), evidence.QUARANTINED)
    source.tell(actor, "quarantined", "was put in quarantine", reason=reason, lapsed=lapsed)
    return lapsed


def release(actor: Actor, source_id: UUID) -> None:
    source = in_charge_of(actor, source_id)
    if source.quarantined_at is None:
        raise Conflict("This source is not in quarantine.")
    source.quarantined_at, source.quarantine_reason = None, ""
    changes.save(actor, source)
