"""Reads new versions into the graph once they have committed. It is one of `publishing.subscribers`."""

from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Subquery
from django.utils import timezone

from apps.adapters.models import Sync
from apps.connectors.models import Connector
from apps.core import jobs, sql
from apps.graph import store, vocabulary
from apps.graph.claims import Claim
from apps.graph.extraction import dictionaries
from apps.graph.extraction.metadata import Current
from apps.graph.extraction.models import Backlog, Coverage, ExtractionRun, Linking
from apps.graph.extraction.reading import Reader
from apps.sources.models import Source, SourceVersion
from apps.sources.publishing import Progress

EXTRACTOR = "patterns"
REVISION = 1
"""Raise it when an extractor's results change, and every source is read again."""
BATCH_SOURCES = 500
BATCH_CHARACTERS = 1_000_000
LARGE_BATCH = 100
MOST_PROBLEMS = 50

_PRESENT = "source.removed_at IS NULL AND source.kind <> 'query_result'"
_QUEUE_ALL = f"""
    INSERT INTO graph_backlog (connector_id, sources)
    SELECT %(connector)s, array_agg(id) FROM (
        SELECT id, row_number() OVER () AS place FROM sources_source source
        WHERE connector_id = %(connector)s AND {_PRESENT}
    ) numbered GROUP BY (place - 1) / {BATCH_SOURCES}
"""  # noqa: S608
_BACKLOG_SIZE = "SELECT coalesce(sum(cardinality(sources)), 0) FROM graph_backlog WHERE connector_id = %s"
_LENGTHS = """
    SELECT id, coalesce((SELECT length FROM sources_sourceversion WHERE id = current_id), 0)
    FROM sources_source WHERE id = ANY(%b)
"""
_CURRENT = f"""
    SELECT source.id, external_id, kind, document_type, read_as,
           coalesce(source.sensitivity, ruling.sensitivity, %s::smallint),
           (SELECT name FROM identity_principal WHERE id = coalesce(source.owner_id, ruling.owner_id, %s::uuid)),
           version.id, title, text, places, drawn_from, version.observed_at
    FROM sources_source source LEFT JOIN sources_ruling ruling ON ruling.id = ruling_id,
    LATERAL (SELECT * FROM sources_sourceversion WHERE id = current_id LIMIT 1) version
    WHERE source.id = ANY(%b) AND {_PRESENT}
"""  # noqa: S608
_HAVING_FACTS = """
    SELECT id FROM unnest(%b::uuid[]) given (id)
    WHERE EXISTS (SELECT FROM graph_assertion WHERE source_id = given.id AND extractor = %s AND retired_at IS NULL)
"""


