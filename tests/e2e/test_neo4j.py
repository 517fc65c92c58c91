"""An operator turns the projection on, and a steward watches it through an outage."""

import pytest
from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD, Instance
from tests.support.projection import Relay
from tests.support.servers import eventually

CONFIGURATION = """
workspace: analysts
users: [{name: keeper, roles: [steward]}]
connectors: [{name: wiki, type: files, config: {path: wiki}, readers: [everyone]}]
"""


@pytest.fixture
def projecting(neo4j_server, tmp_path):
    server, _ = neo4j_server
    instance = Instance(tmp_path)
    (tmp_path / "wiki").mkdir()
    (tmp_path / "wiki/billing.md").write_text("# Billing runbook\n\nAsk ada.byrne@x.example about invoices.")
    (tmp_path / "cortex.yaml").write_text(CONFIGURATION)
    with Relay(server.port) as relay:
        instance.environment["CORTEX_NEO4J_URL"] = relay.url.replace("//", f"//neo4j:{server.password}@")
        instance.start()
        yield instance, relay
        assert instance.stop() == 0
        relay.shutdown()
    assert "Traceback" not in instance.log
    assert server.password not in instance.log


def test_synced_facts_reach_neo4j_and_an_outage_shows_until_a_rebuild_gets_through(projecting, neo4j_server, visit):
    (instance, relay), (server, driver) = projecting, neo4j_server
    instance.run("apply", instance.folder / "cortex.yaml")
    instance.give_password("keeper")
    instance.run("sync", "wiki")
    named = "MATCH (page:Document {workspace: 'analysts'})-->(:Person) RETURN page.name"
    assert eventually(lambda: driver.execute_query(named).records)[0].value() == "Billing runbook"

    relay.is_cut = True
    instance.run("neo4j", "rebuild")
    page = visit(instance, "keeper", PASSWORD, "/admin/")
    concern = page.get_by_role("link", name="Neo4j cannot be reached")
    eventually(lambda: page.reload() and concern.count())
    concern.click()
    expect(page.get_by_role("status")).to_contain_text("failing")
    diagnosis = instance.run("doctor").stdout
    assert "analysts: Neo4j cannot be reached" in diagnosis
    assert server.password not in diagnosis + page.content()

    relay.is_cut = False
    eventually(lambda: page.reload() and "up to date" in page.get_by_role("status").inner_text())
    expect(page.get_by_text("1 of 1")).to_be_visible()
    assert driver.execute_query(named).records
