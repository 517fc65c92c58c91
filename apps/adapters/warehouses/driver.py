"""Catalogues a warehouse's tables as sources. Listing reads its whole catalog, so reading asks it nothing more."""

from collections.abc import Iterator
from urllib.parse import quote

from apps.adapters.warehouses import catalog, querying
from apps.adapters.warehouses.tables import Table, full_name
from apps.connectors.kinds import Document, Link, Listed, SourceKind
from apps.core import jsontext
from apps.core.errors import Invalid


def list_documents(link: Link) -> list[Listed]:
    tables = querying.introspect(link)
    catalog.keep(link.connector_id, tables)
    return [Listed(table.external_id, jsontext.fingerprint(table.layout)) for table in tables]


def read_document(link: Link, external_id: str) -> Document:
    table = catalog.last_listed(link.connector_id, external_id)
    if table.problem:
        raise Invalid(table.problem)
    return Document(
        external_id,
        "\n".join(_describe(table)),
        f"warehouse://{quote(link.name)}/{quote(external_id)}",
        kind=SourceKind.TABLE,
        document_type="view" if table.is_view else "",
        schema_hash=table.schema_hash,
        read_as=link.config.urls[0].user if link.config.urls else "",
        gaps=table.gaps,
    )


def _describe(table: Table) -> Iterator[str]:
    yield f"{'View' if table.is_view else 'Table'} {table.name} in the schema {table.schema}. {table.comment}".strip()
    yield "\nColumns:"
    for column in table.columns:
        yield f"- {column.name} ({column.type}{'' if column.nullable else ', not null'}) {column.comment}".strip()
    if table.primary_key or table.unique_keys or table.foreign_keys:
        yield "\nKeys:"
    if table.primary_key:
        yield f"- The primary key is {', '.join(table.primary_key)}"
    for columns in table.unique_keys:
        yield f"- Unique by {', '.join(columns)}"
    for key in table.foreign_keys:
        target = f"{full_name(key.to_schema, key.to_table)} ({', '.join(key.to_columns)})"
        yield f"- {', '.join(key.columns)} refers to {target}"
