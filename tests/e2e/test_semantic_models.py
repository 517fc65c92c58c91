from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD

CONFIGURATION = """
workspace: modelling
users:
  - {name: modeller}
  - {name: model-steward, roles: [steward]}
connectors:
  - {name: shop, type: duckdb, config: {path: shop}, readers: [everyone]}
semantic_models:
  - name: shop
    connector: shop
    owner: modeller
    definition:
      tables:
        - {name: orders, dimensions: [status], measures: [{name: total, agg: sum}], row_constraints: [{groups: [a]}]}
      metrics: [{name: revenue, measure: total}]
"""


def test_an_owner_edits_by_form_and_a_steward_approves_the_difference_on_a_phone(running, visit, tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "orders.csv").write_text("status,total\npaid,10\n")
    (tmp_path / "cortex.yaml").write_text(CONFIGURATION)
    running.run("apply", str(tmp_path / "cortex.yaml"))
    running.give_password("modeller", "model-steward")

    page = visit(running, "modeller", PASSWORD, path="/metrics/")
    page.get_by_role("link", name="shop").click()
    page.get_by_role("link", name="Edit the metric revenue").click()
    page.get_by_label("Filter", exact=True).fill("status = 'paid'")
    page.get_by_role("button", name="Save to the draft").click()
    page.get_by_role("link", name="Edit the row constraint").click()
    page.get_by_role("button", name="Remove from the draft").click()
    expect(page.get_by_text("It waits for model-steward")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()

    page = visit(running, "model-steward", PASSWORD, path=page.url, viewport={"width": 375, "height": 700})
    differences = page.get_by_role("region", name="Differences")
    expect(differences).to_contain_text("It is now: The sum of total in orders, where status = 'paid'.")
    expect(differences).to_contain_text("Every reader sees all rows of orders")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.get_by_role("button", name="Approve version 3").click()

    expect(page.get_by_role("heading", name="Version 3 approved")).to_be_visible()
    page.goto("/metrics/")
    expect(page.get_by_role("article")).to_contain_text("where status = 'paid'")
