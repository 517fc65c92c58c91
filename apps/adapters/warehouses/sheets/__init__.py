"""Makes a folder's files into DuckDB tables: one for each file or sheet, in a schema for each subfolder."""

import csv
import glob
import os
import re
import stat
import tempfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import duckdb

from apps.adapters.warehouses.config import DuckdbConfig
from apps.adapters.warehouses.engines import first_line
from apps.adapters.warehouses.sheets import grids, readings
from apps.adapters.warehouses.spelling import identifier, literal
from apps.adapters.warehouses.tables import Table
from apps.core.errors import CortexError, Denied, Invalid, TooLarge
from apps.core.text import storable

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
MOST_FILES = 2000
LARGEST_FILE = 100 * 1024 * 1024


def find(root: Path) -> list[Path]:
    """Not within links to folders, and without hidden files or the `~$` ones that Excel keeps while it is open."""

    def within(folder: str | Path, *, is_top: bool) -> Iterator[Path]:
        for entry in list(os.scandir(folder)):
            if entry.name.startswith((".", "~$")):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from within(entry.path, is_top=False) if is_top else ()
            elif entry.name.lower().endswith(SUFFIXES):
                yield Path(entry.path)

    found = sorted(islice(within(root, is_top=True), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise TooLarge(f"The folder has more data files than the limit of {MOST_FILES:,}.")
    return found


def load(connection: duckdb.DuckDBPyConnection, config: DuckdbConfig, paths: list[Path]) -> dict[str, Table]:
    """Returns a note on each table: where it is from, and what was left out or why it could not be read."""
    folder = _Folder(connection, config)
    for path in paths:
        folder.add(path)
    connection.execute("SET allowed_paths = $1", [folder.read_in_place])
    return folder.notes


def name_for(text: str) -> str:
    return re.sub(r"\W+", "_", storable(text).lower()).strip("_") or "unnamed"


class _Folder:
    def __init__(self, connection: duckdb.DuckDBPyConnection, config: DuckdbConfig) -> None:
        self._connection, self._config = connection, config
        self._root = Path(os.path.realpath(config.path))
        self.notes: dict[str, Table] = {}
        self.read_in_place: list[str] = []

    def add(self, path: Path) -> None:
        relative, real = path.relative_to(self._root), Path(os.path.realpath(path))
        schema = name_for(relative.parent.name) if relative.parent.name else "main"
        origin = storable(relative.as_posix())
        self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(schema)}")
        sheets: dict[str, grids.Rows | CortexError | Path]
        try:
            sheets = dict(self._sheets(real, path.suffix.lower()))
        except CortexError as failure:
            sheets = {"": failure}
        for sheet, content in sheets.items():
            name, where = path.stem, origin
            if len(sheets) > 1:
                name, where = f"{name} {sheet}", f"{where}, sheet {sheet}"
            self._add_table(Table(schema, name_for(name), comment=f"From {where}."), where, content)

    def _sheets(self, path: Path, suffix: str) -> dict[str, grids.Rows] | dict[str, Path]:
        if not path.is_relative_to(self._root):
            raise Denied("It is a link to a file outside the folder.")
        try:
            # Without waiting, in case it is a pipe, and without following a link put there since the check.
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    raise Invalid("It is not an ordinary file.")
                if suffix == ".parquet":
                    return {"": path}
                content = file.read(LARGEST_FILE + 1)
        except OSError as error:
            raise Invalid(f"It cannot be read: {error.strerror}.") from None
        if len(content) > LARGEST_FILE:
            raise TooLarge(f"It is larger than the limit of {LARGEST_FILE // 1024 // 1024} MB. Save it as Parquet.")
        return grids.of_workbook(content) if suffix == ".xlsx" else {"": grids.of_text(content, self._config.encoding)}

    def _add_table(self, note: Table, where: str, content: grids.Rows | CortexError | Path) -> None:
        target = f"{identifier(note.schema)}.{identifier(note.name)}"
        try:
            if earlier := self.notes.get(note.external_id):
                self._connection.execute(f"DROP {'VIEW' if earlier.is_view else 'TABLE'} IF EXISTS {target}")
                raise Invalid("Another file gives a table of the same name. Rename one of them.")
            if isinstance(content, CortexError):
                raise content
            if isinstance(content, Path):
                source = f"read_parquet({literal(glob.escape(str(content)))}, hive_partitioning = false)"
                self._connection.execute(f"CREATE VIEW {target} AS FROM {source}")
                self.read_in_place += [str(content), glob.escape(str(content))]
                note.is_view = True
            else:
                note.gaps = self._copy(target, grids.Grid(content))
        except (CortexError, duckdb.Error, csv.Error, UnicodeError) as failure:
            note.problem = storable(f"{where}: {first_line(failure)}")
        self.notes[note.external_id] = note

    def _copy(self, target: str, grid: grids.Grid) -> str:
        """Through a plain CSV file, which is DuckDB's fast way in. Returns what a reader should know."""
        columns = [readings.Column(name) for name in _distinct(grid.header)]
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", suffix=".csv") as plain:
            writer, rows = csv.writer(plain, quoting=csv.QUOTE_ALL, lineterminator="\n"), iter(grid)
            while batch := list(islice(rows, 5000)):
                writer.writerows(batch)
                for column, values in zip(columns, zip(*batch, strict=True), strict=True):
                    column.see(values)
            plain.flush()
            casts = readings.casts(columns, self._config, is_plain=grid.is_plain)
            kept = [n for n, column in enumerate(columns) if grid.header[n] or column.has_values]
            selected = ", ".join(f"{casts[n].replace('@', f'c{n}')} AS {identifier(columns[n].name)}" for n in kept)
            self._connection.execute(
                f"CREATE TABLE {target} AS SELECT {selected} FROM read_csv($1, columns = $2, auto_detect = false, "  # noqa: S608
                """header = false, delim = ',', quote = '"', escape = '"', new_line = '\\n')""",
                [plain.name, {f"c{n}": "VARCHAR" for n in range(len(columns))}],
            )
        mixed = ", ".join(column.name for column in columns if column.is_mixed or column.has_several_units)
        as_text = (
            f"Read as text, since not all their values are numbers or dates of one kind: {mixed}." if mixed else ""
        )
        return f"{grid.left_out} {as_text}".strip()


def _distinct(header: list[str]) -> Iterator[str]:
    seen: Counter[str] = Counter()
    for place, heading in enumerate(header, start=1):
        name = name_for(heading) if heading else f"column_{place}"
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}_{seen[name]}"
