"""A search, from the query to the passages that its asker may have."""

from contextlib import suppress
from dataclasses import dataclass

from apps.connectors import health
from apps.core.actor import Actor
from apps.llm import embeddings
from apps.search import ranking, scopes, shelves
from apps.search.indexing import NO_MODEL
from apps.search.scopes import Filters, Passage
from apps.sources import cautions

FILLING_IN = "Some documents are still being indexed, and so far match by keyword only."


@dataclass(frozen=True)
class Found:
    passages: list[tuple[Passage, float]]
    warnings: list[str]


def find(actor: Actor, query: str, limit: int, filters: Filters) -> Found:
    vector, scope = None, scopes.of(actor, filters)
    with suppress(embeddings.ModelUnavailable):
        vector = embeddings.embed_query(query)
    opened = shelves.open_for(scope)
    connectors = scope.connectors(opened.connector_ids)
    warnings = [warning for connector in connectors.values() if (warning := health.warning(connector))]
    if opened.view.size and vector is None:
        warnings.append(NO_MODEL)
    elif opened.view.size_embedded < opened.view.size:
        warnings.append(FILLING_IN)
    unknown = sorted(set(filters.connectors) - {connector.name for connector in connectors.values()})
    warnings += [f"There is no connector named {name[:100]!r} whose documents you may read." for name in unknown]

    matches = ranking.rank(opened.shelf, opened.view, query, vector, limit)
    fetched = scope.passages([match.chunk_id for match in matches], connectors) if matches else {}
    passages = []
    for match in matches:
        if (passage := fetched.get(match.chunk_id)) is None:
            continue
        if cautions.is_too_stale(passage.source, passage.staleness):
            warnings.append(f"{passage.name} matches, but is withheld: it is {passage.staleness} and must be fresh.")
        else:
            passages.append((passage, match.score))
    return Found(passages, warnings)
