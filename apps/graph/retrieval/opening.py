"""Begins each reading of the graph: one statement brings the atlas up to date and asks what the reader may see.

Like search, it returns only what was written since the last snapshot, and asks `Source.readable` of one source of each
profile. So revocation is immediate, and the cost does not grow with the graph.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast
from uuid import UUID

import numpy as np
from django.db.models import Func, TextField
from django.db.models.expressions import RawSQL

from apps.core import sql
from apps.core.actor import Actor
from apps.graph.retrieval import screening
from apps.graph.retrieval.atlas import NO_SOURCE, PACKED, PACKED_SOURCE, Atlas, Rows, Split, keep, short_id
from apps.graph.retrieval.sight import Sight
from apps.search import scopes, shelves
from apps.search.scopes import Filters
from apps.sources import cautions, freshness
from apps.sources.models import Source, Staleness

ATLASES_KEPT = 8
SIGHTS_KEPT = 64

STANDING = Func(
    freshness.staleness(),
    template="concat_ws(' ', %(expressions)s, connectors_connector.xmin, sources_ruling.xmin)",
    output_field=TextField(),
)
"""All that a source's own row leaves open: its staleness, and the last writes to its connector and its ruling.

It is the same for all sources of a profile.
"""

_PRESENT = """
    {sampled},
    admitted AS (SELECT sample.*, is_strict, state FROM sample, LATERAL ({readable} OFFSET 0) its (is_strict, state)),
    standing AS (SELECT * FROM graph_correction, given WHERE workspace_id = workspace AND undone_at IS NULL)
    SELECT now::text, pg_current_xact_id_if_assigned() IS NOT NULL,
        (SELECT json_agg(json_build_array(profile, is_strict, state)) FROM admitted),
        ARRAY(SELECT DISTINCT connector_id FROM admitted),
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
    standings: dict[int | None, str]
    """By profile, for the sources that the actor may read and rely on."""
    withholds: bool
    """Some readable source is left out, because it must be fresh and is not."""
    classified: Rows
    """The entities that staff gave a sensitivity."""
    kept: dict[Any, Any]
    """For what this reading fetches. It lapses with the atlas."""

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
        now, is_writing, admitted, connector_ids, classified, merges, listed, *written = _ask(asker, snapshot)
        splits = tuple(Split(entity, into, tuple(sources)) for entity, into, sources in listed or ())
        if snapshot is None or splits == atlas.splits:
            break
        snapshot = None
    atlas = (atlas if snapshot else Atlas(splits)).updated(*(packed or b"" for packed in written))
    if not is_writing:  # or it would keep what may yet be rolled back
        _known.pop(actor.workspace_id, None)
        keep(_known, actor.workspace_id, (now, atlas), ATLASES_KEPT)
    standings = {
        profile: standing
        for profile, is_strict, standing in admitted or ()
        if not (is_strict and staleness_in(standing) in cautions.OUT_OF_DATE)
    }
    profiles = tuple(standings)
    levels = np.frombuffer(classified or b"", [("number", ">i8"), ("level", ">i2")])
    masks = screening.masks_of(actor, connector_ids)
    within = frozenset(row[0] for row in sql.query(*listing)) if listing else None
    rights = (profiles, within, actor.clearance, classified, merges, masks)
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
        keep(atlas.kept, rights, sight, SIGHTS_KEPT)
    withholds = len(standings) < len(admitted or ())
    return Opened(actor, sight, standings, withholds, levels, {} if is_writing else atlas.fetched)


def staleness_in(standing: str) -> Staleness:
    return cast(Staleness, standing.partition(" ")[0])


def _ask(actor: Actor, snapshot: str | None) -> tuple[Any, ...]:
    statement, of_reader = _statement(actor.as_reader(), is_first=not snapshot)
    since = shelves.unseen_by(snapshot) if snapshot else []
    return sql.query(statement, [actor.workspace_id, *of_reader, *since, *since], binary=True, is_numbered=True)[0]


@lru_cache(maxsize=1024)
def _statement(reader: Actor, *, is_first: bool) -> tuple[str, tuple[Any, ...]]:
    """Numbered, since psycopg would parse one of this length again on every call."""
    sample = Source.objects.filter(Source.readable(reader), pk=RawSQL("sample.id", [])).order_by()
    readable, parameters = sample.values_list(Source.term("strict_freshness"), STANDING).query.sql_with_params()
    written = _ALL if is_first else _SINCE
    statement = _PRESENT.format(
        sampled=shelves.SAMPLED,
        readable=readable,
        source=PACKED_SOURCE,
        sources=written.format(table="sources_source"),
        assertion=PACKED,
        assertions=written.format(table="graph_assertion") + (" AND retired_at IS NULL" if is_first else ""),
    )
    return statement % tuple(f"${place + 1}" for place in range(statement.count("%s"))), parameters
