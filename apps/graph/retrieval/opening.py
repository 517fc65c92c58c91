"""Begins each reading of the graph: one statement brings the atlas up to date and asks what the reader may see.

Like search, it returns only what was written since the last snapshot, and asks `Source.readable` of one source of each
profile. So revocation is immediate, and the cost does not grow with the graph.
"""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

import numpy as np

from apps.core import sql
from apps.core.actor import Actor
from apps.graph.retrieval import screening
from apps.graph.retrieval.atlas import NO_SOURCE, PACKED, PACKED_SOURCE, Atlas, Rows, Split, short_id
from apps.graph.retrieval.sight import Sight
from apps.search import scopes, shelves
from apps.search.scopes import Filters

ATLASES_KEPT = 8
SIGHTS_KEPT = 64

_PRESENT = """
    {sampled},
    admitted AS (
        SELECT sample.*, EXISTS({is_usable} OFFSET 0) AS is_usable FROM sample, LATERAL ({is_readable} OFFSET 0) admits
    ),
    standing AS (SELECT * FROM graph_correction, given WHERE workspace_id = workspace AND undone_at IS NULL)
    SELECT now::text, pg_current_xact_id_if_assigned() IS NOT NULL,
        ARRAY(SELECT profile FROM admitted WHERE is_usable),
        ARRAY(SELECT DISTINCT connector_id FROM admitted),
        EXISTS(SELECT FROM admitted WHERE NOT is_usable),
        (SELECT string_agg(int8send(number) || int2send(sensitivity), '' ORDER BY number) FROM graph_entity
         WHERE workspace_id = workspace AND sensitivity > 0),
        (SELECT string_agg(int8send(entity) || int8send("into"), '' ORDER BY made_at) FROM standing
         WHERE kind = 'merge'),
        (SELECT json_agg(json_build_array(entity, "into", sources) ORDER BY made_at) FROM standing
         WHERE kind = 'split'),
        (SELECT string_agg({source}, '') FROM ({sources}) written),
        (SELECT string_agg({assertion}, '') FROM ({assertions}) written)
    FROM given
"""
_ALL = "SELECT * FROM {table} WHERE workspace_id = workspace"
# Ranges of transactions, whose bounds the planner cannot see: it then keeps one plan, and that one uses the index.
# They are those begun since the last snapshot, those that had not ended by then, and this very one.
_SINCE = f"""
    SELECT written.* FROM (
        SELECT %s, pg_snapshot_xmax(now)::text::bigint
        UNION ALL SELECT one, one + 1 FROM unnest((SELECT %s::bigint[])) one
        UNION ALL SELECT own, own + 1 FROM CAST(pg_current_xact_id_if_assigned()::text AS bigint) own
            WHERE own >= pg_snapshot_xmax(now)::text::bigint
    ) unseen (first, beyond), LATERAL ({_ALL} AND changed_in >= first AND changed_in < beyond OFFSET 0) written
"""

_known: dict[UUID, tuple[str, Atlas]] = {}


@dataclass(frozen=True)
class Opened:
    actor: Actor
    sight: Sight
    profiles: list[int]
    """Of the sources that the actor may read and rely on."""
    withholds: bool
    """Some readable source is left out, because it must be fresh and is not."""
    classified: Rows
    """The entities that staff gave a sensitivity."""

    def select(self, statement: str, parameters: sql.Parameters) -> Rows:
        """The readable rows, merged, of a statement that gives them `PACKED` into one value."""
        [(packed,)] = sql.query(statement, parameters, binary=True)
        rows = self.sight.atlas.unpack(packed or b"")
        return self.sight.merged(rows[self.sight.admits(rows)])

    def levels_of(self, numbers: list[int]) -> list[int]:
        if not len(self.classified):
            return []
        return list(self.classified["level"][np.isin(self.classified["number"], self.sight.members(numbers))].tolist())


def open_for(actor: Actor) -> Opened:
    snapshot, atlas = _known.get(actor.workspace_id, (None, Atlas()))
    # A run that is limited to single sources has them listed, since one no longer answers for its profile.
    listing = scopes.of(actor, Filters()).listing
    asker = actor.without_limits() if listing else actor
    while True:
        now, is_writing, profiles, connector_ids, withholds, classified, merges, listed, *written = _ask(
            asker, snapshot
        )
        splits = tuple(Split(entity, into, tuple(sources)) for entity, into, sources in listed or ())
        if snapshot is None or splits == atlas.splits:
            break
        snapshot = None
    atlas = (atlas if snapshot else Atlas(splits)).updated(*(packed or b"" for packed in written))
    if not is_writing:  # or it would keep what may yet be rolled back
        _known.pop(actor.workspace_id, None)
        _keep(_known, actor.workspace_id, (now, atlas), ATLASES_KEPT)
    levels = np.frombuffer(classified or b"", [("number", ">i8"), ("level", ">i2")])
    masks = screening.masks_of(actor, connector_ids)
    within = frozenset(row[0] for row in sql.query(*listing)) if listing else None
    rights = (tuple(profiles), within, actor.clearance, classified, merges, masks)
    if (sight := atlas.kept.get(rights)) is None:
        readable = np.append(np.isin(atlas.sources["profile"], np.array(profiles, np.int64)), False)
        if within is not None:
            readable &= np.isin(np.arange(len(readable)), [atlas.slot_of(pk) for pk in within])
        readable[NO_SOURCE] = True
        sight = Sight(
            atlas,
            readable,
            actor.clearance,
            classified=levels["number"][levels["level"] > actor.clearance].astype(np.int64),
            masked=np.sort(np.array([short_id(pk) for pk in screening.hidden(masks)], np.int64)),
            merges=np.frombuffer(merges or b"", ">i8").reshape(-1, 2).tolist(),
        )
        _keep(atlas.kept, rights, sight, SIGHTS_KEPT)
    return Opened(actor, sight, profiles, withholds, levels)


def _ask(actor: Actor, snapshot: str | None) -> tuple[Any, ...]:
    is_readable, of_readable = scopes.of(actor, Filters()).admits_sample
    is_usable, of_usable = scopes.of(actor, Filters(), without_withheld=True).admits_sample
    written, since = (_SINCE, shelves.unseen_by(snapshot)) if snapshot else (_ALL, [])
    statement = _PRESENT.format(
        sampled=shelves.SAMPLED,
        is_usable=is_usable,
        is_readable=is_readable,
        source=PACKED_SOURCE,
        sources=written.format(table="sources_source"),
        assertion=PACKED,
        assertions=written.format(table="graph_assertion") + ("" if snapshot else " AND retired_at IS NULL"),
    )
    parameters = [actor.workspace_id, *of_usable, *of_readable, *since, *since]
    return sql.query(statement, parameters, binary=True)[0]


def _keep(kept: dict[Any, Any], key: object, value: object, most: int) -> None:
    kept[key] = value
    for oldest in list(kept)[:-most]:
        kept.pop(oldest, None)
