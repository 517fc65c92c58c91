from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD

COMPANY = """
workspace: shelf
users:
  - {name: shelf-steward, roles: [steward]}
  - {name: shelf-reader}
connectors:
  - {name: papers, type: files, config: {path: papers}, readers: [everyone]}
"""
TEXT = "A line of no interest.\n" * 200 + "Kayaks are lent for <b>two</b> days.\n"


def test_a_citation_opens_its_passage_until_a_rule_closes_the_source(running, visit):
    (running.folder / "papers" / "Club").mkdir(parents=True)
    (running.folder / "shelf.yaml").write_text(COMPANY)
    running.run("apply", running.folder / "shelf.yaml")
    (running.folder / "papers" / "Club" / "boats.txt").write_text(TEXT)
    running.run("sync", "papers", "-w", "shelf")
    running.give_password("shelf-steward", "shelf-reader")

    reader = visit(running, "shelf-reader", PASSWORD, "/sources/health/", viewport={"width": 375, "height": 700})
    reader.get_by_role("link", name="Club/boats.txt").click()
    version = reader.get_by_role("link", name="Version 1").get_attribute("href")
    (running.folder / "papers" / "Club" / "boats.txt").write_text(f"New.\n{TEXT}")
    running.run("sync", "papers", "-w", "shelf")
    reader.goto(f"{version}?start={TEXT.index('Kayaks')}&end={len(TEXT) - 1}#passage")
    expect(reader.locator("mark")).to_have_text("Kayaks are lent for <b>two</b> days.")
    expect(reader.locator("mark")).to_be_in_viewport()
    expect(reader.get_by_text("The passage is still in it")).to_be_in_viewport()
    assert reader.evaluate("document.documentElement.scrollWidth") <= 375

    page = visit(running, "shelf-steward", PASSWORD, "/admin/sources/sourcerule/add/")
    page.locator("#id_name").fill("club")
    page.locator("#id_connector").select_option(label="papers", force=True)
    page.locator("#id_pattern").fill("club/")
    page.locator("#id_sensitivity").select_option(label="confidential", force=True)
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.get_by_text("It matches 1 source")).to_be_visible()
    page.get_by_role("link", name="Who can read what").click()
    page.get_by_label("Who", exact=True).select_option("shelf-reader")
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_text("Not cleared for confidential, set by the rule club.")).to_be_visible()
    assert reader.reload().status == 404
