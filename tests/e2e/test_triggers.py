import httpx2
from playwright.sync_api import expect

from tests.support.webhooks import KEY, signed


def test_an_admin_adds_a_schedule_and_beat_starts_its_run(running, visit):
    page = visit(running, "demo-admin", path="/admin/workflows/trigger/add/")
    expect(page.get_by_label("Pattern")).to_be_hidden()
    page.get_by_label("Name").fill("nightly")
    page.locator("#id_workflow").select_option(label="policy-reminder")
    page.get_by_label("Cron").fill("30 25 * * *")
    page.get_by_label("Time zone").fill("europe/berlin")
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.get_by_text("Bad hour.")).to_be_visible()
    page.get_by_label("Cron").fill("30 3 * * *")
    page.get_by_role("button", name="Save and continue editing").click()
    expect(page.get_by_role("list", name="Next times").get_by_role("listitem")).to_contain_text(["03:30 CE"] * 3)
    expect(page.get_by_label("Cron")).to_be_visible()

    with running.database() as database:  # the test cannot wait for the night
        database.execute("UPDATE workflows_trigger SET next_at = date_trunc('minute', now()) WHERE name = 'nightly'")

    reload_until_runs(page, 1)


def test_a_signed_request_starts_a_run_that_the_triggers_history_links_to(running, visit):
    running.run("secret", "set", "courier-signing-key", "-w", "demo", stdin=KEY)
    page = visit(running, "demo-admin", path="/workflows/", viewport={"width": 375, "height": 700})
    page.get_by_role("link", name="parcel-moved").click()
    page.get_by_role("region", name="Triggers").get_by_role("link", name="courier").click()
    body = b'{"order": "FH-1094"}'

    answer = httpx2.post(page.locator("pre").inner_text(), content=body, headers=signed(body), trust_env=False)

    assert answer.status_code == 202
    reload_until_runs(page, 2)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    expect(page.locator(f"a[href='/runs/{answer.json()['run_id']}/']")).to_be_visible()


def reload_until_runs(page, count):
    succeeded = page.get_by_text("run succeeded")
    for _ in range(60):
        if succeeded.count() < count:
            page.wait_for_timeout(500)
            page.reload()
    expect(succeeded).to_have_count(count)
