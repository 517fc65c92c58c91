"""All that Cortex says to Neo4j. Each statement is fixed text, and reaches only nodes with Cortex's own labels."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

import neo4j
from django.conf import settings
from neo4j import exceptions

CONNECT_SECONDS = 5
BATCH_SECONDS = 120

_SCHEMA = [
    "CREATE CONSTRAINT cortex_entity IF NOT EXISTS FOR (n:CortexEntity) REQUIRE (n.workspace_id, n.id) IS UNIQUE",
    "CREATE CONSTRAINT cortex_value IF NOT EXISTS FOR (n:CortexValue) REQUIRE (n.workspace_id, n.id) IS UNIQUE",
    "CREATE INDEX cortex_name IF NOT EXISTS FOR (n:CortexEntity) ON (n.name)",
]
_MARK = "(mark:CortexProjection {workspace_id: $workspace})"
_CLEAR = [
    f"MATCH {_MARK} DETACH DELETE mark",
    "MATCH (:CortexEntity {workspace_id: $workspace})-[r]->() CALL (r) { DELETE r } IN TRANSACTIONS",
    "MATCH (n:CortexEntity|CortexValue {workspace_id: $workspace}) CALL (n) { DETACH DELETE n } IN TRANSACTIONS",
]
_ADVANCE = f"MATCH {_MARK} WHERE mark.stamp = $stamp SET mark.stamp = $next, mark.applied_at = datetime() RETURN 1"
_ENTITY = "(n:CortexEntity {workspace_id: $workspace, id: row.id})"
_VALUE = "(tail:CortexValue {workspace_id: $workspace, id: row.id})"
_HEAD = "(head:CortexEntity {workspace_id: $workspace, id: row.head})"
_TAIL = "(tail:CortexEntity {workspace_id: $workspace, id: row.tail})"
_RELATE = "MERGE (head)-[r:$(row.type) {id: row.id}]->(tail) SET r += row.properties"
STEPS = {
    "drop_links": f"MATCH {_HEAD}, {_TAIL} WITH row, head, tail MATCH (head)-[r {{id: row.id}}]->(tail) DELETE r",
    "drop_values": f"MATCH {_VALUE} DETACH DELETE tail",
    "drop_entities": f"MATCH {_ENTITY} DETACH DELETE n",
    "put_entities": f"MERGE {_ENTITY} SET n += row.properties, n:$(row.label)",
    "put_links": f"MATCH {_HEAD}, {_TAIL} {_RELATE}",
    "put_values": f"MATCH {_HEAD} MERGE {_VALUE} SET tail.value = row.value {_RELATE}",
}


class Trouble(Exception):
    """In words that staff may read. The driver's own can repeat what was sent."""


class Copy:
    """One workspace's part of the database."""

    def __init__(self, session: neo4j.Session, workspace_id: UUID) -> None:
        self.session, self.workspace = session, str(workspace_id)

    def stamp(self) -> UUID | None:
        """Of the last batch that it took. None if it has been wiped."""
        found = self.session.run(f"MATCH {_MARK} RETURN mark.stamp", workspace=self.workspace).value()
        return UUID(found[0]) if found else None

    def clear(self) -> None:
        for statement in _CLEAR:
            self.session.run(statement, workspace=self.workspace).consume()

    def start_afresh(self, stamp: UUID) -> None:
        self.clear()
        for statement in [*_SCHEMA, f"MERGE {_MARK} SET mark.stamp = $stamp"]:
            self.session.run(statement, workspace=self.workspace, stamp=str(stamp)).consume()

    def apply(self, steps: Mapping[str, list[dict[str, Any]]], stamp: UUID | None, next_stamp: UUID | None) -> None:
        """All of it or nothing."""
        with self.session.begin_transaction(timeout=BATCH_SECONDS) as batch:
            if not batch.run(_ADVANCE, workspace=self.workspace, stamp=str(stamp), next=str(next_stamp)).value():
                raise Trouble("Neo4j no longer has what it was sent.")
            for name, statement in STEPS.items():
                if rows := steps.get(name):
                    batch.run(f"UNWIND $rows AS row {statement}", workspace=self.workspace, rows=rows).consume()


def probe(session: neo4j.Session) -> None:
    """Raises unless the server takes the newest syntax that Cortex uses. It writes nothing."""
    session.run(f"EXPLAIN UNWIND [] AS row {STEPS['put_links']}", workspace="").consume()


@contextmanager
def connected() -> Iterator[neo4j.Session]:
    address, password = urlsplit(settings.CORTEX_NEO4J_URL), settings.CORTEX_NEO4J_PASSWORD
    try:
        with (
            neo4j.GraphDatabase.driver(
                f"{address.scheme}://{address.netloc}",
                auth=(settings.CORTEX_NEO4J_USER, password) if password else None,
                connection_timeout=CONNECT_SECONDS,
                connection_acquisition_timeout=2 * CONNECT_SECONDS,
                notifications_min_severity="OFF",
                telemetry_disabled=True,
            ) as driver,
            driver.session(database=address.path.strip("/") or None) as session,
        ):
            yield session
    except exceptions.AuthError:
        raise Trouble("Neo4j refuses the sign-in. Check CORTEX_NEO4J_USER and CORTEX_NEO4J_PASSWORD.") from None
    except exceptions.CypherSyntaxError:
        raise Trouble("This Neo4j is too old. Use 5.26 or later.") from None
    except exceptions.Neo4jError as error:
        raise Trouble(f"Neo4j answered {error.code}.") from None
    except (exceptions.DriverError, OSError):
        raise Trouble("Neo4j cannot be reached. Check that it is running, and CORTEX_NEO4J_URL.") from None
