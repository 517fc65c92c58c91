"""Reads dbt and Cube projects as semantic models. See docs/importing.md."""

from pathlib import Path

from apps.metrics.importing import cube, dbt
from apps.metrics.importing.catalog import Warehouse
from apps.metrics.importing.drafts import Draft, Remark
from apps.metrics.importing.settling import Imported, settle
from apps.metrics.semantic import SemanticModel, read_model

__all__ = ["Imported", "Remark", "Warehouse", "read"]

_READERS = {"dbt": dbt.read, "cube": cube.read}


def read(
    kind: str,
    path: Path,
    warehouse: Warehouse | None = None,
    earlier: SemanticModel | None = None,
    *,
    replaces: bool = False,
) -> Imported:
    """The model is `earlier` with what is at the path added to it. Raises `Invalid` only if the path cannot be used."""
    warehouse = warehouse or Warehouse()
    draft = Draft(warehouse.dialect, earlier or read_model({}))
    _READERS[kind](path.expanduser().resolve(), draft)
    return settle(draft, warehouse, replaces)
