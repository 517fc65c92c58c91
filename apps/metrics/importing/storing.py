"""An operator's import into a connector's model."""

from pathlib import Path

from apps.adapters.warehouses import catalog, querying
from apps.adapters.warehouses.config import WarehouseConfig
from apps.adapters.warehouses.tables import Table
from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.errors import CortexError, Invalid
from apps.metrics import importing
from apps.metrics.governance import versions
from apps.metrics.models import SemanticModel
from apps.metrics.semantic import read_model


class Import:
    """Making one reads the files and the warehouse's catalog. Nothing changes until `store`."""

    def __init__(self, connector: Connector, kind: str, path: Path, *, replaces: bool = False) -> None:
        settings = connector.settings
        if not isinstance(settings, WarehouseConfig):
            raise Invalid(f"{connector} is not a warehouse, so it has no tables to model.")
        self.connector = connector
        self.warnings: list[str] = []
        model = SemanticModel.objects.filter(connector=connector).first()
        self._approved, self._draft = (model.approved, model.draft) if model else (None, None)
        tables = catalogued = _types(catalog.tables(connector.pk))
        try:
            tables = _types(querying.introspect(connector.link))
        except CortexError as error:
            basis = "were checked against its last sync" if catalogued else "were not checked"
            self.warnings.append(f"The tables of {connector} cannot be listed, so columns {basis}. {error.detail}")
        self.needs_sync = tables != catalogued
        warehouse = importing.Warehouse(settings.dialect, settings.home_schema, tables)
        earlier = read_model(self._approved.definition) if self._approved else None
        self.found = importing.read(kind, path, warehouse, earlier, replaces=replaces)

    @property
    def changes(self) -> bool:
        if self._approved:
            return bool(self._approved.definition != versions.as_stored(self.found.model))
        return bool(self.found.model.tables)

    def store(self) -> int | None:
        """The number of the version that is then approved."""
        number = self._approved.number if self._approved else None
        if not self.changes:
            return number
        if self._draft:
            self.warnings.append(f"The draft, version {self._draft.number}, is set aside. It stays in the history.")
        based_on = self._draft.number if self._draft else number or None
        operator = Actor.operator(self.connector.workspace_id)
        version = versions.store(operator, self.connector, self.found.model, based_on=based_on).version
        return version.number


def _types(tables: list[Table]) -> dict[tuple[str, str], dict[str, str]]:
    usable = (table for table in tables if not table.problem)
    return {(table.schema, table.name): {column.name: column.type for column in table.columns} for table in usable}
