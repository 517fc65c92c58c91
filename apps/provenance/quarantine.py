"""Takes a source out of all use, and puts it back. `Source.readable` is what keeps it from readers."""

from collections.abc import Collection, Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from apps.connectors.models import Connector
from apps.core.actor import STAFF, Actor
from apps.core.errors import Conflict, Denied, NotFound
from apps.gate import evidence
from apps.gate.models import Call
from apps.ledger import changes
from apps.ledger.redaction import redact
from apps.provenance.models import Detainee
from apps.sources import reliance
from apps.sources.models import Source, SourceVersion
from apps.sources.publishing import Progress


def overseen(actor: Actor, which: Q) -> Detainee:
    """The source, for staff and for its owner, who need not be able to read it."""
    sources = Detainee.objects.filter(which, workspace=actor.workspace_id)
    source = sources.select_related("connector", "ruling").first()
    if source and (actor.has_role(STAFF) or source.is_owned_by(actor)):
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
    _mark(source, reason)
    lapsed = evidence.lapse(actor, would_lapse(source), evidence.QUARANTINED)
    source.tell(actor, "quarantined", "was put in quarantine", reason=reason, lapsed=lapsed)
    return lapsed


def release(actor: Actor, source_id: UUID) -> None:
    source = in_charge_of(actor, source_id)
    if source.quarantined_at is None:
        raise Conflict("This source is not in quarantine.")
    source.quarantined_at, source.quarantine_reason = None, ""
    changes.save(actor, source)


class Copies:
    """A quarantined file that is renamed or copied within its connector is quarantined as it arrives."""

    def replace(self, connector: Connector, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
        arrived = [version for version in versions if version.number == 1]
        if not arrived:
            return
        condemned = SourceVersion.objects.filter(
            Q(valid_until=None) | Q(valid_until__gte=F("source__quarantined_at")),
            source__workspace=connector.workspace_id,
            source__connector=connector,
            source__quarantined_at__isnull=False,
        )
        hashes = set(condemned.values_list("content_hash", flat=True))
        copies = [version.source_id for version in arrived if version.content_hash in hashes]
        # It names no other source, whose readers may not be this one's.
        reason = "It arrived with the same content as a source that is in quarantine."
        for copy in Detainee.objects.filter(pk__in=copies, quarantined_at=None).select_related("connector", "ruling"):
            _mark(copy, reason)
            copy.tell(Actor.system(copy.workspace_id), "quarantined", "was put in quarantine", reason=reason)

    def catch_up(self, connector_id: UUID, progress: Progress) -> None:
        return None


def _mark(source: Source, reason: str) -> None:
    Source.objects.filter(pk=source.pk).update(
        quarantined_at=timezone.now(), quarantine_reason=redact(reason), version=F("version") + 1
    )
