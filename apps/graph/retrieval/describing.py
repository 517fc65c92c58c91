"""Gives numbers their names, and facts their evidence. Text is fetched only from sources that are readable now."""

from collections import namedtuple
from collections.abc import Collection, Iterable
from functools import cache
from typing import Any, NamedTuple, TypeVar

from django.db.models import Model
from django.db.models.base import ModelState
from django.db.models.expressions import RawSQL

from apps.connectors import health
from apps.connectors.models import Connector
from apps.core import sql
from apps.core.registry import Evidence
from apps.graph import vocabulary
from apps.graph.models import Method, Status
from apps.graph.retrieval.atlas import NO_OBJECT
from apps.graph.retrieval.opening import Opened
from apps.graph.retrieval.results import Fact, Node, Support
from apps.graph.retrieval.walking import Edge, Key
from apps.sources import cautions, freshness
from apps.sources.citations import cite
from apps.sources.models import Source, SourceVersion, Staleness

M = TypeVar("M", bound=Model)

WITHHELD = "Some sources are left out, because they must be fresh and are not."
OUTDATED = "This source has changed since, and its new version has not been read yet."
UNCONFIRMED = "An agent or a model read this in the source, and no person has confirmed it."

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
_SOURCE += ["marker", "observed_at"]
_TERMS = ["sensitivity", "trust", "citation_policy"]
_CONNECTOR = [field.attname for field in Connector._meta.concrete_fields if field.name not in {"config", "cursors"}]


class Origin(NamedTuple):
    source: Source
    current: int
    staleness: Staleness
    warnings: list[str]


class Description:
    """Of some entities and facts. Whatever it has described is counted in its `evidence`."""

    def __init__(
        self,
        opened: Opened,
        numbers: Iterable[int],
        edges: Collection[Edge] = (),
        unserved_names: dict[int, bytes] | None = None,
    ) -> None:
        """`unserved_names` are readable assertions, waiting or retired, for entities that have no other name."""
        ends = {end for edge in edges for end in (edge.key.subject, edge.key.object) if end != NO_OBJECT}
        self._opened, self._names = opened, (unserved_names or {}) | opened.sight.names({*numbers, *ends})
        ids = {*self._names.values(), *(said.id for edge in edges for said in edge.said)}
        rows = [Stored(*row) for row in sql.query(_ASSERTIONS, [_array(pk.hex() for pk in ids)], binary=True)]
        self._origins = _origins(opened, {pk.int for row in rows for pk in (row.source_id, row.via_id) if pk})
        self.stored = {
            row.id.bytes: row
            for row in rows
            if row.source_id.int in self._origins and (not row.via_id or row.via_id.int in self._origins)
        }
        self._nodes: dict[int, Node] = {}

    def node(self, number: int) -> Node:
        if number not in self._nodes:
            kind, naming = vocabulary.type_of(number), self.stored.get(self._names.get(number, b""))
            name = naming.value if naming else f"Unnamed {kind.label}"
            self._nodes[number] = Node(id=vocabulary.id_of(number), type=kind, name=name)
        return self._nodes[number]

    def facts(self, edges: Iterable[Edge], disputed: Collection[Key] = ()) -> list[Fact]:
        return [fact for edge in edges if (fact := self.fact(edge, edge.key in disputed))]

    def fact(self, edge: Edge, disputed: bool = False) -> Fact | None:
        """None if its sources were closed to the reader a moment ago."""
        rows = [self.stored[said.id] for said in edge.said if said.id in self.stored]
        if not rows:
            return None
        evidence, is_relation = [self._support(row) for row in rows], edge.key.object != NO_OBJECT
        return Fact(
            id=fact_id(edge.key),
            subject=self.node(edge.key.subject),
            predicate=rows[0].predicate,
            object=self.node(edge.key.object) if is_relation else None,
            value=None if is_relation else rows[0].value,
            confidence=rows[0].confidence,
            observed_at=max(row.observed_at for row in rows),
            evidence=evidence,
            evidence_count=edge.total,
            disputed=disputed,
            warnings=list(dict.fromkeys(warning for support in evidence for warning in support.warnings)),
        )

    @property
    def warnings(self) -> list[str]:
        connectors = {origin.source.connector_id.int: origin.source for origin in self._origins.values()}
        ailing = filter(None, (health.warning(source.connector) for source in connectors.values()))
        stale = [
            f"{origin.source.external_id} in {origin.source.connector.name}: {origin.warnings[0]}"
            for origin in self._origins.values()
            if origin.staleness in cautions.OUT_OF_DATE
        ]
        return [*([WITHHELD] if self._opened.withholds else []), *sorted(ailing), *sorted(stale)]

    @property
    def evidence(self) -> Evidence:
        rows = self.stored.values()
        versions = {row.version_id for row in rows}
        versions |= {self._origins[row.via_id.int].source.current_id for row in rows if row.via_id}
        levels = [origin.source.sensitivity or 0 for origin in self._origins.values()]
        levels += [*(row.sensitivity for row in rows), *self._opened.levels_of([*self._nodes])]
        summary = {"entities": len(self._nodes), "assertions": len(rows)}
        return Evidence(summary, list(versions), max(levels, default=None))

    def _support(self, row: Stored) -> Support:
        source, current, staleness, warnings = self._origins[row.source_id.int]
        version = _bare(
            SourceVersion,
            {"id": row.version_id, "observed_at": row.observed_at, "number": row.number, "uri": row.uri},
        )
        version.call_id = row.call_id
        if row.version_id.int != current and not row.retired_at:
            warnings = [*warnings, OUTDATED]
        if row.status == Status.ACCEPTED and row.method == Method.MODEL:
            warnings = [*warnings, UNCONFIRMED]
        return Support(
            assertion_id=row.id,
            source_id=row.source_id,
            version_id=row.version_id,
            external_id=source.external_id,
            citation=cite(source, version, row.start, row.end),
            quote=row.quote,
            method=row.method,
            status=row.status,
            confidence=row.confidence,
            observed_at=row.observed_at,
            valid_from=row.valid_from,
            valid_until=row.valid_until,
            run_id=row.run_id,
            staleness=staleness,
            limitations=source.limitations,
            warnings=warnings,
        )


