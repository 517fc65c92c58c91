"""Imports files that a test writes, or public ones, and asks the result for numbers."""

import json
import os
from functools import cache
from pathlib import Path
from textwrap import dedent

import pytest

from apps.adapters.warehouses import querying
from apps.metrics import importing
from apps.metrics.governance.versions import as_stored
from tests.support import planning, warehouses

PUBLIC = Path(os.environ.get("CORTEX_TEST_DATA", "absent"), "semantic").resolve()
needs_public_models = pytest.mark.skipif(not PUBLIC.is_dir(), reason="No models are in $CORTEX_TEST_DATA/semantic")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


_DESCRIBED = {}


def described(made):
    if made.database not in _DESCRIBED:
        link = made.link()
        tables = {(t.schema, t.name): {c.name: c.type for c in t.columns} for t in querying.introspect(link)}
        _DESCRIBED[made.database] = importing.Warehouse(made.engine, link.config.home_schema, tables)
    return _DESCRIBED[made.database]


def imported(kind, path, made=None, **more):
    """By default into the planner's small shop on DuckDB. Gives a way to ask, and the import."""
    made = made or planning.warehouse("duckdb")
    found = importing.read(kind, path, described(made), **more)
    return planning.Asker(made, as_stored(found.model)), found


def reasons(found):
    return {remark.member or remark.file: remark.reason for remark in found.left_out}


@cache
def jaffle():
    folder, statements = PUBLIC / "dbt/jaffle-data/tables", []
    for table in json.loads((folder / "schema.json").read_text())["tables"]:
        columns = ", ".join(f"{column['name']} {column['type']}" for column in table["columns"])
        statements.append(f"CREATE TABLE {table['name']} ({columns})")
        statements.append(f"COPY {table['name']} FROM '{folder / table['file']}' (HEADER)")
    return warehouses.create("duckdb", *statements)
