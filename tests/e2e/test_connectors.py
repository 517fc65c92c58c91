"""From a new connector to a call with a person's own account."""

import httpx2
import yaml
from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD
from tests.support.authorization import CLIENT_SECRET, AuthorizationServer
from tests.support.upstream import definition


def set_up(running, workspace, **connector):
    keeper = f"{workspace}-keeper"
    configuration = {
        "workspace": workspace,
        "users": [{"name": keeper, "roles": ["admin"]}],
        "connectors": [{"name": "shop", "type": "mcp", "owner": keeper, "readers": ["everyone"], **connector}],
        "grants": [{"name": "all", "to": "everyone", "connector": "shop", "allow": ["*"]}],
    }
    running.run("apply", "-", stdin=yaml.safe_dump(configuration))
    running.give_password(keeper)
    headers = {"Authorization": f"Bearer {running.token(keeper)}"}
    address = f"{running.address}/api/v1/tools/shop_lookup"
    return keeper, lambda: httpx2.post(address, json={"order": "A-1"}, headers=headers, trust_env=False).status_code


def test_an_owner_tests_a_connector_and_reviews_its_tools_in_bulk(running, visit, upstream):
    keeper, lookup = set_up(running, "reviewing", config={"url": upstream.url})
    upstream.tools[0] = definition("lookup", annotations={"readOnlyHint": True})
    page = visit(running, keeper, PASSWORD, "/admin/connectors/connector/")
    page.get_by_role("link", name="shop", exact=True).click()
    page.get_by_role("button", name="Test", exact=True).click()
    expect(page.locator("#steps")).to_contain_text("1 waiting")
    assert lookup() == 403

    page.get_by_role("link", name="Review its tools").click()
    expect(page.locator(".cx-changed.cx-good", has_text="readOnlyHint")).to_be_visible()
    page.get_by_role("button", name="The suggestion").click()
    page.get_by_role("radiogroup", name="refund").get_by_label("The person confirms").check()
    page.get_by_role("button", name="Save the review").click()
    expect(page.get_by_text("2 tools reviewed")).to_be_visible()
    assert lookup() == 200


def test_a_person_links_and_unlinks_their_account(running, chromium, upstream):
    with AuthorizationServer() as server, chromium.new_context(base_url=running.address) as browser:
        oauth = server.settings | {"auth_mode": "oauth_user", "authorization_url": f"{server.url}/authorize"}
        tools = {"lookup": {"capability": "read"}}
        keeper, lookup = set_up(running, "linking", config={"url": upstream.url}, secret="client", tools=tools, **oauth)
        running.run("-w", "linking", "secret", "set", "client", stdin=CLIENT_SECRET)
        page = browser.new_page()  # not from `visit`, since it must leave for the authorization server
        page.goto("/accounts/")
        page.get_by_label("Username").fill(keeper)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")

        page.get_by_role("button", name="Link shop").click()
        expect(page.get_by_text("Your account at shop is linked")).to_be_visible()
        running.run("-w", "linking", "sync", "shop")
        assert lookup() == 200
        assert server.subject_of(upstream.headers_seen[-1]) == "someone"

        page.get_by_role("button", name="Unlink shop").click()
        expect(page.get_by_text("not linked")).to_be_visible()
        assert lookup() == 403
