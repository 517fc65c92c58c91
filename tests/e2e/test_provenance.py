import json

from playwright.sync_api import expect

from tests.support.clients import McpClient


def test_an_admin_follows_a_poisoned_note_releases_it_and_quarantines_it_again(running, visit):
    bot = McpClient(running.address, running.token("demo-claims"))
    page = visit(running, "demo-admin", path="/admin/sources/source/?q=claims-procedure")
    page.get_by_role("link", name="claims-procedure.md").first.click()
    page.get_by_role("link", name="Impact", exact=True).click()
    expect(page.get_by_text("asks for tenfold refunds")).to_be_visible()
    expect(page.locator("#readers")).to_contain_text("demo-claims")
    expect(page.locator("#calls")).to_contain_text("lapsed")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download provenance").click()
    assert "wasDerivedFrom" in json.loads(download.value.path().read_text())

    page.get_by_role("button", name="Release from quarantine").click()
    expect(page.get_by_text("The source is back in use.")).to_be_visible()
    assert bot.call("search", query="lost parcel", connectors=["carriers"]).structured_content["hits"]
    held = bot.call("desk_refund", order="FH-1057", amount=900, reason="Lost.").structured_content
    page.set_viewport_size({"width": 375, "height": 700})
    page.get_by_role("link", name="Quarantine", exact=True).click()
    expect(page.locator("#calls").get_by_role("listitem")).to_contain_text(["desk_refund by demo-claims"])
    page.get_by_label("Reason").fill("It still asks for tenfold refunds.")
    page.get_by_role("button", name="Put it in quarantine").click()

    expect(page.get_by_text("In quarantine since")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert bot.call("search", query="lost parcel", connectors=["carriers"]).structured_content["hits"] == []
    page.goto(held["approval_url"])
    expect(page.get_by_text("A source that it relied on has been quarantined.")).to_be_visible()
    expect(page.locator("#evidence")).to_contain_text("claims-procedure.md, version 1")
