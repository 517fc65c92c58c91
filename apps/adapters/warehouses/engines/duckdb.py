"""DuckDB, within Cortex's own process. Once its data is in place, it is locked out of every other file."""

import json
import os
import re
import stat
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import duckdb

from apps.adapters.warehouses import engines, sheets
from apps.adapters.warehouses.config import DuckdbConfig
from apps.adapters.warehouses.engines import Estimate, Result
from apps.adapters.warehouses.spelling import identifier, literal
from apps.adapters.warehouses.tables import Table, assemble
from apps.core.errors import CortexError, Denied, Invalid, TooLarge, UpstreamDown

MEMORY_LIMIT = "2GB"
SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "python_enable_replacements": False,
    "memory_limit": MEMORY_LIMIT,
    "temp_directory": "",
}
COLUMNS = """
SELECT schema_name, table_name, view.view_oid IS NOT NULL, coalesce(own.comment, view.comment),
    column_name, data_type, is_nullable, c.comment
FROM duckdb_columns() c
LEFT JOIN (SELECT table_oid, comment FROM duckdb_tables()) own USING (table_oid)
LEFT JOIN (SELECT view_oid, comment FROM duckdb_views()) view ON view.view_oid = c.table_oid
WHERE database_name = current_database() AND NOT internal ORDER BY schema_name, table_name, column_index
"""
KEYS = """
SELECT schema_name, table_name, constraint_name, constraint_type,
    unnest(constraint_column_names), schema_name, referenced_table, unnest(referenced_column_names)
FROM duckdb_constraints()
WHERE database_name = current_database() AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')
"""

Files = dict[Path, tuple[int, ...]]


class Database:
    """The data as it was when `files` was true of it. A process's sessions share one."""

    def __init__(self, config: DuckdbConfig, files: Files) -> None:
        self.files, self.is_folder = files, Path(config.path).is_dir()
        self.notes: dict[str, Table] = {}
        self.connection = connection = duckdb.connect(config=SETTINGS)
        name = identifier(config.database)
        connection.execute("SET GLOBAL TimeZone = 'UTC'")
        if self.is_folder:
            connection.execute(f"ATTACH ':memory:' AS {name}; USE {name}")
            self.notes = sheets.load(connection, config, list(files))
        else:
            connection.execute(f"ATTACH {literal(os.path.realpath(config.path))} AS {name} (TYPE duckdb, READ_ONLY)")
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")


_databases: WeakValueDictionary[str, Database] = WeakValueDictionary()
_loading: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()


class Session(engines.BaseSession):
    errors = (duckdb.Error,)

    @staticmethod
    def placeholder(number: int) -> str:
        return f"${number}"

    def open(self) -> None:
        key = self.config.model_dump_json()
        with (_turn := _loading.setdefault(key, threading.Semaphore())):
            files, database = _files(self.config), _databases.get(key)
            if database is None or database.files != files:
                database = _databases[key] = Database(self.config, files)
        self._database, self._cursor = database, database.connection.cursor()
        self._cursor.execute(f"USE {identifier(self.config.database)}.{identifier(self.config.home_schema)}")
        if not database.is_folder:
            self.idle_seconds = 1  # while the file is open, no other program can write to it

    def close(self) -> None:
        self._cursor.close()
        del self._database

    def is_current(self) -> bool:
        try:
            return self._database.files == _files(self.config)
        except CortexError:
            return False

    def interrupt(self) -> None:
        self._cursor.interrupt()

    def select(self, sql: str, values: list[Any], most_rows: int) -> Result:
        return self._read(self._only_query(sql), values, most_rows)

    def explain(self, sql: str, values: list[Any]) -> Estimate:
        self._only_query(sql)
        plan = json.loads(self._read(f"EXPLAIN (FORMAT JSON) {sql}", values, 1).rows[0][1])
        counts = list(_cardinalities(plan))
        return Estimate(float(sum(counts)), next(filter(None, counts), 0), "rows handled")

    def tables(self) -> list[Table]:
        found = assemble(self._cursor.execute(COLUMNS).fetchall(), self._cursor.execute(KEYS).fetchall())
        notes = self._database.notes
        for table in found:
            if note := notes.get(table.external_id):
                table.is_view, table.comment, table.gaps = False, note.comment, note.gaps
        return found + [note for note in notes.values() if note.problem]

    def write_right(self) -> str:
        return ""  # it has no roles

    def translate(self, error: duckdb.Error) -> CortexError:
        if isinstance(error, duckdb.PermissionException | duckdb.TransactionException):
            return Denied(f"{engines.READ_ONLY} It can read only the tables of {self.link.name}.")
        if isinstance(error, duckdb.OutOfMemoryException):
            return TooLarge(f"The query needs more memory than the limit of {MEMORY_LIMIT}.")
        if not hasattr(self, "_cursor") or isinstance(error, duckdb.IOException | duckdb.FatalException):
            self.is_usable = False
            return UpstreamDown(f"{self.link.name} cannot be read: {engines.first_line(error)}")
        if isinstance(error, duckdb.CatalogException | duckdb.BinderException | duckdb.ParserException):
            for note in self._database.notes.values():
                if note.problem and note.name in re.findall(r"\w+", engines.first_line(error)):
                    return Invalid(f"The table {note.name} cannot be read. {note.problem}")
            return engines.refusal(self.link, error)
        return Invalid(engines.BAD_VALUE.format(kind=type(error).__name__))

    def _only_query(self, sql: str) -> duckdb.Statement:
        statements = self._cursor.extract_statements(sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise Denied(engines.READ_ONLY)
        return statements[0]

    def _read(self, query: duckdb.Statement | str, values: list[Any], most_rows: int) -> Result:
        cursor = self._cursor
        cursor.execute("BEGIN TRANSACTION READ ONLY")
        try:
            cursor.execute(query, values)
            rows = iter(cursor.fetchone, None)
            return engines.collect([column[0] for column in cursor.description], rows, most_rows)[0]
        finally:
            self.is_usable = False
            cursor.execute("ROLLBACK")
            self.is_usable = True


def _files(config: DuckdbConfig) -> Files:
    """All that is read, each with what tells that it has changed."""
    path = Path(os.path.realpath(config.path))
    try:
        mode = path.stat().st_mode
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            raise UpstreamDown(f"{config.path} is neither a folder nor an ordinary file.")
        paths = sheets.find(path) if stat.S_ISDIR(mode) else [path, Path(f"{path}.wal")]
        found = {path: path.stat() for path in paths if path.exists()}
    except OSError as error:
        raise UpstreamDown(f"{error.filename} cannot be read: {error.strerror}.") from None
    return {path: (it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for path, it in found.items()}


def _cardinalities(nodes: list[dict[str, Any]]) -> Iterator[int]:
    for node in nodes:
        yield int(node.get("extra_info", {}).get("Estimated Cardinality", 0))
        yield from _cardinalities(node.get("children", []))
