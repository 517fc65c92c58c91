"""A process's picture of a workspace's index. Each search brings it up to date, and asks what the reader may see.

One statement does both, in one snapshot. It returns only the sources written since the last snapshot, and asks
`Source.readable` of one source of each profile, so its cost does not grow with the number of sources.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np
from numpy.typing import NDArray
from psycopg.types.numeric import Int8

from apps.core import sql
from apps.llm import embeddings
from apps.search import segment_files
from apps.search.scopes import Scope
from apps.search.segment_files import Indexed

K1, B = 1.2, 0.75
VIEWS_KEPT = 16
UNSEARCHED = 0

SAMPLED = """
    WITH RECURSIVE given AS (SELECT %s::uuid AS workspace, pg_current_snapshot() AS now),
    sample AS (
        (SELECT profile, id, connector_id FROM sources_source
         WHERE workspace_id = (SELECT workspace FROM given) AND profile IS NOT NULL ORDER BY profile LIMIT 1)
        UNION ALL
        SELECT next.* FROM sample, LATERAL (
            SELECT profile, id, connector_id FROM sources_source
            WHERE workspace_id = (SELECT workspace FROM given) AND profile > sample.profile ORDER BY profile LIMIT 1
        ) next
    )
"""
_PRESENT = """
    {sampled}, admitted AS (SELECT sample.* FROM sample, LATERAL ({admits_sample} OFFSET 0) admits)
    SELECT now::text,
        ARRAY(SELECT profile FROM admitted),
        ARRAY(SELECT id FROM admitted),
        ARRAY(SELECT DISTINCT connector_id FROM admitted),
        ARRAY(SELECT segment.id FROM search_segment segment
              JOIN connectors_connector connector ON connector.id = connector_id
              WHERE workspace_id = workspace ORDER BY 1),
        (SELECT string_agg(uuid_send(id) || uuid_send(coalesce(current_id, id)) || int8send(coalesce(profile, 0)), '')
         FROM ({written}) written WHERE kind <> 'query_result')
    FROM given
"""
_ALL = "SELECT * FROM sources_source WHERE workspace_id = workspace"
# The upper bound passes over the marks of another server, in a database that was restored from it.
_SINCE = f"""
    {_ALL} AND changed_in >= %s AND changed_in < pg_snapshot_xmax(now)::text::bigint
    UNION ALL {_ALL} AND changed_in = ANY(%s::bigint[])
"""
_LISTED = """
    SELECT connector_id, profile, (array_agg(id))[1], string_agg(substr(uuid_send(id), 1, 8), '' ORDER BY id)
    FROM ({listing}) listed GROUP BY 1, 2 ORDER BY 2
"""
_ENTRY = np.dtype({"names": ["source", "version", "profile"], "formats": ["<i8", "<i8", ">i8"], "offsets": [0, 16, 32]})


class View(NamedTuple):
    """The chunks that a reader may see. Rows are counted through all segments."""

    size: int
    damping: NDArray[np.float32]
    """BM25's term for each row's length. It is infinite outside the view, where a word then counts for nothing."""
    embedded: NDArray[np.bool_]
    size_embedded: int


class Shelf:
    def __init__(self, segments: dict[UUID, Indexed], catalogue: NDArray[Any]) -> None:
        self.by_id, self.catalogue = segments, catalogue
        self.segments = list(segments.values())
        self.starts = np.cumsum([0, *(len(segment.chunk_ids) for segment in self.segments)])
        self.chunk_ids, self.sources = self._joined("chunk_ids"), self._joined("sources")
        self._profiles = np.zeros(len(self.sources), np.int64)
        if len(catalogue):
            places = np.minimum(np.searchsorted(catalogue["source"].copy(), self.sources), len(catalogue) - 1)
            is_current = catalogue["version"][places] == self._joined("versions")
            self._profiles[is_current] = catalogue["profile"][places[is_current]]
        self.view = lru_cache(VIEWS_KEPT)(
            partial(_view, self._profiles, self.sources, self._joined("lengths"), self._joined("scales") > 0)
        )

    def _joined(self, name: str) -> NDArray[Any]:
        return np.concatenate([getattr(segment, name) for segment in self.segments] or [np.zeros(0, np.int64)])


@dataclass(frozen=True)
class Opened:
    shelf: Shelf
    view: View
    samples: list[UUID]
    """One source of each profile in the view."""
    connector_ids: set[UUID]
    """Those that hold something in the view."""


_known: dict[tuple[UUID, str], tuple[str, Shelf]] = {}


def open_for(scope: Scope) -> Opened:
    key = (scope.workspace_id, embeddings.model())
    while True:
        snapshot, shelf = _known.get(key, (None, None))
        admits_sample, parameters = scope.admits_sample
        statement = _PRESENT.format(sampled=SAMPLED, admits_sample=admits_sample, written=_SINCE if snapshot else _ALL)
        since = unseen_by(snapshot) if snapshot else []
        [(now, profiles, samples, connector_ids, segment_ids, written)] = sql.query(
            statement, [scope.workspace_id, *parameters, *since], binary=True
        )
        if shelf is None or written or segment_ids != list(shelf.by_id):
            try:
                shelf = _updated(shelf, segment_ids, written or b"")
            except segment_files.Replaced:
                continue
        _known[key] = (now, shelf)
        if scope.listing:
            return _of_listed(shelf, *scope.listing)
        return Opened(shelf, shelf.view(tuple(profiles)), samples, set(connector_ids))


def _of_listed(shelf: Shelf, listing: str, parameters: tuple[Any, ...]) -> Opened:
    rows = sql.query(_LISTED.format(listing=listing), parameters, binary=True)
    connector_ids, profiles, samples, listed = ([row[place] for row in rows] for place in range(4))
    return Opened(shelf, shelf.view(tuple(profiles), b"".join(listed)), samples, set(connector_ids))


def unseen_by(snapshot: str) -> list[Any]:
    """The first transaction that had not begun, and those that had not ended."""
    _, first_unbegun, unended = snapshot.split(":")
    return [Int8(int(first_unbegun)), f"{{{unended}}}"]


def _updated(shelf: Shelf | None, segment_ids: list[UUID], written: bytes) -> Shelf:
    loaded = shelf.by_id if shelf else {}
    segments = {pk: loaded[pk] if pk in loaded else segment_files.load(pk) for pk in segment_ids}
    entries = np.frombuffer(written, _ENTRY).astype([(name, np.int64) for name in _ENTRY.names or ()])
    if shelf:
        entries = np.concatenate([shelf.catalogue[~np.isin(shelf.catalogue["source"], entries["source"])], entries])
    entries = entries[entries["profile"] != UNSEARCHED]
    return Shelf(segments, entries[np.argsort(entries["source"], kind="stable")])


def _view(
    profiles: NDArray[np.int64],
    sources: NDArray[np.int64],
    lengths: NDArray[np.float32],
    embedded: NDArray[np.bool_],
    admitted: tuple[int, ...],
    listed: bytes | None = None,
) -> View:
    within = np.isin(profiles, np.array(admitted, np.int64))
    if listed is not None:
        within &= np.isin(sources, np.frombuffer(listed, "<i8"))
    count = int(np.count_nonzero(within))
    usual_length = max(float(lengths[within].sum(dtype=np.float64)) / max(count, 1), 1)
    damping = np.where(within, K1 * (1 - B + B * lengths / usual_length), np.inf).astype(np.float32)
    return View(count, damping, within & embedded, int(np.count_nonzero(within & embedded)))
