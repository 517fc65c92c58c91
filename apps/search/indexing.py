"""Keeps the chunks in step with the sources. Text is searchable by keyword at once; vectors follow."""

import hashlib
import time
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
from uuid import UUID

import numpy as np
from django.conf import settings
from django.db import transaction
from django.db.models import Q

from apps.adapters.models import Sync
from apps.connectors.kinds import SourceKind
from apps.connectors.models import Connector
from apps.core import sql
from apps.llm import embeddings
from apps.search import passages, segment_files, segments, terms
from apps.search.models import Segment
from apps.sources.models import SourceVersion
from apps.sources.publishing import Progress

EMBEDDING_BATCH = 128
SHOW_VECTORS_EVERY_SECONDS = 20
NO_MODEL = "The embedding model cannot be had, so search matches keywords only."

_COPY_CHUNKS = "COPY search_chunk (source_id, version_id, start, text, terms, digest) FROM STDIN (FORMAT BINARY)"
_COPY_VECTORS = "COPY search_embedding (connector_id, digest, model, vector) FROM STDIN (FORMAT BINARY)"
_CHUNKS_OF = "SELECT ARRAY(SELECT id FROM search_chunk WHERE source_id = ANY(%s) ORDER BY id)"
_LACKING_VECTORS = """
    SELECT min(chunk.id) FROM search_segment segment, unnest(chunk_ids) wanted
    JOIN search_chunk chunk ON chunk.id = wanted
    WHERE segment.id = %s AND (
        SELECT model FROM search_embedding WHERE connector_id = segment.connector_id AND digest = chunk.digest
    ) IS DISTINCT FROM %s
    GROUP BY digest ORDER BY 1
"""
_TEXTS = """
    SELECT chunk.id, digest, start, chunk.text, (SELECT title FROM sources_sourceversion WHERE id = version_id),
           (SELECT external_id FROM sources_source WHERE id = source_id)
    FROM search_chunk chunk WHERE id = ANY(%s)
"""
_SET_TERMS = """
    UPDATE search_chunk SET terms = given.terms
    FROM unnest(%s::bigint[], %s::bytea[]) AS given (id, terms) WHERE search_chunk.id = given.id
"""
_DROP_VECTORS = "DELETE FROM search_embedding WHERE connector_id = %s AND digest = ANY(%s)"
_DROP_UNUSED_VECTORS = """
    DELETE FROM search_embedding vector WHERE connector_id = %(connector)s AND NOT EXISTS (
        SELECT FROM search_chunk JOIN sources_source source ON source.id = source_id
        WHERE source.connector_id = %(connector)s AND digest = vector.digest
    )
"""


