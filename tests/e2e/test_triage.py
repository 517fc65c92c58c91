"""Approvers at work, in a workspace of their own."""

import pytest
from playwright.sync_api import expect

from tests.e2e.instance import PASSWORD
from tests.support.clients import McpClient
from tests.support.upstream import HangUp

CONFIGURATION = """
workspace: triage
groups: [finance]
users:
  - {name: triage-lead, groups: [finance], roles: [admin]}
  - {name: triage-deputy}
service_accounts:
  - {name: triage-bot, groups: [finance]}
approval_policies:
  - {name: refunds, approvers: ["group:finance"], bulk: true}
connectors:
  - name: desk
    type: mcp
    config: {url: "DESK"}
    readers: ["group:finance"]
    tools:
      lookup: {capability: read}
      refund: {approval_policy: refunds, summary: "Refund {amount} euros of {order}", context_tool: lookup}
grants:
  - {name: bot-desk, to: "service:triage-bot", connector: desk, allow: ["*"]}
"""
FLAKY = """
workspace: triage
approval_policies:
  - {name: open, approvers: ["group:finance"], unattended: true}
connectors:
  - {name: shop, type: mcp, config: {url: "SHOP"}, readers: [everyone], tools: {refund: {approval_policy: open}}}
grants:
  - {name: bot-shop, to: "service:triage-bot", connector: shop, allow: ["*"]}
"""


@pytest.fixture
def bot(running, desk):
    running.run("apply", "-", stdin=CONFIGURATION.replace("DESK", desk.url))
    running.give_password("triage-lead")
    return McpClient(running.address, running.token("triage-bot"))


def test_a_lead_adds_a_rule_triages_by_keyboard_and_edits_a_request(running, desk, bot, visit):
    def refund(order, amount):
        return bot.call("desk_refund", order=order, amount=amount).structured_content

    def outcome(held):
        return bot.call("call_get", call_id=held["call_id"], wait_seconds=50).structured_content

    page = visit(running, "triage-lead", PASSWORD, path="/admin/approvals/approvalpolicy/")
    page.get_by_role("link", name="refunds").click()
    page.get_by_role("link", name="Add a rule").click()
    page.locator("#id_name").fill("small")
    page.locator("#id_when").fill("amount <= 5")
    page.locator("#id_unattended").check()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("row", name="small")).to_contain_text("amount <= 5")
    assert refund("FH-1042", 5)["receipt"] == "R-0001"

    first, second, third = refund("FH-1057", 10), refund("FH-1063", 20), refund("FH-1071", 100)
    page.goto("/approvals/")
    expect(page.locator("[data-live]")).to_have_text("live")
    for key in "jxjxa":
        page.keyboard.press(key)
    page.keyboard.press("Enter")
    expect(page.get_by_text("You approved 2 requests")).to_be_visible()
    assert [outcome(held)["status"] for held in (first, second)] == ["succeeded"] * 2

    page.get_by_role("link", name="Review", exact=True).click()
    expect(page.get_by_text("Refund 100 euros of FH-1071")).to_be_visible()
    expect(page.locator("#facts")).to_contain_text("Scree walking boots")
    page.keyboard.press("c")
    page.keyboard.type("Half is enough.")
    page.get_by_role("button", name="Only comment").click()
    expect(page.locator("q")).to_have_text("Half is enough.")
    expect(page.get_by_label("Comment")).to_have_value("")
    page.keyboard.press("e")
    page.get_by_label("amount").fill("50")
    page.get_by_role("button", name="Make the new request").click()

    expect(page.get_by_text("Refund 50 euros of FH-1071")).to_be_visible()
    expect(page.get_by_text("Nobody is eligible to approve it")).to_be_visible()
    assert (bool(outcome(third)["replaced_by"]), len(desk.refunds)) == (True, 3)

    page.get_by_role("link", name="Notices").click()
    expect(page.get_by_role("link", name="has too few eligible approvers")).to_be_visible()
    page.get_by_role("link", name="Away").click()
    page.get_by_label("Delegate").fill("triage-deputy")
    page.get_by_label("Last day").fill(page.get_by_label("First day").input_value())
    page.get_by_role("button", name="Name this delegate").click()
    expect(page.get_by_text("triage-deputy stands in for you")).to_be_visible()


def test_a_lead_records_a_lost_outcome_on_a_phone(running, bot, upstream, visit):
    def hang_up(params):
        raise HangUp

    upstream.on_call = hang_up
    running.run("apply", "-", stdin=FLAKY.replace("SHOP", upstream.url))
    lost = bot.call("shop_refund", order="A-1").structured_content
    page = visit(running, "triage-lead", PASSWORD, path="/outcomes/", viewport={"width": 375, "height": 700})
    page.get_by_label("What you checked").fill("It is in the shop's books.")
    page.get_by_role("button", name="It took effect").click()

    expect(page.get_by_text("Nothing to check")).to_be_visible()
    assert bot.call("call_get", call_id=lost["call_id"]).structured_content["status"] == "succeeded"
