from playwright.sync_api import expect

from tests.support.clients import McpClient

PHONE = {"viewport": {"width": 375, "height": 700}}


def choose(page, field, option):
    page.locator(f"#id_{field} + .select2").click()
    page.get_by_role("option", name=option, exact=True).last.click()


def test_the_activity_feed_follows_calls_as_they_happen(running, visit):
    token = running.token("demo-approver", "--agent", "editor")
    page = visit(running, "demo-auditor", path="/admin/ledger/event/live/")
    expect(page.locator("[data-live]")).to_have_text("live")

    McpClient(running.address, token).call("desk_refund", order="FH-1088")

    page.get_by_role("link", name="demo-approver+editor, for demo-approver, was refused desk_refund").click()
    expect(page.locator("#content")).to_contain_text("No grant allows")
    expect(page.locator("#content")).not_to_contain_text("FH-1088")


def test_an_approver_rejects_on_a_phone_and_keeps_a_half_typed_comment(running, visit):
    bot = McpClient(running.address, running.token("demo-bot"))
    held = bot.call("desk_refund", order="FH-1094", reason="x" * 300).structured_content
    page = visit(running, "demo-approver", path=held["approval_url"], color_scheme="dark", **PHONE)
    expect(page.locator("[data-live]")).to_have_text("live")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.get_by_label("Comment").fill("Claim from the carrier.")
    with page.expect_response(held["approval_url"]):
        bot.call("desk_refund", order="FH-1088")
    page.get_by_role("button", name="Reject").press("Enter")

    expect(page.get_by_role("heading", name="rejected")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()
    assert bot.call("call_get", call_id=held["call_id"]).structured_content["comments"] == ["Claim from the carrier."]


def test_an_admin_gives_a_new_bot_access_without_typing_json(running, visit):
    page = visit(running, "demo-admin", path="/admin/identity/principal/add/")
    page.get_by_label("Name", exact=False).first.fill("night-bot")
    page.locator("#id_kind").select_option("service")
    choose(page, "groups", "support")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("added successfully")).to_be_visible()

    page.goto("/admin/grants/grant/add/")
    page.locator("#id_name").fill("night-lookups")
    page.locator("#id_to").select_option(label="service:night-bot")
    page.locator("#id_connector").select_option(label="desk")
    page.locator("#id_allow").fill("lookup, get_*")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("row", name="night-lookups")).to_contain_text("service:night-bot")

    page.goto("/admin/identity/token/add/")
    page.locator("#id_principal").select_option(label="night-bot")
    page.get_by_role("button", name="Save", exact=True).click()
    client = McpClient(running.address, page.locator("#token").inner_text())
    assert client.call("desk_lookup", order="FH-1042").structured_content["refunded"] == 89


def test_staff_sync_a_connector_and_verify_the_ledger(running, visit):
    page = visit(running, "demo-admin")
    page.get_by_role("link", name="handbook", exact=True).click()
    syncs = page.locator("#state li", has_text="succeeded")
    expect(syncs.first).to_be_visible()
    before = syncs.count()
    page.get_by_role("button", name="Sync now").click()
    expect(syncs).to_have_count(before + 1)

    page.get_by_role("link", name="Seals").click()
    page.get_by_role("button", name="Verify the ledger").click()
    expect(page.get_by_text("The ledger is intact")).to_be_visible()


def test_no_page_is_wider_than_a_phone(running, visit):
    page = visit(running, "demo-admin", **PHONE)
    links = page.locator("#nav-sidebar-apps a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) > 15
    for link in links:
        assert page.goto(link).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, link
