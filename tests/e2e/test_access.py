from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD

COMPANY = """
workspace: pair
users:
  - {name: pair-first, roles: [admin]}
  - {name: pair-second, roles: [admin]}
grants:
  - {name: no-search, to: everyone, deny: [search]}
"""


def test_an_admin_previews_a_deletion_that_another_admin_must_approve(running, visit):
    (running.folder / "pair.yaml").write_text(COMPANY)
    running.run("apply", running.folder / "pair.yaml")
    running.give_password("pair-first", "pair-second")
    running.run("call", "search", '{"query": "leave"}', "--as", "pair-first", succeeds=False)

    page = visit(running, "pair-first", PASSWORD, "/admin/grants/grant/")
    page.get_by_role("link", name="no-search").click()
    page.locator("#id_deny").fill("call_get")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#simulation")).to_contain_text("1 call of search by pair-first")
    page.goto(page.url.replace("/change/", "/delete/"))
    expect(page.locator("#content")).to_contain_text("1 would be decided differently")
    page.get_by_role("button", name="Delete it").click()
    expect(page.get_by_text("Nothing is saved yet")).to_be_visible()

    other = visit(running, "pair-second", PASSWORD, page.url, viewport={"width": 375, "height": 700})
    assert other.evaluate("document.documentElement.scrollWidth") <= 375
    expect(other.locator("#content")).to_contain_text("search → none")
    other.get_by_role("button", name="Approve").click()
    expect(other.get_by_role("heading", name="approved")).to_be_visible()
    running.run("call", "search", '{"query": "leave"}', "--as", "pair-first")


def test_a_member_asks_an_admin_grants_and_a_review_revokes(running, visit):
    asker = visit(running, "demo-support", path="/access/request/?tool=source_read&principal=demo-support")
    asker.get_by_label("Reason").fill("To quote the handbook.")
    asker.get_by_role("button", name="Send request").click()
    expect(asker.get_by_role("heading", name="pending")).to_be_visible()

    page = visit(running, "demo-admin", path=asker.url)
    page.get_by_label("Grant it for").select_option("a day")
    page.get_by_role("button", name="Grant").click()
    expect(page.get_by_role("heading", name="granted")).to_be_visible()

    page.goto("/admin/access/review/add/")
    page.get_by_role("button", name="Open review").click()
    item = page.get_by_role("article", name="request-")
    expect(item).to_contain_text("unused")
    item.get_by_role("button", name="Revoke now").click()
    expect(item).to_contain_text("revoked")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert '"revoked","demo-admin"' in download.value.path().read_text()
