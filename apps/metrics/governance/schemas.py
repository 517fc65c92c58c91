"""A warehouse's stored catalog, as a model's names see it."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from sqlglot import exp
from sqlglot.errors import SqlglotError

from apps.adapters.warehouses import catalog
from apps.adapters.warehouses.config import DuckdbConfig
from apps.adapters.warehouses.tables import Table
from apps.core import jsontext
from apps.core.actor import Actor
from apps.metrics.models import SemanticModel
from apps.metrics.semantic import Prepared

Family = Literal["number", "text", "time", "boolean", "other"]
Types = dict[str, dict[str, str]]


class Schema:
    def __init__(self, model: SemanticModel, reader: Actor | None = None) -> None:
        settings = model.settings
        self.dialect, self.home, self.database = settings.dialect, settings.home_schema, settings.database
        self.is_folder = isinstance(settings, DuckdbConfig) and Path(settings.path).is_dir()
        self.tables = sorted(catalog.tables(model.connector_id, reader), key=lambda table: table.external_id)
        self._by_name = {f"{table.schema}.{table.name}".lower(): table for table in self.tables}

    @property
    def hash(self) -> str:
        return jsontext.fingerprint([self.home, [str(table.version_id) for table in self.tables]])

    def find(self, physical: str) -> Table | None:
        return next((self._by_name[name] for name in spellings(physical, self.home) if name in self._by_name), None)

    def all_types(self) -> Types:
        found = {name: _types(table) for name, table in self._by_name.items()}
        own = [table for table in self.tables if table.schema.lower() == self.home.lower()]
        return found | {table.name.lower(): _types(table) for table in own}

    def types_for(self, model: Prepared) -> Types:
        """Only of the tables that the model reads, under its names for them."""
        found = {name.lower(): self.find(name) for table in model.tables.values() for name in table.physical}
        return {name: _types(table) for name, table in found.items() if table}


def spellings(physical: str, home: str) -> list[str]:
    """What `table`, `schema.table` or `database.schema.table` may be in the catalog, in lower case."""
    name = physical.lower()
    return [name, f"{home.lower()}.{name}", name.partition(".")[2]]


def _types(table: Table) -> dict[str, str]:
    return {column.name: column.type for column in table.columns}


@cache
def family(database_type: str, dialect: str) -> Family:
    try:
        kind = exp.DataType.build(database_type, dialect=dialect, udt=True).this
    except (SqlglotError, ValueError):
        return "other"
    families: Iterable[tuple[Family, Iterable[object]]] = (
        ("boolean", {exp.DataType.Type.BOOLEAN}),
        ("number", {*exp.DataType.NUMERIC_TYPES, exp.DataType.Type.MONEY}),
        ("text", exp.DataType.TEXT_TYPES),
        ("time", exp.DataType.TEMPORAL_TYPES - {exp.DataType.Type.TIME, exp.DataType.Type.TIMETZ}),
    )
    return next((name for name, kinds in families if kind in kinds), "other")
