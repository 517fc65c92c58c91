"""The demo's graph, and a dictionary from a file to its matches."""

import time

import httpx2
import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def facts_about(running):
    headers = {"Authorization": f"Bearer {running.token('demo-support', '-w', 'demo')}"}

    def call(tool, **arguments):
        return client.post(tool, json=arguments).raise_for_status().json()

    def ask(name):
        found = [entity for entity in call("graph_search", query=name)["entities"] if entity["type"] != "document"]
        facts = call("graph_neighbors", entity_id=found[0]["id"])["facts"] if found else []
        return {(fact["subject"]["name"], fact["predicate"], (fact["object"] or {}).get("name")) for fact in facts}

    with httpx2.Client(
        base_url=f"{running.address}/api/v1/tools/", headers=headers, timeout=60, trust_env=False
    ) as client:
        yield ask


def test_the_demo_says_who_owns_checkout_and_who_depends_on_it(facts_about):
    assert facts_about("Checkout") >= {
        ("Checkout", "owned_by", "Web"),
        ("Checkout", "owned_by", "Payments"),
        ("Checkout", "depends_on", "Tillpoint"),
        ("Ashgill Outdoor School", "depends_on", "Checkout"),
        ("Thornby Fell Guides", "depends_on", "Checkout"),
    }


def test_a_steward_uploads_a_dictionary_and_documents_are_read_again(running, visit, facts_about):
    page = visit(running, "demo-admin", path="/admin/graph/dictionary/add/")
    page.locator("[name=name]").fill("portals")
    page.locator("[name=readers]").select_option(label="everyone")
    sheet = b"Our systems\r\n\r\nSystem;Also known as\r\nWholesale portal;trade portal\r\n"
    page.locator("[name=file]").set_input_files({"name": "portals.csv", "mimeType": "text/csv", "buffer": sheet})
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.locator(".cx-list")).to_contain_text("Wholesale portal (trade portal)")
    deadline = time.monotonic() + 60
    while ("Checkout", "mentions", "Wholesale portal") not in facts_about("Wholesale portal"):
        assert time.monotonic() < deadline
        time.sleep(0.2)
