import pytest
from playwright.sync_api import expect


@pytest.mark.parametrize(("who", "sees_it"), [("demo-approver", True), ("demo-support", False)])
def test_search_opens_the_cited_passage_for_its_readers_only(running, visit, who, sees_it):
    page = visit(running, who, path="/search/")
    page.get_by_label("Search documents").fill("quarterly refund budget")
    page.keyboard.press("Enter")
    with page.expect_navigation():
        page.locator("article a").first.click()
    assert ("48,000" in page.locator("#passage").inner_text()) == sees_it


def test_a_search_is_narrowed_and_a_hit_tells_where_it_comes_from(running, visit):
    page = visit(running, "demo-approver", path="/search/?q=refunds", viewport={"width": 375, "height": 700})
    page.get_by_label("Connector").select_option("handbook")
    with page.expect_navigation():
        page.get_by_role("button", name="Search").click()

    hit = page.locator("article").first
    expect(hit.locator("mark").first).to_contain_text("refund", ignore_case=True)
    expect(page.locator("article summary", has_not_text="handbook:")).to_have_count(0)
    hit.locator("summary").click()
    expect(hit.locator("dl")).to_contain_text("last observed")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