def fact_id(key: Key) -> str:
    return f"{vocabulary.id_of(key.subject)}-{vocabulary.digest(key.fact, key.object):016x}"


def _origins(opened: Opened, source_ids: set[int]) -> dict[int, Origin]:
    """By their ids as integers, which hash far quicker. Each source holds its effective terms as its own."""
    if not source_ids:
        return {}
    statement, parameters = _sources_statement()
    rows = sql.query(statement, [_array(f"{pk:032x}" for pk in source_ids), *parameters, opened.profiles], binary=True)
    listed = f"SELECT {', '.join(_CONNECTOR)} FROM connectors_connector WHERE id = ANY(%s)"
    connectors = {
        (connector := _bare(Connector, dict(zip(_CONNECTOR, row, strict=True)))).pk.int: connector
        for row in sql.query(listed, [list({row[1] for row in rows})])
    }
    found = {}
    for *columns, staleness, _ in rows:
        source = _bare(Source, dict(zip(_SOURCE + _TERMS, columns, strict=True)))
        source._state.fields_cache.update(connector=connectors[columns[1].int], ruling=None)
        found[source.id.int] = Origin(source, columns[2].int, staleness, cautions.warnings(source, staleness))
    return found


@cache
def _sources_statement() -> tuple[str, tuple[Any, ...]]:
    one = Source.objects.filter(pk=RawSQL("wanted.id", [])).order_by()
    columns = one.values_list(*_SOURCE, *map(Source.term, _TERMS), freshness.staleness(), "profile")
    statement, parameters = columns.query.sql_with_params()
    return (
        f"SELECT source.* FROM unnest(%s::uuid[]) wanted (id), LATERAL ({statement} OFFSET 0) source "
        "WHERE profile = ANY(%b::bigint[])"
    ), parameters


def _array(ids: Iterable[str]) -> str:
    """psycopg takes several times as long to write a list."""
    return f"{{{','.join(ids)}}}"


def _bare(model: type[M], columns: dict[str, Any]) -> M:
    """Django's constructor would be the largest cost of a result."""
    row = object.__new__(model)
    vars(row).update(columns, _state=ModelState())
    return row
