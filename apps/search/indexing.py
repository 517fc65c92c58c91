"""Keeps the chunks in step with the sources. Text is searchable by keyword at once; vectors follow."""

from collections.abc import Collection, Sequence
from uuid import UUID

from semantic_text_splitter import MarkdownSplitter

from apps.core import jsontext, sql
from apps.llm import embeddings
from apps.search import terms
from apps.search.models import Chunk
from apps.sources.models import SourceVersion
from apps.sources.publishing import Progress

CHUNK_CHARACTERS = (600, 1200)
EMBEDDING_BATCH = 128
NO_MODEL = "The embedding model could not be loaded, so search matches keywords only."

_splitter = MarkdownSplitter(CHUNK_CHARACTERS)
_COPY = "COPY search_chunk (source_id, version_id, start, text, terms, weights) FROM STDIN"
_EMBED = """
    UPDATE search_chunk SET embedding = given.vector::vector, embedded_by = %s
    FROM unnest(%s::bigint[], %s::text[]) AS given (id, vector) WHERE search_chunk.id = given.id
"""


def replace(connector: object, source_ids: Collection[UUID], versions: Sequence[SourceVersion]) -> None:
    Chunk.objects.filter(source__in=source_ids).delete()
    with sql.copy_in(_COPY) as copy:
        for version in versions:
            for start, text in _splitter.chunk_indices(version.text):
                counts = terms.count(_with_title(version.title, text))
                copy.write_row((version.source_id, version.pk, start, text, list(counts), terms.weights(counts)))


def catch_up(connector_id: UUID, progress: Progress) -> str | None:
    with sql.lock(f"embed:{connector_id}"):
        waiting = Chunk.objects.filter(source__connector=connector_id).exclude(embedded_by=embeddings.MODEL)
        done, total, last_id = 0, waiting.count(), 0
        rows = waiting.order_by("pk").values_list("pk", "version__title", "text")
        while batch := list(rows.filter(pk__gt=last_id)[:EMBEDDING_BATCH]):
            progress(done, total)
            try:
                vectors = embeddings.embed([_with_title(title, text) for _, title, text in batch], may_download=True)
            except embeddings.ModelUnavailable:
                return NO_MODEL
            sql.query(_EMBED, [embeddings.MODEL, [pk for pk, *_ in batch], list(map(jsontext.dumps, vectors))])
            done, last_id = done + len(batch), batch[-1][0]
        progress(done, total)
    return None


def _with_title(title: str, text: str) -> str:
    return f"{title}\n{text}"
