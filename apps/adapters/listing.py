"""Compares what a connector lists with its sources, in temporary tables, so that a worker holds only a page."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple
from uuid import UUID, uuid4

from django.db.models import Q
from django.db.models.expressions import RawSQL

from apps.connectors.kinds import Listed, Skipped, Unlisted
from apps.core import sql
from apps.core.text import storable

PAGE = 5000
MOST_REASONS = 50
LONGEST_ID = 2000  # in bytes; an index takes little more
TOO_LONG = f"The path is longer than {LONGEST_ID:,} bytes."

_CREATE = """
    CREATE TEMPORARY TABLE sync_listed (external_id text, marker text);
    CREATE TEMPORARY TABLE sync_changed (external_id text COLLATE "C" PRIMARY KEY, marker text, problem text);
    CREATE TEMPORARY TABLE sync_vanished (external_id text PRIMARY KEY)
"""
_DROP = "DROP TABLE IF EXISTS pg_temp.sync_listed, pg_temp.sync_changed, pg_temp.sync_vanished"
# A full join cannot be planned as a nested loop, whatever the statistics say just after a large first sync.
_COMPARE = """
    WITH different AS (
        SELECT external_id, listed.marker, known.problem
        FROM sync_listed listed FULL JOIN (
            SELECT external_id, marker, problem FROM sources_source
            WHERE connector_id = %s AND (marker <> '' OR problem <> '')
        ) known USING (external_id)
        WHERE listed.marker IS DISTINCT FROM known.marker
    ), vanished AS (INSERT INTO sync_vanished SELECT external_id FROM different WHERE marker IS NULL)
    INSERT INTO sync_changed SELECT * FROM different WHERE marker IS NOT NULL ON CONFLICT DO NOTHING
"""
# Under a marker that they never had, so that each is read or fails, and none passes for fresh unseen.
_LIST_KNOWN = """
    INSERT INTO sync_listed SELECT external_id, %s FROM sources_source
    WHERE connector_id = %s AND (marker <> '' OR problem <> '') AND external_id ^@ ANY(%s)
"""


class Change(NamedTuple):
    item: Listed
    earlier_problem: str | None


class Listing:
    """The items that are new or changed, and the sources that have vanished, on this database connection."""

    def __init__(self) -> None:
        self.size = 0
        self.skipped = 0
        self.reasons: dict[str, dict[str, Any]] = {}
        self.unlisted: list[dict[str, str]] = []

    def compare(self, connector_id: UUID, entries: Iterable[Listed | Skipped | Unlisted]) -> None:
        items = self._without_skipped(entries)
        while page := list(islice(items, PAGE)):  # outside the COPY, since a driver may use the database
            with sql.copy_in("COPY sync_listed FROM STDIN") as copy:
                for item in page:
                    copy.write_row(item)
            self.size += len(page)
        if self.unlisted:
            sql.query(_LIST_KNOWN, [uuid4().hex, connector_id, [folder["external_id"] for folder in self.unlisted]])
        sql.query(_COMPARE, [connector_id])

    def count_changed(self) -> int:
        return sql.query("SELECT count(*) FROM sync_changed")[0][0]

    def take_changed(self, most: int, first: str = "", last: str | None = None) -> list[Change]:
        """In the order of their ids. Each is given once."""
        rows = sql.query(
            """DELETE FROM sync_changed WHERE external_id = ANY(ARRAY(
                SELECT external_id FROM sync_changed WHERE external_id >= %s AND coalesce(external_id <= %s, true)
                ORDER BY external_id LIMIT %s
            )) RETURNING *""",
            [first, last, most],
        )
        return [Change(Listed(external_id, marker), problem) for external_id, marker, problem in sorted(rows)]

    def has_vanished(self) -> bool:
        return bool(sql.query("SELECT 1 FROM sync_vanished LIMIT 1"))

    def vanished_sources(self) -> Q | None:
        return Q(external_id__in=RawSQL("SELECT external_id FROM sync_vanished", [])) if self.has_vanished() else None

    def vanished(self) -> Iterator[list[str]]:
        following = "SELECT external_id FROM sync_vanished WHERE external_id > %s ORDER BY external_id LIMIT %s"
        page = [""]
        while page := [external_id for (external_id,) in sql.query(following, [page[-1], PAGE])]:
            yield page

    def spare(self, entries: Iterable[Listed | Skipped | Unlisted]) -> None:
        """These are there after all."""
        rest = iter(entries)
        while page := list(islice(rest, PAGE)):
            items, folders = (
                [storable(entry.external_id) for entry in page if isinstance(entry, kind)]
                for kind in (Listed, Unlisted)
            )
            sql.query("DELETE FROM sync_vanished WHERE external_id = ANY(%s)", [items])
            if folders:
                sql.query("DELETE FROM sync_vanished WHERE external_id ^@ ANY(%s)", [folders])

    def _without_skipped(self, entries: Iterable[Listed | Skipped | Unlisted]) -> Iterator[Listed]:
        for entry in entries:
            name = entry.external_id
            if not name.isprintable():
                name = storable(name)
                entry = entry._replace(external_id=name)
            if isinstance(entry, Skipped):
                self._skip(name, entry.reason)
            elif isinstance(entry, Unlisted):
                self.unlisted.append(entry._asdict())
            elif len(name.encode()) > LONGEST_ID:
                self._skip(name, TOO_LONG)
            else:
                yield entry

    def _skip(self, name: str, reason: str) -> None:
        self.skipped += 1
        if reason not in self.reasons and len(self.reasons) >= MOST_REASONS:
            reason = "Other reasons."
        if reason not in self.reasons:
            self.reasons[reason] = {"reason": storable(reason), "count": 0, "example": name[:300]}
        self.reasons[reason]["count"] += 1


@contextmanager
def opened() -> Iterator[Listing]:
    sql.query(f"{_DROP}; {_CREATE}")
    try:
        yield Listing()
    finally:
        sql.query(_DROP)
