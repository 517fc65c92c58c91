"""What a warehouse says of a table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self
from uuid import UUID

from apps.core import jsontext


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    type: str
    """As the warehouse spells it."""
    nullable: bool = True
    comment: str = ""


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: list[str]
    to_schema: str
    to_table: str
    to_columns: list[str]


@dataclass(slots=True)
class Table:
    schema: str
    name: str
    is_view: bool = False
    comment: str = ""
    columns: list[Column] = field(default_factory=list)
    primary_key: list[str] = field(default_factory=list)
    unique_keys: list[list[str]] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    problem: str = ""
    """Why its file cannot be read."""
    gaps: str = ""
    source_id: UUID | None = None
    version_id: UUID | None = None
    """These two are set on a table from the stored catalog."""

    @classmethod
    def from_layout(cls, layout: dict[str, Any], **ids: UUID) -> Self:
        columns = [Column(**column) for column in layout["columns"]]
        keys = [ForeignKey(**key) for key in layout["foreign_keys"]]
        return cls(**{**layout, "columns": columns, "foreign_keys": keys, **ids})

    @property
    def layout(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name not in ("source_id", "version_id")}

    @property
    def external_id(self) -> str:
        return full_name(self.schema, self.name)

    @property
    def schema_hash(self) -> str:
        """Comments are no part of it."""
        columns = [[column.name, column.type, column.nullable] for column in self.columns]
        keys = [self.primary_key, self.unique_keys, [asdict(key) for key in self.foreign_keys]]
        return jsontext.fingerprint([self.schema, self.name, self.is_view, columns, keys])


def full_name(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' if re.search(r'[."]', part) else part for part in parts)


def assemble(columns: Iterable[Sequence[Any]], keys: Iterable[Sequence[Any]] = ()) -> list[Table]:
    """From a catalog's rows, each in the order of its columns.

    A column's row has: schema, table, is a view, table's comment, column, type, nullable, comment.
    A key's has: schema, table, constraint, its type, column, and the schema, table and column referred to.
    """
    tables: dict[tuple[str, str], Table] = {}
    for schema, name, is_view, about, column, kind, nullable, comment in columns:
        if (schema, name) not in tables:
            tables[schema, name] = Table(schema, name, bool(is_view), about or "")
        tables[schema, name].columns.append(Column(column, kind, bool(nullable), comment or ""))
    constraints = defaultdict(list)
    for schema, name, constraint, kind, *parts in keys:
        constraints[schema, name, kind, constraint].append(parts)
    for (schema, name, kind, _), rows in sorted(constraints.items()):
        own, to_schemas, to_tables, to_columns = map(list, zip(*rows, strict=True))
        table = tables.get((schema, name))
        if table is None or not set(own) <= {column.name for column in table.columns}:
            continue
        if kind == "PRIMARY KEY":
            table.primary_key = own
        elif kind == "UNIQUE":
            table.unique_keys.append(own)
        elif (to_schemas[0], to_tables[0]) in tables:
            table.foreign_keys.append(ForeignKey(own, to_schemas[0], to_tables[0], to_columns))
    return list(tables.values())
