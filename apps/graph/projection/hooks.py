from collections.abc import Iterator
from uuid import UUID

from apps.core import concerns
from apps.core.concerns import Concern
from apps.graph import store
from apps.graph.projection import log, status
from apps.ledger.recording import PHRASES

PHRASES |= {
    "projection.started": "began to fill Neo4j afresh",
    "projection.stopped": "stopped updating Neo4j",
}

store.listeners.append(log.hear)


@concerns.finders.append
def find_lagging_projection(workspace_id: UUID) -> Iterator[Concern]:
    for lag in map(status.lag_of, status.with_lag().filter(pk=workspace_id)):
        if status.needs_attention(lag):
            yield Concern("/graph/neo4j/", lag.summary)