def replace(connector: Connector, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
    if source_ids:
        gone = sql.query("DELETE FROM search_chunk WHERE source_id = ANY(%s) RETURNING id", [list(source_ids)])
        segments.note_holes(connector.pk, [pk for (pk,) in gone])
    if searched := [version for version in versions if version.source.kind != SourceKind.QUERY_RESULT]:
        with sql.copy_in(_COPY_CHUNKS) as copy:
            copy.set_types(["uuid", "uuid", "int4", "text", "bytea", "bytea"])
            for version in searched:
                for start, text in passages.of(version):
                    found = _terms(version.source.external_id, version.title, start, text)
                    digest = hashlib.sha256(_with_title(version.title, text).encode()).digest()[:16]
                    copy.write_row((version.source_id, version.pk, start, text, found, digest))
        [(added,)] = sql.query(_CHUNKS_OF, [[version.source_id for version in searched]])
        segments.add(connector.pk, added)


def catch_up(connector_id: UUID, progress: Progress) -> str | None:
    """Safe to cut off at any point: `progress` may raise."""
    with sql.lock(f"index:{connector_id}"):
        theirs = Segment.objects.filter(connector=connector_id).order_by("size")
        had_holes, warning = theirs.filter(has_holes=True).exists(), None
        while segment := theirs.exclude(language=settings.CORTEX_SEARCH_LANGUAGE).first():
            _analyse_again(segment)
            progress(0, 0)
        try:
            _embed(connector_id, progress)
        except embeddings.ModelUnavailable:
            warning = NO_MODEL
        if had_holes:
            sql.query(_DROP_UNUSED_VECTORS, {"connector": connector_id})
            segments.close_holes(connector_id)
        segment_files.prepare(list(theirs.values_list("pk", flat=True)))
    return warning


def behind() -> list[UUID]:
    """The connectors that need `catch_up`, and have no sync that will do it."""
    done = Q(embedded_by=embeddings.model(), language=settings.CORTEX_SEARCH_LANGUAGE, has_holes=False)
    syncing = Sync.objects.filter(finished_at=None).values("connector")
    lagging = Segment.objects.filter(~done, connector__enabled=True).exclude(connector__in=syncing)
    return list(lagging.values_list("connector", flat=True).distinct())


def _analyse_again(segment: Segment) -> None:
    for ids in _batches(segment.chunk_ids, 1000):
        found = {pk: _terms(name, title, start, text) for pk, _, start, text, title, name in sql.query(_TEXTS, [ids])}
        sql.query(_SET_TERMS, [list(found), list(found.values())])
    segments.renew(segment, language=settings.CORTEX_SEARCH_LANGUAGE)


def _embed(connector_id: UUID, progress: Progress) -> None:
    waiting = Segment.objects.filter(connector=connector_id).exclude(embedded_by=embeddings.model())
    while segment := waiting.defer("chunk_ids").order_by("size").first():
        lacking = [pk for (pk,) in sql.query(_LACKING_VECTORS, [segment.pk, embeddings.model()])]
        sizes = Segment.objects.filter(connector=connector_id).exclude(pk=segment.pk).values_list("size", "embedded_by")
        total = segment.size + sum(size for size, _ in sizes)
        done = total - len(lacking) - sum(size for size, model in sizes if model != embeddings.model())
        with closing(_fill(segment, lacking)) as steps:
            for embedded in steps:
                progress(done + embedded, total)


def _fill(segment: Segment, lacking: list[int]) -> Generator[int, None, None]:
    """Stops after a while, and however it stops, renews the segment so that searches get the vectors made so far."""
    done, until = 0, time.monotonic() + SHOW_VECTORS_EVERY_SECONDS
    try:
        for ids in _batches(lacking, EMBEDDING_BATCH):
            _store_vectors(segment.connector_id, ids)
            done += len(ids)
            yield done
            if time.monotonic() > until:
                break
    finally:
        if done or not lacking:
            segments.renew(segment, embedded_by=embeddings.model() if done == len(lacking) else "")


def _store_vectors(connector_id: UUID, chunk_ids: list[int]) -> None:
    texts = {digest: _with_title(title, text) for _, digest, _, text, title, _ in sql.query(_TEXTS, [chunk_ids])}
    if not texts:
        return
    vectors, model = embeddings.embed_passages(list(texts.values())).astype(">f2"), embeddings.model()
    header = np.array([vectors.shape[1], 0], ">u2").tobytes()  # of a halfvec, as COPY takes one
    with transaction.atomic():
        sql.query(_DROP_VECTORS, [connector_id, list(texts)])
        with sql.copy_in(_COPY_VECTORS) as copy:
            copy.set_types(["uuid", "uuid", "text", "bytea"])
            for digest, vector in zip(texts, vectors, strict=True):
                copy.write_row((connector_id, digest, model, header + vector.tobytes()))


def _terms(external_id: str, title: str, start: int, text: str) -> bytes:
    """A file's name leads to its opening passage."""
    name = "" if start else external_id.rpartition("/")[2].rsplit(".", 1)[0]
    return terms.of(f"{name if name != title else ''} {_with_title(title, text)}")


def _with_title(title: str, text: str) -> str:
    opening = text.lstrip("# ")
    return opening if opening.startswith(title) else f"{title}\n{text}"


def _batches(ids: list[int], size: int) -> Iterator[list[int]]:
    return (ids[start : start + size] for start in range(0, len(ids), size))
