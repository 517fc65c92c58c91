from contextlib import suppress
from typing import Annotated
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from pydantic import Field, StringConstraints

from apps.connectors import health
from apps.connectors.models import Connector
from apps.core.actor import Actor, Capability
from apps.core.registry import Evidence, Input, Output, tool
from apps.llm import embeddings
from apps.search import ranking
from apps.search.indexing import NO_MODEL
from apps.search.models import Chunk
from apps.sources import masking
from apps.sources.citations import Citation, cite
from apps.sources.models import Source


class SearchRequest(Input):
    query: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]
    limit: int = Field(10, ge=1, le=ranking.CANDIDATES)
    connectors: list[str] | None = Field(None, max_length=100, description="Search only these, by name.")


class Hit(Output):
    source_id: UUID
    version_id: UUID
    external_id: str
    connector: str
    title: str
    text: str
    score: float
    citation: Citation


class SearchResult(Output):
    hits: list[Hit] = Field(description="The best passage of each source, best first.")
    warnings: list[str]


@tool(Capability.READ, listed_for_agents=True)
def search(actor: Actor, arguments: SearchRequest) -> SearchResult:
    """Search the company's documents that you may read. Each hit is a passage with a citation."""
    sources = Source.objects.filter(Source.readable(actor), removed_at=None, problem="")
    connectors = _connectors_behind(actor, sources, arguments.connectors)
    if arguments.connectors:
        sources = sources.filter(connector__in=connectors)
    vector = None
    with suppress(embeddings.ModelUnavailable):
        [vector] = embeddings.embed([arguments.query])
    matches = ranking.rank(sources, arguments.query, vector)[: arguments.limit] if connectors else []
    # Asked of the sources again, so that the text which leaves was readable when it was fetched.
    chunks = (
        Chunk.objects.filter(Source.readable(actor, "source__"))
        .select_related("source__connector", "version")
        .defer("terms", "weights", "embedding", "version__text")
        .in_bulk([match.chunk_id for match in matches])
    )
    hits = [_hit(actor, chunks[match.chunk_id], match.score) for match in matches if match.chunk_id in chunks]
    warnings = [*map(health.warning, connectors), NO_MODEL if connectors and vector is None else None]
    unknown = sorted(set(arguments.connectors or ()) - {connector.name for connector in connectors})
    warnings += [f"There is no connector named {name[:100]!r} whose documents you may read." for name in unknown]
    return SearchResult(hits=hits, warnings=list(filter(None, warnings))).drawn_from(
        Evidence(
            summary={"cited": [hit.citation.label for hit in hits]},
            source_versions=[hit.version_id for hit in hits],
            sensitivity=max((chunk.source.effective_sensitivity for chunk in chunks.values()), default=None),
        )
    )


def _connectors_behind(actor: Actor, sources: QuerySet[Source], names: list[str] | None) -> list[Connector]:
    """A connector with nothing for the actor to read looks the same as one that does not exist."""
    holds_readable = Exists(sources.filter(connector=OuterRef("pk")))
    connectors = Connector.objects.filter(holds_readable | Connector.readable(actor), workspace_id=actor.workspace_id)
    return [c for c in connectors if c.kind.has_documents and (not names or c.name in names)]


def _hit(actor: Actor, chunk: Chunk, score: float) -> Hit:
    source, version = chunk.source, chunk.version
    return Hit(
        source_id=source.pk,
        version_id=version.pk,
        external_id=source.external_id,
        connector=source.connector.name,
        title=masking.for_reader(actor, source.connector_id, version.title),
        text=masking.for_reader(actor, source.connector_id, chunk.text),
        score=round(score, 4),
        citation=cite(source, version, chunk.start, chunk.start + len(chunk.text)),
    )
