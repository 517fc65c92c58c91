"""Ranks the sources that an actor may read, by BM25 and by meaning.

Everything is computed over readable chunks alone, term statistics too, so what someone may not read
affects neither their results nor their scores.
"""

from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from apps.core import jsontext, sql
from apps.llm import embeddings
from apps.search import terms
from apps.sources.models import Source

CANDIDATES = 100
# Below this, a passage that shares no word with the query is noise.
LEAST_SIMILARITY = 0.25

_BY_KEYWORD = f"""
    WITH readable AS MATERIALIZED ({{readable}}),
    matching AS MATERIALIZED (
        SELECT id, source_id, terms, weights FROM search_chunk
        WHERE terms && %s::int[] AND source_id IN (SELECT * FROM readable)
    ),
    corpus AS (SELECT count(*) AS size FROM search_chunk WHERE source_id IN (SELECT * FROM readable)),
    frequencies AS (
        SELECT term, count(*) AS chunks FROM unnest(%s::int[]) term JOIN matching ON term = ANY(terms) GROUP BY term
    ),
    idf AS MATERIALIZED (
        SELECT ('{{{{' || string_agg(term || ':' || ln(1 + (size - chunks + 0.5) / (chunks + 0.5))::real, ',')
                || '}}}}/{terms.DIMENSIONS}')::sparsevec AS weights
        FROM frequencies, corpus
    )
    SELECT * FROM (
        SELECT DISTINCT ON (source_id) source_id, id, -(matching.weights <#> idf.weights) AS score
        FROM matching, idf ORDER BY source_id, score DESC, id
    ) best ORDER BY score DESC, id LIMIT {CANDIDATES}
"""  # noqa: S608 - constants of this app
_BY_MEANING = f"""
    SELECT * FROM (
        SELECT DISTINCT ON (source_id) source_id, id, -(embedding <#> %s::vector) AS score FROM search_chunk
        WHERE embedded_by = %s AND source_id IN ({{readable}}) ORDER BY source_id, score DESC, id
    ) best ORDER BY score DESC, id LIMIT {CANDIDATES}
"""  # noqa: S608


@dataclass(frozen=True, slots=True)
class Match:
    chunk_id: int
    score: float


def rank(sources: QuerySet[Source], query: str, vector: list[float] | None) -> list[Match]:
    """The best passage of each matching source, best first, scored from 0 to 1."""
    readable, parameters = sources.order_by().values("pk").query.sql_with_params()
    wanted = list(terms.count(query))
    by_keyword = _fetch(_BY_KEYWORD.format(readable=readable), [*parameters, wanted, wanted]) if wanted else {}
    if vector is None:
        return _fuse([by_keyword], set(by_keyword))
    by_meaning = _fetch(_BY_MEANING.format(readable=readable), [jsontext.dumps(vector), embeddings.MODEL, *parameters])
    similar = {source for source, match in by_meaning.items() if match.score >= LEAST_SIMILARITY}
    return _fuse([by_keyword, by_meaning], by_keyword.keys() | similar)


def _fetch(statement: str, parameters: list[object]) -> dict[UUID, Match]:
    return {source_id: Match(chunk_id, score) for source_id, chunk_id, score in sql.query(statement, parameters)}


def _fuse(rankings: list[dict[UUID, Match]], sources: set[UUID]) -> list[Match]:
    """The mean of the scores, each scaled over its own ranking. The passage is from the one that scores higher."""
    scaled = [_scaled(ranking) for ranking in rankings]
    fused = []
    for source in sources:
        matches = [ranking[source] for ranking in scaled if source in ranking]
        best = max(matches, key=lambda match: match.score)
        fused.append(Match(best.chunk_id, sum(match.score for match in matches) / len(rankings)))
    return sorted(fused, key=lambda match: (-match.score, match.chunk_id))


def _scaled(ranking: dict[UUID, Match]) -> dict[UUID, Match]:
    scores = [match.score for match in ranking.values()]
    # A ranking that is not full has left out only what scored nothing.
    low, high = min(scores) if len(scores) == CANDIDATES else 0, max(scores, default=0)
    return {
        source: Match(match.chunk_id, max(0, match.score - low) / (high - low) if high > low else 1)
        for source, match in ranking.items()
    }
