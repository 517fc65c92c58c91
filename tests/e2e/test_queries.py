from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD


def test_a_member_explores_their_own_region_on_a_phone(running, visit):
    running.give_password("demo-north")
    page = visit(running, "demo-north", PASSWORD, path="/explore/", viewport={"width": 375, "height": 700})
    page.get_by_label("Revenue", exact=True).press("Space")
    page.get_by_label("Time", exact=True).select_option(label="By month")
    page.get_by_role("checkbox", name="Region").check()
    page.get_by_label("Filter 1", exact=True).select_option(label="Status")
    page.get_by_label("Test of filter 1").select_option(label="is not")
    page.get_by_label("Value of filter 1").fill("cancelled")
    page.keyboard.press("Tab")
    expect(page.locator("#preview")).to_contain_text("status != cancelled")
    expect(page.locator("#preview")).to_contain_text("It would run at once.")

    page.get_by_role("button", name="Add another filter").click()
    expect(page.get_by_label("Filter 2", exact=True)).to_be_visible()
    expect(page.get_by_label("Value of filter 1")).to_have_value("cancelled")

    page.get_by_role("button", name="Run").press("Enter")

    expect(page.get_by_role("table")).to_contain_text("North")
    expect(page.get_by_role("table")).not_to_contain_text("South")
    page.wait_for_function("Chart.getChart(document.querySelector('canvas'))?.data.labels.length > 12")
    page.get_by_role("link", name="Analyse").click()
    expect(page.locator("#analysis")).to_contain_text("revenue, North")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    page.get_by_text("Save this query").press("Enter")
    page.get_by_label("Title").fill("My months")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="My months")).to_be_visible()
    expect(page.get_by_role("checkbox", name="Region")).to_be_checked()


def test_a_sensitive_query_is_previewed_approved_and_then_shown(running, visit):
    page = visit(running, "demo-admin", path="/explore/")
    page.get_by_label("Orders", exact=True).check()
    page.get_by_role("checkbox", name="Email").check()
    expect(page.locator("#preview")).to_contain_text("It would wait for approval. It reads confidential data.")
    page.get_by_role("button", name="Run").click()
    request = page.get_by_role("link", name="See the request").get_attribute("href")

    approver = visit(running, "demo-approver", path=request)
    expect(approver.locator("#facts")).to_contain_text("customers.email")
    expect(approver.locator("#facts")).to_contain_text("SELECT")
    approver.get_by_role("button", name="Approve").click()

    expect(page.get_by_role("table")).to_contain_text("@")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.path().read_text("utf-8-sig").startswith('"email","order_count"')
