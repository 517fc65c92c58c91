"""Readers, sensitivity and a quarantine follow a source's content, so that renaming a file opens nothing."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from django.db.models import F, Q
from django.utils import timezone

from apps.connectors.models import Connector
from apps.core.actor import EVERYONE, Actor
from apps.ledger.recording import Entry
from apps.sources.models import Source

RESTRICTED = Q(inherits_readers=False) | Q(sensitivity__isnull=False)
QUARANTINED = Q(quarantined_at__isnull=False)
CLOSED = "Closed until someone chooses its readers, because it may be {}, which is restricted, under a new name."


def first_restricted(connector: Connector, pages: Iterable[Collection[str]]) -> list[str]:
    """All that `follow_content` needs to know of the items that a sync did not find."""
    restricted = connector.sources.filter(RESTRICTED, current__isnull=False).values_list("external_id", flat=True)
    return next(filter(None, (list(restricted.filter(external_id__in=page)[:1]) for page in pages)), [])


def follow_content(connector: Connector, arrived: Sequence[Source], vanished: Collection[str]) -> None:
    """For sources that have a new version, in its transaction. `vanished` are items that the sync did not find.

    Only what was set on a source itself follows. What a rule sets belongs to the path, and stays there.
    """
    if connector.kind.built_in:
        return  # whatever generates an artifact names its readers
    versions = {source: source.current for source in arrived if source.current}
    hashes = [version.content_hash for version in versions.values()]
    marked = connector.sources.filter(RESTRICTED | QUARANTINED, current__isnull=False)
    if not marked.exists():
        return
    # The strictest twin is the last, and counts.
    alike = marked.filter(current__content_hash__in=hashes).annotate(content=F("current__content_hash"))
    alike = alike.order_by("-inherits_readers", F("sensitivity").asc(nulls_first=True))
    twins = {source.content: source for source in alike.filter(RESTRICTED)}
    poisoned = {source.content: source for source in alike.filter(QUARANTINED)}
    lost = marked.filter(RESTRICTED, external_id__in=vanished).first()
    known = connector.sources.filter(current__content_hash__in=hashes).exclude(pk__in=[source.pk for source in arrived])
    open_already = set(known.values_list("current__content_hash", flat=True)) if lost else set()
    for source, version in versions.items():
        is_new, twin = version.number == 1, twins.get(version.content_hash)
        if version.content_hash in poisoned and not source.quarantined_at:
            _quarantine(source, poisoned[version.content_hash])
        if not source.inherits_readers or source.sensitivity is not None:
            continue
        if twin and is_new:
            _restrict(source, twin, twin.inherits_readers, twin.readers, twin.description)
        elif origin := twin or (lost if is_new and version.content_hash not in open_already else None):
            _restrict(source, origin, False, [], CLOSED.format(origin.external_id[-150:]))


def _restrict(source: Source, origin: Source, inherits_readers: bool, readers: list[str], description: str) -> None:
    # A source's own terms come before its rules', so they must not undercut those of its new place.
    level, by_rule = origin.sensitivity, source.ruling.sensitivity if source.ruling else None
    sensitivity = level if level is None or by_rule is None else max(level, by_rule)
    if not inherits_readers and (place := source.ruling) and place != origin.ruling and not place.inherits_readers:
        readers = _common(readers, place.readers)
    terms = {"inherits_readers": inherits_readers, "readers": readers, "sensitivity": sensitivity}
    details = {"like": origin.external_id, "closed": not (inherits_readers or readers)}
    _change(source, terms | {"description": description}, "source.restricted", details)


def _common(ours: list[str], theirs: list[str]) -> list[str]:
    if EVERYONE in ours or EVERYONE in theirs:
        return theirs if EVERYONE in ours else ours
    return [key for key in ours if key in theirs]


def _quarantine(source: Source, origin: Source) -> None:
    fields = {"quarantined_at": timezone.now(), "quarantine_reason": origin.quarantine_reason}
    _change(source, fields, "source.quarantine_followed", {"like": origin.external_id})


def _change(source: Source, fields: Mapping[str, object], event: str, details: Mapping[str, object]) -> None:
    Source.objects.filter(pk=source.pk).update(**fields, version=F("version") + 1)
    vars(source).update(fields, version=source.version + 1)
    payload = {"name": source.external_id, **details}
    Entry(Actor.system(source.workspace_id), event, payload, source.pk, source.connector_id).record()
