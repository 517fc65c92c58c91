"""Groups a connector's chunks into few segments, none too large to index at once."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction

from apps.core import sql
from apps.search.models import Segment
from apps.sources import publishing

LARGEST = 16_384
GROWTH = 4
"""A segment is merged with those smaller than itself, unless it is this many times as large as them all."""

_MERGE = """
    WITH parts AS (DELETE FROM search_segment WHERE id = ANY(%(parts)s) RETURNING *)
    INSERT INTO search_segment (id, connector_id, chunk_ids, size, language, embedded_by, has_holes)
    SELECT %(id)s, connector_id, ARRAY(SELECT unnest(chunk_ids) FROM parts ORDER BY 1), sum(size), language,
           CASE WHEN count(DISTINCT embedded_by) = 1 THEN min(embedded_by) ELSE '' END, bool_or(has_holes)
    FROM parts GROUP BY connector_id, language
"""
_CLOSE_HOLES = """
    WITH kept AS (
        SELECT id, ARRAY(SELECT id FROM search_chunk WHERE id = ANY(chunk_ids) ORDER BY id) AS ids
        FROM search_segment WHERE connector_id = %s AND has_holes
    )
    UPDATE search_segment SET id = gen_random_uuid(), chunk_ids = ids, size = cardinality(ids), has_holes = false
    FROM kept WHERE search_segment.id = kept.id
"""
_NOTE_HOLES = """
    UPDATE search_segment SET has_holes = true
    WHERE connector_id = %s AND NOT has_holes
      AND EXISTS (SELECT unnest(chunk_ids) INTERSECT SELECT unnest(%s::bigint[]))
"""
_ADD = """
    INSERT INTO search_segment (id, connector_id, chunk_ids, size, language, embedded_by, has_holes)
    VALUES (gen_random_uuid(), %s, %s::bigint[], %s, %s, '', false)
"""


def add(connector_id: UUID, chunk_ids: Sequence[int]) -> None:
    """In the publisher's turn."""
    for start in range(0, len(chunk_ids), LARGEST):
        ids = list(chunk_ids[start : start + LARGEST])
        sql.query(_ADD, [connector_id, ids, len(ids), settings.CORTEX_SEARCH_LANGUAGE])
    _merge(connector_id)


def note_holes(connector_id: UUID, deleted_chunk_ids: list[int]) -> None:
    sql.query(_NOTE_HOLES, [connector_id, deleted_chunk_ids])


@transaction.atomic
def close_holes(connector_id: UUID) -> None:
    publishing.take_turn(connector_id)
    sql.query(_CLOSE_HOLES, [connector_id])
    Segment.objects.filter(connector=connector_id, size=0).delete()
    _merge(connector_id)


@transaction.atomic
def renew(segment: Segment, **known: Any) -> None:
    """Under a new id, so that it is indexed again. One that was merged meanwhile has passed its needs on."""
    publishing.take_turn(segment.connector_id)
    Segment.objects.filter(pk=segment.pk).update(id=uuid4(), **known)


def _merge(connector_id: UUID) -> None:
    """Only rows change here. The merged segment is indexed when it is first needed."""
    alike = Segment.objects.filter(connector=connector_id, language=settings.CORTEX_SEARCH_LANGUAGE)
    parts: list[UUID] = []
    total = 0
    for pk, size in alike.filter(size__lt=LARGEST).order_by("size").values_list("pk", "size"):
        if total + size > LARGEST:
            break
        if size > GROWTH * total and len(parts) > 1:
            break
        parts, total = ([pk], size) if size > GROWTH * total else ([*parts, pk], total + size)
    if len(parts) > 1:
        sql.query(_MERGE, {"parts": parts, "id": uuid4()})
