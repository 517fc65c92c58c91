"""From an empty form to a warehouse's tables."""

import yaml
from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD
from tests.support import warehouses


def test_the_operator_adds_a_warehouse_and_sees_its_tables(running, visit):
    warehouse = warehouses.create("postgres", "CREATE TABLE invoices (id int PRIMARY KEY, net_amount numeric(9, 2))")
    users = [{"name": "warehouse-keeper", "roles": ["admin"]}]
    running.run("apply", "-", stdin=yaml.safe_dump({"workspace": "warehousing", "users": users}))
    running.give_password("warehouse-keeper")
    with running.database() as database:
        database.execute("UPDATE identity_account SET is_superuser = true WHERE username = 'warehouse-keeper'")
    page = visit(running, "warehouse-keeper", PASSWORD, "/admin/connectors/connector/add/")
    page.get_by_role("link", name="PostgreSQL").click()
    page.locator("[name=name]").fill("sales")
    page.locator("[name='config.url']").fill(warehouses.with_password(warehouse.config["url"]))
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#tables")).to_contain_text("public.invoices")
    assert "r3ad" not in page.content()


def test_a_table_of_the_demos_warehouse_shows_its_columns(running, visit):
    page = visit(running, "demo-admin", path="/admin/connectors/connector/", viewport={"width": 375, "height": 800})
    page.get_by_role("link", name="warehouse", exact=True).click()
    page.locator("#tables").get_by_role("link", name="main.orders").click()
    page.get_by_role("link", name="Version 1").click()
    expect(page.get_by_text("ordered_at (TIMESTAMP)")).to_be_visible()
