"""What one reader's search covers, as SQL. Building it takes longer than running it, so it is kept."""

import json
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import BooleanField, ExpressionWrapper, Model, QuerySet, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Lower
from django.db.models.lookups import Exact, In

from apps.connectors.kinds import KINDS
from apps.connectors.models import Connector
from apps.core import sql
from apps.core.actor import Actor
from apps.sources import cautions, freshness
from apps.sources.models import Ruling, Source, SourceVersion

_SOURCE = [field.attname for field in Source._meta.concrete_fields]
_RULING = [field.attname for field in Ruling._meta.concrete_fields]
_VERSION = [field.attname for field in SourceVersion._meta.concrete_fields if field.name != "text"]
_CONNECTOR = [field.attname for field in Connector._meta.concrete_fields if field.name not in {"config", "cursors"}]
# OFFSET keeps the subquery from being flattened into a join, whose plan would hang on the tables' statistics.
_PASSAGES = """
    SELECT chunk.id, chunk.start, chunk.text, chunk.version_id, source.*
    FROM search_chunk chunk, LATERAL ({source} OFFSET 0) source WHERE chunk.id = ANY(%s)
"""


class Filters(NamedTuple):
    """An empty one lets everything through."""

    connectors: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    trust: tuple[str, ...] = ()
    freshness: tuple[str, ...] = ()


class Passage(NamedTuple):
    source: Source
    version: SourceVersion
    staleness: str
    start: int
    text: str

    @property
    def name(self) -> str:
        return f"{self.source.external_id} in {self.source.connector.name}"


class Scope:
    def __init__(self, actor: Actor, filters: Filters, without_withheld: bool) -> None:
        self.workspace_id, self.filters = actor.workspace_id, filters
        sources = _filtered(Source.objects.filter(Source.readable(actor), profile__isnull=False), filters)
        if without_withheld:
            sources = sources.exclude(
                Exact(Source.term("strict_freshness"), True), In(freshness.staleness(), sorted(cautions.OUT_OF_DATE))
            )
        self.admits_sample = _compiled(sources.filter(pk=RawSQL("sample.id", [])).values("pk"))
        """Selects a row if the source `sample.id`, of an outer query, is within the scope."""
        is_listed = any(limits.sources is not None for limits in actor.limits)
        self.listing = _compiled(sources.values("id", "connector_id", "profile")) if is_listed else None
        """All its sources, if a run's limits name them, since no source can then answer for its profile."""
        columns = [*_SOURCE, *(f"ruling__{name}" for name in _RULING), *(f"current__{name}" for name in _VERSION)]
        behind_chunk = sources.filter(pk=RawSQL("chunk.source_id", [])).values_list(*columns, freshness.staleness())
        self._passages = _compiled(behind_chunk)
        with_documents = [name for name, kind in KINDS.items() if kind.has_documents]
        connectors = Connector.objects.filter(workspace=actor.workspace_id, type__in=with_documents)
        is_reader = Value(False) if is_listed else ExpressionWrapper(Connector.readable(actor), BooleanField())
        self._connectors = _compiled(connectors.values_list(*_CONNECTOR, is_reader))

    def connectors(self, holding_readable: set[UUID]) -> dict[UUID, Connector]:
        """A connector with nothing for the reader looks the same as one that does not exist."""
        rows = [
            row for row in sql.query(*self._connectors) if row[-1] or row[_CONNECTOR.index("id")] in holding_readable
        ]
        found = [Connector.from_db(None, _CONNECTOR, row[:-1]) for row in rows]
        return {one.pk: one for one in found if not self.filters.connectors or one.name in self.filters.connectors}

    def passages(self, chunk_ids: list[int], connectors: dict[UUID, Connector]) -> dict[int, Passage]:
        """Asked of the sources again, so that the text which leaves was readable when it was fetched."""
        statement, parameters = self._passages
        found = {}
        for pk, start, text, version_id, *columns in sql.query(
            _PASSAGES.format(source=statement), [*parameters, chunk_ids]
        ):
            values = iter(columns)
            source, ruling = _take(Source, _SOURCE, values), _take(Ruling, _RULING, values)
            version = _take(SourceVersion, _VERSION, values)
            if version.pk == version_id and source.connector_id in connectors:
                source.connector, source.ruling = connectors[source.connector_id], ruling if ruling.pk else None
                source.current, version.places = version, json.loads(version.places)
                found[pk] = Passage(source, version, next(values), start, text)
        return found


def of(actor: Actor, filters: Filters, *, without_withheld: bool = False) -> Scope:
    return _kept(actor.as_reader(), filters, without_withheld)


_kept = lru_cache(maxsize=1024)(Scope)


def _filtered(sources: QuerySet[Source], filters: Filters) -> QuerySet[Source]:
    sources = sources.alias(
        its_domain=Lower(Source.term("domain")), its_trust=Source.term("trust"), its_staleness=freshness.staleness()
    )
    wanted = {
        "connector__name__in": filters.connectors,
        "kind__in": filters.kinds,
        "its_domain__in": [domain.lower() for domain in filters.domains],
        "its_trust__in": filters.trust,
        "its_staleness__in": filters.freshness,
    }
    return sources.filter(**{lookup: values for lookup, values in wanted.items() if values}).order_by()


def _compiled(rows: QuerySet[Any, Any]) -> tuple[str, tuple[Any, ...]]:
    return rows.query.sql_with_params()


def _take(model: type[Model], names: list[str], values: Iterator[Any]) -> Any:
    return model.from_db(None, names, list(islice(values, len(names))))
