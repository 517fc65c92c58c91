"""Gives numbers their names, and facts their evidence. Text comes only from sources that are readable now."""

from collections.abc import Collection, Iterable

from apps.connectors import health
from apps.core.registry import Evidence
from apps.graph import vocabulary
from apps.graph.models import Method, Status
from apps.graph.retrieval import recalling
from apps.graph.retrieval.atlas import NO_OBJECT
from apps.graph.retrieval.opening import Opened
from apps.graph.retrieval.recalling import Origin, Stored
from apps.graph.retrieval.results import Fact, Node, Support
from apps.graph.retrieval.walking import Edge, Key
from apps.sources import cautions
from apps.sources.citations import cite
from apps.sources.models import SourceVersion

WITHHELD = "Some sources are left out, because they must be fresh and are not."
OUTDATED = "This source has changed since, and its new version has not been read yet."
UNCONFIRMED = "An agent or a model read this in the source, and no person has confirmed it."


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
        self.stored, self._origins = recalling.recall(opened, ids)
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
        ids = [said.id for said in edge.said if said.id in self.stored]
        if not ids:
            return None
        evidence, surest = [self._support(pk) for pk in ids], self.stored[ids[0]]
        is_relation = edge.key.object != NO_OBJECT
        return Fact(
            id=fact_id(edge.key),
            subject=self.node(edge.key.subject),
            predicate=surest.predicate,
            object=self.node(edge.key.object) if is_relation else None,
            value=None if is_relation else surest.value,
            confidence=surest.confidence,
            observed_at=max([support.observed_at for support in evidence]),
            evidence=evidence,
            evidence_count=edge.total,
            disputed=disputed,
            warnings=[*{warning: None for support in evidence for warning in support.warnings}],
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

    def _support(self, pk: bytes) -> Support:
        origin = self._origins[self.stored[pk].source_id.int]
        if pk not in origin.supports:
            origin.supports[pk] = _support(self.stored[pk], origin)
        return origin.supports[pk]


def fact_id(key: Key) -> str:
    return f"{vocabulary.id_of(key.subject)}-{vocabulary.digest(key.fact, key.object):016x}"


def _support(row: Stored, origin: Origin) -> Support:
    source, warnings = origin.source, origin.warnings
    version = recalling.bare(
        SourceVersion,
        {"id": row.version_id, "observed_at": row.observed_at, "number": row.number, "uri": row.uri},
    )
    version.call_id = row.call_id
    if row.version_id != source.current_id and not row.retired_at:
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
        staleness=origin.staleness,
        limitations=source.limitations,
        warnings=warnings,
    )
