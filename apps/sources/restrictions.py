"""Readers and sensitivity that staff set on a source follow its content, so that renaming a file opens nothing."""

from collections.abc import Collection, Sequence

from django.db.models import Q

from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.ledger.recording import Entry
from apps.sources.models import Source

RESTRICTED = Q(inherits_readers=False) | Q(sensitivity__isnull=False)
CLOSED = "Closed until someone chooses its readers, because it may be {}, which is restricted, under a new name."


def follow_content(connector: Connector, arrived: Sequence[Source], vanished: Collection[str]) -> None:
    """For sources that have a new version, in its transaction. `vanished` are the items that the sync did not find."""
    if connector.kind.built_in:
        return  # whatever generates an artifact names its readers
    candidates = connector.sources.filter(RESTRICTED, current__isnull=False)
    restricted = set(candidates.select_related("current").defer("current__text"))
    if not restricted:
        return
    twins = {source.current.content_hash: source for source in restricted if source.current}
    lost = next((source for source in restricted if source.external_id in vanished), None)
    hashes = [source.current.content_hash for source in arrived if source.current]
    known = connector.sources.filter(current__content_hash__in=hashes).exclude(pk__in=[source.pk for source in arrived])
    open_already = set(known.values_list("current__content_hash", flat=True))
    for source in arrived:
        assert source.current is not None
        is_new, twin = source.current.number == 1, twins.get(source.current.content_hash)
        if source in restricted:
            continue
        if twin and is_new:
            _restrict(source, twin, twin.inherits_readers, twin.readers, twin.description)
        elif origin := twin or (lost if is_new and source.current.content_hash not in open_already else None):
            _restrict(source, origin, False, [], CLOSED.format(origin.external_id[-150:]))


def _restrict(source: Source, origin: Source, inherits_readers: bool, readers: list[str], description: str) -> None:
    Source.objects.filter(pk=source.pk).update(
        inherits_readers=inherits_readers,
        readers=readers,
        sensitivity=origin.sensitivity,
        description=description,
        version=source.version + 1,
    )
    details = {"name": source.external_id, "like": origin.external_id, "closed": not (inherits_readers or readers)}
    Entry(Actor.system(source.workspace_id), "source.restricted", details, source.pk, source.connector_id).record()
