import pytest

from apps.graph.projection import applying
from tests.support import projection


@pytest.fixture
def relay(neo4j_server):
    with projection.Relay(neo4j_server[0].port) as relay:
        yield relay
        relay.shutdown()


@pytest.fixture
def neo4j(acme, neo4j_server, relay, settings):
    """`acme`, projected through the relay to an empty database."""
    server, driver = neo4j_server
    settings.CORTEX_NEO4J_URL, settings.CORTEX_NEO4J_PASSWORD = relay.url, server.password
    settings.CORTEX_NEO4J_WORKSPACES = [acme.name]
    projected = projection.Projected(acme, driver)
    projected.cypher("MATCH (n) DETACH DELETE n")
    yield projected
    settings.CORTEX_NEO4J_URL = ""
    applying.take_turns()