def replace(connector: Connector, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
    """Whatever publishes a version sees to a `catch_up`. `apps.graph.following` retires what is removed."""
    if versions:
        queue(connector.pk, [version.source_id for version in versions])
    if len(versions) >= LARGE_BATCH:  # a second worker reads these while the sync goes on
        wake(connector.pk)


def queue(connector_id: UUID, source_ids: list[UUID]) -> None:
    sql.query("INSERT INTO graph_backlog (connector_id, sources) VALUES (%s, %b)", [connector_id, source_ids])


def catch_up(connector_id: UUID, progress: Progress, *, wait: bool = True) -> None:
    """Safe to cut off at any point: `progress` may raise."""
    with sql.lock(f"extract:{connector_id}", wait=wait) as ours:
        if not (ours and (connector := Connector.objects.filter(pk=connector_id).first())):
            return
        shelf = dictionaries.shelf(connector.workspace_id)
        _cover(connector, _edition(shelf))
        reader = Reader(connector, shelf)
        run = ExtractionRun(workspace_id=connector.workspace_id, connector=connector, revision=REVISION)
        [(total,)] = sql.query(_BACKLOG_SIZE, [connector_id])
        while due := _next(connector):
            if run.sources:
                progress(run.sources, max(total, run.sources))
            _read_some(run, reader, due)


def behind(workspace_id: UUID | None = None) -> list[UUID]:
    """The connectors that need `catch_up`, and have no sync that will do it."""
    syncing = Sync.objects.filter(finished_at=None).values("connector")
    connectors = Connector.objects.filter(enabled=True).exclude(pk__in=syncing)
    if workspace_id:
        connectors = connectors.filter(workspace=workspace_id)
    theirs = {"connector": OuterRef("pk")}
    rows = connectors.filter(Exists(Source.objects.filter(**theirs))).values_list(
        "pk",
        "workspace",
        Subquery(Coverage.objects.filter(**theirs).values("edition")),
        Exists(Backlog.objects.filter(**theirs)),
        Exists(Linking.objects.filter(**theirs, is_stale=True)),
    )
    editions = {workspace: _edition(dictionaries.shelf(workspace)) for workspace in {row[1] for row in rows}}
    return [pk for pk, workspace, edition, *work in rows if any(work) or edition != editions[workspace]]


def wake(connector_id: UUID) -> None:
    jobs.wake("apps.graph.extraction.tasks.extract", connector_id, "sync")


def _edition(shelf: dictionaries.Shelf) -> int:
    return vocabulary.digest(REVISION, shelf.edition)


@transaction.atomic
def _cover(connector: Connector, edition: int) -> None:
    if not Coverage.objects.filter(connector=connector, edition=edition).exists():
        Backlog.objects.filter(connector=connector).delete()
        sql.query(_QUEUE_ALL, {"connector": connector.pk})
        Coverage.objects.update_or_create(connector=connector, defaults={"edition": edition})


def _next(connector: Connector) -> Backlog | None:
    """Links are looked at again only once all else is read, so that no document is read more than twice."""
    if batch := Backlog.objects.filter(connector=connector).order_by("pk").first():
        return batch
    stale = list(
        Linking.objects.filter(connector=connector, is_stale=True).values_list("pk", flat=True)[:BATCH_SOURCES]
    )
    is_reading = stale and connector.syncs.filter(status=Sync.Status.READING).exists()
    return Backlog(sources=stale) if stale and not is_reading else None


@transaction.atomic
def _read_some(run: ExtractionRun, reader: Reader, batch: Backlog) -> None:
    connector, due, are_new = run.connector, batch.sources, batch.pk is not None
    lengths: dict[UUID, int] = dict(sql.query(_LENGTHS, [due]))
    count = max(1, sum(total <= BATCH_CHARACTERS for total in accumulate(lengths.get(pk, 0) for pk in due)))
    taken, left = due[:count], due[count:]
    if not are_new:
        Linking.objects.filter(pk__in=taken).delete()
    elif left:
        Backlog.objects.filter(pk=batch.pk).update(sources=left)
    else:
        batch.delete()
    sources = [
        Current(*row) for row in sql.query(_CURRENT, [connector.sensitivity, connector.owner_id, taken], binary=True)
    ]
    _record(run, sources, reader.read(sources, are_new=are_new))
    run.sources, run.ended_at = run.sources + count, timezone.now()
    run.problems = [f"{path}: {why}" for path, why in reader.problems.items()][:MOST_PROBLEMS]
    run.save()


def _record(run: ExtractionRun, sources: Sequence[Current], said: Mapping[UUID, list[Claim]]) -> None:
    """A source that says nothing, and said nothing before, is passed over."""
    spoke = {pk for (pk,) in sql.query(_HAVING_FACTS, [list(said), EXTRACTOR])}
    versions = {
        SourceVersion(id=one.version_id, source_id=one.source_id, text=one.text, observed_at=one.observed_at): claims
        for one in sources
        if (claims := said[one.source_id]) or one.source_id in spoke
    }
    if versions:
        store.record(run.workspace_id, EXTRACTOR, versions, run.pk)
