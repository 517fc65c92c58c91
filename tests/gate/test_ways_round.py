"""Two features that each hold alone must not open a way round each other."""

import uuid
from datetime import timedelta

from django.utils import timezone

from apps.gate import context
from tests.support.company import code
from tests.support.policies import queue, request_of, topics, under_policy
from tests.support.upstream import HangUp, definition

MASK_SSN = {"name": "mask", "to": "service:bot", "sensitive_fields": ["ssn"]}


def test_a_call_held_at_a_ceiling_is_as_sensitive_as_what_was_read(shop):
    shop.add_files({"plan.md": "The zebra plan."}, readers=["group:finance"], sensitivity="confidential")
    shop.search("analyst+a", "zebra")
    held = shop.hold("analyst+a", "shop_lookup", order="zebra")

    assert code(shop.decide("deputy", held)) == "not_found"
    shop.decide("lead", held).raise_for_status()
    assert shop.work(held, "analyst+a")["status"] == "succeeded"
    assert "zebra" not in str([shop.listed("steward", name) for name in ("approvals", "calls", "events")])


def test_sensitive_fields_are_masked_in_documents_however_they_are_read(acme):
    acme.add_files({"staff.md": "# Staff\nName: Ann\nSSN: 555-66-7777\n"})
    acme.apply(grants=[MASK_SSN | {"connector": "docs"}])
    [hit] = acme.search("bot", "Ann")["hits"]
    parts = [acme.call("bot", "source_read", version_id=hit["version_id"], start=start).json() for start in (0, 22)]
    assert "7777" not in "".join(part["text"] for part in [hit, *parts])
    assert "555-66-7777" in acme.search("analyst", "Ann")["hits"][0]["text"]


def test_a_stored_result_is_masked_as_its_readers_grants_are_now(shop):
    held = shop.hold(key="k", ssn="555-66-7777")
    shop.decide("lead", held)
    assert "555-66-7777" in str(shop.work(held))
    shop.apply(grants=[MASK_SSN])
    repeat = shop.call("bot", "shop_refund", key="k", order="A-1", ssn="555-66-7777").raise_for_status()
    assert "555-66-7777" not in f"{shop.state(held)}{repeat.text}"


def test_a_context_tools_complaint_puts_no_masked_argument_in_the_ledger(acme, upstream):
    upstream.tools[0] = definition("lookup", inputSchema={"type": "object", "properties": {"ssn": {"type": "integer"}}})
    acme.connect(upstream.url, tools={"lookup": {"capability": "read"}, "refund": {"context_tool": "lookup"}})
    acme.apply(grants=[MASK_SSN])
    context.fetch(uuid.UUID(acme.hold(ssn="555-66-7777")["approval_id"]))
    assert acme.events(type="approval.context_read")
    assert "555-66-7777" not in acme.ledger_text()


def test_retrying_an_unattended_write_whose_outcome_is_lost_sends_nothing(shop, upstream):
    def hang_up(params):
        raise HangUp

    under_policy(shop, unattended=True)
    upstream.on_call = hang_up
    assert [code(shop.call("bot", "shop_refund", order="A-1")) for _ in range(3)] == ["outcome_unknown"] * 3
    assert len(upstream.calls) == 1


def test_access_that_is_granted_on_request_keeps_the_policy_and_the_budget(shop):
    limits = {"conditions": ["amount <= 50"], "approval_policy": "two", "budget_calls": 1, "budget_period": "1d"}
    shop.apply(approval_policies=[{"name": "two", "quorum": 2}], grants=[{"name": "shop-analyst", **limits}])
    asked = shop.call("analyst", "access_request", tool_name="shop_refund", reason="One of 60.").json()
    shop.call("admin", "access_request_decide", request_id=asked["request_id"], decision="grant").raise_for_status()

    assert request_of(shop, shop.hold("analyst", amount=5000))["quorum"] == 2
    assert code(shop.call("analyst", "shop_refund", order="A-2", amount=5000)) == "rate_limited"


def test_a_repeat_spends_no_budget(shop):
    shop.apply(grants=[{"name": "shop-bot", "budget_calls": 1, "budget_period": "1d"}])
    assert shop.hold(key="k") == shop.hold(key="k") == shop.hold()


def test_explain_says_what_the_approval_rules_would_do(shop):
    large = {"name": "large", "when": ["amount > 500"], "approvers": ["group:finance"], "quorum": 2}
    under_policy(shop, unattended=True, rules=[large])
    question = {"tool_name": "shop_refund", "principal": "bot"}
    small, big = (
        shop.call("admin", "decision_explain", **question, arguments={"order": "A", "amount": amount}).json()
        for amount in (10, 600)
    )
    assert (small["verdict"], big["verdict"]) == ("allow", "hold")
    assert big["rules"]["approvals"] == ["Any 2 among group:finance. The rule large applies: amount > 500."]


def test_an_admin_cannot_name_the_approver_of_their_own_request(shop):
    under_policy(shop, approvers=["user:lead"])
    shop.apply(users=[{"name": "analyst", "roles": ["admin"]}])
    own, another = shop.hold("analyst"), shop.hold("bot")
    absence = {"principal": "lead", "delegate": "intern", "ends_at": (timezone.now() + timedelta(days=1)).isoformat()}
    shop.rest("analyst", "POST", "absences/", absence).raise_for_status()

    assert queue(shop, "intern") == [another["approval_id"]]
    assert code(shop.decide("intern", own)) == "not_found"
    assert "absence.arranged" in topics(shop, "lead")


def test_a_twin_that_still_waits_is_a_likely_duplicate(shop):
    twins = [shop.hold(key="a", amount=5), shop.hold(key="b", amount=5.0)]
    assert [request_of(shop, held, "lead")["likely_duplicate"] for held in twins] == [False, True]


def test_an_invisible_character_does_not_start_a_new_total(shop):
    total = {"name": "per", "total_of": "amount", "total_over": 500, "total_within": "1d", "total_per": "order"}
    under_policy(shop, unattended=True, rules=[total])
    answers = [shop.call("bot", "shop_refund", order=order, amount=400) for order in ("FH-1", "FH-1\u200b")]
    assert [answer.status_code for answer in answers] == [200, 202]


def test_the_preview_matches_a_deny_as_the_gate_does(shop):
    shop.call("bot", "shop_lookup", order="A-1")
    assert shop.call("admin", "grant_simulate", name="stop", to="everyone", deny=["SHOP_*"]).json()["changed"] == 1
