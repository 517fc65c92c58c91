"""A search, from the query to the passages that its asker may have."""

from contextlib import suppress
from dataclasses import dataclass

from apps.connectors import health
from apps.core.actor import Actor
from apps.llm import embeddings
from apps.search import ranking, scopes, shelves
from apps.search.indexing import NO_MODEL
from apps.search.scopes import Filters, Passage, Scope
from apps.search.shelves import Opened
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

    def ranked(within: Scope, index: Opened) -> list[tuple[Passage, float]]:
        matches = ranking.rank(index.shelf, index.view, query, vector, limit)
        fetched = within.passages([match.chunk_id for match in matches], connectors) if matches else {}
        return [(fetched[match.chunk_id], match.score) for match in matches if match.chunk_id in fetched]

    passages = ranked(scope, opened)
    if withheld := [passage for passage, _ in passages if cautions.is_too_stale(passage.source, passage.staleness)]:
        warnings += [f"{it.name} matches, but is withheld: it is {it.staleness} and must be fresh." for it in withheld]
        usable = scopes.of(actor, filters, without_withheld=True)
        passages = ranked(usable, shelves.open_for(usable))
    if absent := ranking.absent_identifiers(opened.shelf, opened.view, query):
        warnings.append(f"Nothing that was searched holds {', '.join(absent)} exactly.")
    return Found(passages, warnings)
