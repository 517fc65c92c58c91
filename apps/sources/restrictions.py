"""Limits follow a source's content to the copies and new names that it gets. Nothing here ever widens one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from django.db.models import F, Q, QuerySet

from apps.connectors.checks import STALE_AFTER_SYNCS
from apps.connectors.kinds import SourceKind
from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.ledger.recording import Entry
from apps.sources import closures
from apps.sources.closures import Access
from apps.sources.models import CitationPolicy, Source, SourceVersion, Trust
from apps.sources.models.source import CAUTIONED, MARKED, QUARANTINED

MOST_COMPARED = 100
"""If more restricted sources than this vanish in a sync, any unknown text is taken to be theirs."""

_ACCESS = ("ruling_id", "inherits_readers", "readers", "sensitivity", "closure")

on_poisoned: list[Callable[[Source, Source], None]] = []
"""Each is given a source that has taken on a quarantined one's text, and that one, in the publisher's transaction."""


def follow_content(connector: Connector, versions: Sequence[SourceVersion], vanished: Q | None) -> None:
    """In the transaction that wrote the versions. `vanished` picks the sources that their sync did not find."""
    if connector.kind.built_in:
        return  # whatever generates an artifact names its readers
    sources = connector.sources.filter(current__isnull=False).exclude(kind=SourceKind.QUERY_RESULT).order_by()
    origins = sources.filter(MARKED | (vanished & Q(ruling__isnull=False)) if vanished else MARKED)
    if not origins.exists():
        return
    lineage, closed = _Lineage(sources, origins, versions, vanished), []
    for source in lineage.arrived:
        kin = lineage.twins(source) + lineage.lookalikes(source)
        if not source.quarantined_at and (poisoned := next((it for it in kin if it.quarantined_at), None)):
            for quarantine in on_poisoned:
                quarantine(source, poisoned)
        _carry_cautions(source, kin)
        if _restrict(source, lineage):
            closed.append(source)
    closures.announce(connector, closed)


class _Lineage:
    """Where the content of a batch may have come from."""

    def __init__(
        self,
        sources: QuerySet[Source],
        origins: QuerySet[Source],
        versions: Sequence[SourceVersion],
        vanished: Q | None,
    ) -> None:
        hashes, sync_id = {version.content_hash for version in versions}, versions[0].sync_id
        # A copy may have come in an earlier batch of the sync than its original.
        of_sync = Q(current__sync_id=sync_id) if sync_id else Q(current__in=versions)
        alike = list(_loaded(sources.filter(removed_at=None, current__content_hash__in=hashes), is_fresh=of_sync))
        self.arrived = [source for source in alike if source.is_fresh]
        self._known = {source.content for source in alike if not source.is_fresh}
        self._holders = defaultdict(list)
        for origin in _loaded(origins).annotate(held=F("versions__content_hash")).filter(held__in=hashes):
            self._holders[origin.held].append(origin)
        self._too_many_lost: list[Source] = []
        self._phrases: dict[Source, set[int]] = {}
        if vanished and any(map(self.is_unexplained, self.arrived)):
            moved = sources.filter(of_sync).values("current__content_hash")
            lost = origins.filter(vanished, removed_at=None).exclude(current__content_hash__in=moved)
            if lost.count() > MOST_COMPARED:
                self._too_many_lost = list(_loaded(lost).distinct(*_ACCESS))
                lost = lost.filter(QUARANTINED | CAUTIONED)
            self._phrases = {origin: _phrases(origin) for origin in _loaded(lost)}

    def twins(self, source: Any) -> list[Source]:
        """Those that have or had its text. What they only had counts for nothing if it is in use, as a form is."""
        return [
            origin
            for origin in self._holders[source.content]
            if origin != source
            and (
                origin.quarantined_at
                or source.content not in self._known
                or (origin.content == source.content and not origin.removed_at)
            )
        ]

    def is_unexplained(self, source: Any) -> bool:
        """Whether it could be an edited form of anything. Nothing is moved over a table."""
        can_arrive = source.number == 1 or source.kind != SourceKind.TABLE
        return can_arrive and source.content not in self._known and not self.twins(source)

    def lookalikes(self, source: Source) -> list[Source]:
        """The lost sources of which it has at least half."""
        own = _phrases(source) if self._phrases and self.is_unexplained(source) else set()
        return [origin for origin, theirs in self._phrases.items() if len(own & theirs) * 2 >= len(theirs) > 0]

    def suspects(self, source: Source) -> list[Source]:
        """The lost sources whose text it may hold. A tenth of the shorter one is enough."""
        own = _phrases(source) if self._phrases else set()
        return self._too_many_lost or [
            origin for origin, theirs in self._phrases.items() if len(own & theirs) * 10 >= min(len(own), len(theirs))
        ]


def _loaded(sources: QuerySet[Source], **more: Q) -> QuerySet[Any]:
    named = {"content": F("current__content_hash"), "number": F("current__number")}
    return sources.select_related("ruling").annotate(**named, **more)


def _phrases(source: Source) -> set[int]:
    text = Source.objects.values_list("current__text", flat=True).get(pk=source.pk) or ""
    words = re.findall(r"\w+", text.casefold())
    return set(map(hash, zip(words, words[1:], words[2:], strict=False) if len(words) > 2 else words))


def _restrict(source: Any, lineage: _Lineage) -> bool:
    """Returns whether it closed the source."""
    is_new, twins = source.number == 1, lineage.twins(source)
    if is_new and not source.inherits_readers and not source.closure:
        return False  # someone chose its readers before it came
    origins, place = lineage.suspects(source) if lineage.is_unexplained(source) else twins, Access.of_place(source)
    stricter = [origin for origin in origins if not place.is_within(Access.owed_to(origin))]
    if not stricter:
        return False
    if is_new and twins and not source.closure and not any(origin.closure for origin in stricter):
        _change(source, dict(_own_limits(source, stricter)), stricter[0])
    limit = Access.narrowest(map(Access.owed_to, stricter))
    return not Access.of_place(source).is_within(limit) and closures.close(source, stricter[0], limit)


def _own_limits(source: Source, twins: Sequence[Source]) -> Iterator[tuple[str, object]]:
    """What was set on the twins themselves, where that is narrower than what the source has."""
    place = Access.of_place(source)
    own = (Access(place.readers if twin.inherits_readers else twin.readers, twin.sensitivity or 0) for twin in twins)
    limit = Access.narrowest([place, *own])
    if limit.sensitivity > place.sensitivity:
        yield "sensitivity", limit.sensitivity
    if limit.readers and set(limit.readers) != set(place.readers):
        yield from {"inherits_readers": False, "readers": limit.readers}.items()


def _carry_cautions(source: Any, kin: Sequence[Source]) -> None:
    for origin in kin:
        fields = {name: getattr(origin, name) for name in _stricter_cautions(source, origin)}
        _change(source, fields, origin)


def _stricter_cautions(source: Any, origin: Source) -> Iterator[str]:
    warning = {"citation_policy": CitationPolicy.DO_NOT_CITE, "trust": Trust.UNVERIFIED, "strict_freshness": True}
    yield from (name for name, value in warning.items() if getattr(origin, name) == value != source.effective(name))
    if origin.limitations and not source.limitations:
        yield "limitations"
    sla = source.effective("freshness_sla") or source.connector.sync_every * STALE_AFTER_SYNCS
    if origin.freshness_sla and (
        origin.freshness_sla < sla or not (source.marker or source.effective("freshness_sla"))
    ):
        yield "freshness_sla"
    kept_for = source.effective("retention")
    # It would erase the earlier versions of a source that has some.
    if origin.retention is not None and source.number == 1 and (kept_for is None or origin.retention < kept_for):
        yield "retention"


def _change(source: Source, fields: dict[str, object], origin: Source) -> None:
    if fields:
        source.overwrite(**fields)
        told = {"name": source.external_id, "like": origin.external_id, "terms": sorted(fields)}
        Entry(Actor.system(source.workspace_id), "source.restricted", told, source.pk, source.connector_id).record()
