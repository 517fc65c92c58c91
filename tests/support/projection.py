"""A real Neo4j, a relay in front of it that a test can cut, and a way to look at what it holds."""

import os
import select
import socket
import socketserver
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest

from apps.graph.projection import applying, status
from benchmarks.graph import server
from cortex.local import StartError

# The tests are over before the optimising compiler would pay for itself.
SMALL = ["-Xmx384m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
SETTINGS = {"server.memory.pagecache.size": "32m", "db.tx_log.preallocate": "false"}


@contextmanager
def running(folder):
    with ExitStack() as stack:
        try:
            started = stack.enter_context(server.running(folder, SMALL, SETTINGS))
        except StartError as error:
            (pytest.fail if os.environ.get("CORTEX_TEST_NEO4J") == "required" else pytest.skip)(f"No Neo4j: {error}")
        yield started


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.url = port, f"bolt://127.0.0.1:{self.server_address[1]}"
        self.is_cut = self.loses_next_commit = False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, client, address):
        with socket.create_connection(("127.0.0.1", self.port)) as neo4j, suppress(OSError):
            for end in (client, neo4j):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.is_cut:
                [sender, *_], _, _ = select.select([client, neo4j], [], [])
                if not (data := sender.recv(65536)):
                    return
                (neo4j if sender is client else client).sendall(data)
                if self.loses_next_commit and data.endswith(b"\x00\x02\xb0\x12\x00\x00"):  # Bolt's COMMIT
                    neo4j.recv(65536)
                    self.is_cut, self.loses_next_commit = True, False


class Projected:
    def __init__(self, company, driver):
        self.company, self.driver = company, driver

    def cypher(self, statement, **parameters):
        with self.driver.session() as session:
            return session.run(statement, workspace=self.company.name, **parameters).values()

    @property
    def status(self):
        return status.of(self.company.workspace.pk)

    def catch_up(self):
        for _ in range(20):
            applying.take_turns()
            if self.status.state in ("current", "off"):
                return self
        raise AssertionError(self.status.summary)

    def facts(self):
        """As sentences, once for each relationship."""
        found = self.cypher(
            "MATCH (a:CortexEntity {workspace: $workspace})-[r]->(b) RETURN a.name, type(r), coalesce(b.name, b.value)"
        )
        return sorted(" ".join(map(str, row)) for row in found)

    def names(self):
        return sorted(name for [name] in self.cypher("MATCH (n:CortexEntity {workspace: $workspace}) RETURN n.name"))

    def everything(self):
        nodes = self.cypher("MATCH (n:CortexEntity|CortexValue) RETURN n.id, labels(n), properties(n) ORDER BY n.id")
        links = self.cypher("MATCH (a:CortexEntity)-[r]->(b) RETURN a.id, type(r), b.id, properties(r) ORDER BY r.id")
        return nodes, links
