"""A warehouse's tables as its last sync found them. Nothing here asks the warehouse."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils import timezone

from apps.adapters.warehouses.tables import Table
from apps.connectors.kinds import SourceKind
from apps.connectors.models import TableLayout
from apps.core.actor import Actor
from apps.sources.models import Source


def tables(connector_id: UUID, reader: Actor | None = None) -> list[Table]:
    """Each with its `source_id` and `version_id`. With a reader, only those that they may read."""
    sources = Source.objects.filter(connector=connector_id, kind=SourceKind.TABLE, removed_at=None, problem="")
    if reader:
        sources = sources.filter(Source.readable(reader))
    current = TableLayout.objects.filter(connector=connector_id, schema_hash=OuterRef("current__schema_hash"))
    found = sources.annotate(layout=Subquery(current.values("layout"))).values_list("layout", "pk", "current")
    return [Table.from_layout(layout, source_id=pk, version_id=version) for layout, pk, version in found if layout]


def as_it_was(connector_id: UUID, schema_hash: str) -> Table:
    """The table of any of a source's versions."""
    return Table.from_layout(_layouts(connector_id).get(schema_hash=schema_hash).layout)


def keep(connector_id: UUID, listed: Sequence[Table]) -> None:
    now = timezone.now()
    rows = [
        TableLayout(
            connector_id=connector_id,
            external_id=table.external_id,
            schema_hash=table.schema_hash,
            layout=table.layout,
            listed_at=now,
        )
        for table in sorted(listed, key=lambda table: table.external_id)  # two listings lock rows in one order
    ]
    TableLayout.objects.bulk_create(
        rows,
        batch_size=500,
        update_conflicts=True,
        unique_fields=["connector", "schema_hash"],
        update_fields=["layout", "listed_at"],
    )


def last_listed(connector_id: UUID, external_id: str) -> Table:
    return Table.from_layout(_layouts(connector_id).filter(external_id=external_id).latest("listed_at").layout)


def _layouts(connector_id: UUID) -> QuerySet[TableLayout]:
    return TableLayout.objects.filter(connector=connector_id)
