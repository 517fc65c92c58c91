"""The rows behind a result. A process keeps those that it has lately fetched, for as long as they are exact.

They lapse with the atlas, which any write to a source or an assertion replaces. What a source has from its rule, its
connector or the time is checked on each use, against the `standing` that the opening statement has just read.
"""

from collections import namedtuple
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar
from uuid import UUID

from django.db.models import Model
from django.db.models.base import ModelState
from django.db.models.expressions import RawSQL

from apps.connectors.models import Connector
from apps.core import sql
from apps.graph.retrieval.opening import STANDING, Opened, staleness_in
from apps.graph.retrieval.results import Support
from apps.sources import cautions
from apps.sources.models import Source, Staleness

M = TypeVar("M", bound=Model)
K = TypeVar("K")
V = TypeVar("V")

MOST_KEPT = 20_000

Stored = namedtuple(
    "Stored",
    "id source_id version_id via_id predicate value quote start end method status confidence sensitivity "
    "observed_at valid_from valid_until run_id retired_at retirement number uri call_id",
)
_OF_VERSION = ("number", "uri", "call_id")
_ASSERTIONS = f"""
    SELECT {", ".join(f'assertion."{name}"' for name in Stored._fields if name not in _OF_VERSION)}, version.*
    FROM unnest(%s::uuid[]) wanted (id),
        LATERAL (SELECT * FROM graph_assertion WHERE id = wanted.id AND erased_at IS NULL OFFSET 0) assertion,
        LATERAL (SELECT {", ".join(_OF_VERSION)} FROM sources_sourceversion
                 WHERE id = version_id AND removed_at IS NULL OFFSET 0) version
"""
_SOURCE = ["id", "connector_id", "current_id", "external_id", "limitations", "gaps", "permission", "problem"]
_SOURCE += ["marker", "observed_at", "profile"]
_TERMS = ["sensitivity", "trust", "citation_policy"]
_CONNECTOR = [column.attname for column in Connector._meta.concrete_fields if column.name not in {"config", "cursors"}]
_CONNECTORS = f"SELECT {', '.join(_CONNECTOR)} FROM connectors_connector WHERE id = ANY(%s)"


@dataclass(slots=True)
class Origin:
    source: Source
    """It holds its effective terms as its own."""
    standing: str
    staleness: Staleness
    warnings: list[str]
    supports: dict[bytes, Support] = field(default_factory=dict)
    """Its assertions, as they have been described."""


class Memory:
    def __init__(self) -> None:
        self.assertions: dict[bytes, Stored] = {}
        self.origins: dict[int, Origin] = {}
        self.connectors: dict[tuple[UUID, str], Connector] = {}


def recall(opened: Opened, ids: Collection[bytes]) -> tuple[dict[bytes, Stored], dict[int, Origin]]:
    """Those of these assertions whose sources are readable now, and the sources, by ids as integers."""
    memory = opened.kept.get(Memory)
    if not memory or len(memory.assertions) > MOST_KEPT:
        memory = opened.kept[Memory] = Memory()
    rows = _completed(memory.assertions, ids, _assertions)
    origins = _completed(
        memory.origins,
        {pk.int for row in rows.values() for pk in (row.source_id, row.via_id) if pk},
        lambda source_ids: _origins(opened, source_ids, memory),
        lambda origin: opened.standings.get(origin.source.profile) == origin.standing,
    )
    readable = {
        pk: row
        for pk, row in rows.items()
        if row.source_id.int in origins and (not row.via_id or row.via_id.int in origins)
    }
    return readable, origins


def bare(model: type[M], columns: dict[str, Any]) -> M:
    """Django's constructor would be the largest cost of a result."""
    row = object.__new__(model)
    vars(row).update(columns, _state=ModelState())
    return row


def _completed(
    kept: dict[K, V], keys: Collection[K], fetch: Callable[[list[K]], dict[K, V]], holds: Callable[[V], bool] = bool
) -> dict[K, V]:
    found = {key: one for key in keys if (one := kept.get(key)) and holds(one)}
    if missing := [key for key in keys if key not in found]:
        kept.update(fetched := fetch(missing))
        found |= fetched
    return found


def _assertions(ids: list[bytes]) -> dict[bytes, Stored]:
    rows = sql.query(_ASSERTIONS, [_array(map(bytes.hex, ids))], binary=True)
    return {row[0].bytes: Stored._make(row) for row in rows}


def _origins(opened: Opened, source_ids: list[int], memory: Memory) -> dict[int, Origin]:
    statement, parameters = _sources_statement()
    rows = sql.query(statement, [_array(f"{pk:032x}" for pk in source_ids), *parameters], binary=True)
    sources = [(bare(Source, dict(zip(_SOURCE + _TERMS, columns, strict=True))), last) for *columns, last in rows]
    sources = [(source, standing) for source, standing in sources if source.profile in opened.standings]
    connectors = _completed(memory.connectors, {(one.connector_id, standing) for one, standing in sources}, _connectors)
    found = {}
    for source, standing in sources:
        if connector := connectors.get((source.connector_id, standing)):
            source._state.fields_cache.update(connector=connector, ruling=None)
            staleness = staleness_in(standing)
            found[source.id.int] = Origin(source, standing, staleness, cautions.warnings(source, staleness))
    return found


def _connectors(keys: list[tuple[UUID, str]]) -> dict[tuple[UUID, str], Connector]:
    rows = sql.query(_CONNECTORS, [list({pk for pk, _ in keys})])
    found = {(one := bare(Connector, dict(zip(_CONNECTOR, row, strict=True)))).pk: one for row in rows}
    return {key: found[key[0]] for key in keys if key[0] in found}


@cache
def _sources_statement() -> tuple[str, tuple[Any, ...]]:
    one = Source.objects.filter(pk=RawSQL("wanted.id", [])).order_by()
    statement, parameters = one.values_list(*_SOURCE, *map(Source.term, _TERMS), STANDING).query.sql_with_params()
    return f"SELECT source.* FROM unnest(%s::uuid[]) wanted (id), LATERAL ({statement} OFFSET 0) source", parameters


def _array(ids: Iterable[str]) -> str:
    """psycopg takes several times as long to write a list."""
    return f"{{{','.join(ids)}}}"
