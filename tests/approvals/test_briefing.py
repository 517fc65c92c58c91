"""What an approver is told besides the arguments."""

import uuid

import pytest

from apps.approvals import chasing, summaries
from apps.approvals.models import Approval
from apps.gate import context
from apps.sources.models import Source
from tests.support.policies import request_of, topics, under_policy


def with_context(company, **binding):
    under_policy(company, {"context_tool": "lookup", **binding}, approvers=["user:lead", "user:intern"])
    held = company.hold(amount=5, parent={"id": "P-7"})
    context.fetch(uuid.UUID(held["approval_id"]))
    return held


def test_a_request_that_nobody_can_approve_says_so_at_once(shop):
    under_policy(shop, approvers=["user:analyst"])
    held = shop.hold("analyst+agent")

    assert "Nobody is eligible" in held["reason"]
    assert "Nobody is eligible" in shop.browser("analyst").get(held["approval_url"]).text
    assert "Nobody is eligible" in shop.browser("admin").get("/admin/").text
    assert topics(shop, "admin") == ["approval.unanswerable"]
    assert "eligible" not in shop.hold("bot")["reason"]


def test_admins_hear_once_when_too_few_approvers_are_left(shop):
    under_policy(shop, quorum=2)
    held = shop.hold()
    shop.apply(users=[{"name": "deputy", "suspended": True}])
    chasing.review_shortages(), chasing.review_shortages()
    assert "only 1" in shop.state(held)["detail"]
    assert topics(shop, "admin") == ["approval.unanswerable"]


def test_a_write_like_one_that_just_ran_is_flagged_to_approvers_alone(shop):
    first = shop.hold()
    shop.decide("lead", first)
    shop.work(first)
    again, different = shop.hold("analyst"), shop.hold("analyst", order="A-2")

    assert [request_of(shop, held, "lead")["likely_duplicate"] for held in (again, different)] == [True, False]
    assert request_of(shop, again, "analyst")["likely_duplicate"] is None
    pages = [shop.browser(who).get(again["approval_url"]).text for who in ("lead", "analyst")]
    assert ["Likely duplicate" in page for page in pages] == [True, False]


@pytest.mark.parametrize(
    ("template", "line"),
    [
        ("Refund {amount} of {order.id}", "Refund 5.5 of A-1"),
        ("{absent} {note.__class__}", "(not given) (not given)"),
        ("{amount!r} {amount:>9} {% x %}", "{amount!r} {amount:>9} {% x %}"),
        ("Say {note}", r'Say "{amount}\", approved"'),
    ],
)
def test_a_summary_only_substitutes(template, line):
    assert summaries.fill(template, {"amount": 5.5, "order": {"id": "A-1"}, "note": '{amount}", approved'}) == line


def test_a_summary_is_as_private_as_the_arguments(shop):
    under_policy(shop, {"summary": "Refund {order}"})
    held = shop.hold(order="private")
    assert [request_of(shop, held, who)["summary"] for who in ("lead", "admin")] == ["Refund private", None]
    assert "private" not in shop.browser("admin").get(held["approval_url"]).text


def test_cortex_reads_the_context_on_the_record_for_approvers_who_read_the_connector(shop, upstream):
    upstream.on_call = lambda params: {"content": [], "structuredContent": {"customer": "Customer 77"}}
    held = with_context(shop)
    context.fetch(uuid.UUID(held["approval_id"]))

    assert [(call["name"], call["arguments"]) for call in upstream.calls] == [("lookup", {"order": "A-1"})]
    [read] = shop.events(type="call.succeeded", tool="shop_lookup")
    assert read.principal_id == shop.get(Approval).requester_id
    for who, sees_it in {"lead": True, "intern": False, "admin": False}.items():
        assert ("Customer 77" in shop.browser(who).get(held["approval_url"]).text) == sees_it
        assert bool(request_of(shop, held, who)["facts"]) == sees_it


def test_the_context_tools_arguments_can_be_mapped(shop, upstream):
    with_context(shop, context_arguments=["order = parent.id"])
    assert upstream.calls[0]["arguments"] == {"order": "P-7"}


def test_the_context_borrows_no_power(shop, upstream):
    shop.apply(grants=[{"name": "shop-bot", "allow": ["refund"]}])
    assert "No grant allows bot" in request_of(shop, with_context(shop), "lead")["facts"]["problem"]
    assert upstream.calls == []


def test_a_context_tool_that_is_no_longer_a_plain_read_is_neither_run_nor_held(shop, upstream):
    under_policy(shop, {"context_tool": "lookup"})
    held = shop.hold()
    grant = {"name": "g", "to": "service:bot", "connector": "shop", "allow": ["lookup"], "approval_policy": "open"}
    shop.apply(approval_policies=[{"name": "open", "unattended": True}], grants=[grant])
    context.fetch(uuid.UUID(held["approval_id"]))

    assert "not a read" in request_of(shop, held, "lead")["facts"]["problem"]
    assert (upstream.calls, shop.all(Approval).count()) == ([], 1)


def test_a_held_read_of_a_document_is_for_its_caller_while_they_may_read_it(acme):
    acme.add_files({"pay.md": "Salaries."})
    grant = {"name": "docs", "to": "everyone", "connector": "docs", "allow": ["*"], "approval_policy": "p"}
    acme.apply(approval_policies=["p"], grants=[grant])
    held = acme.call("bot", "docs_read", path="pay.md").json()
    acme.decide("lead", held)

    assert "Salaries." in str(acme.work(held)["result"])
    assert [acme.state(held, who)["result"] for who in ("lead", "steward")] == [None, None]
    source = f"sources/{acme.get(Source).pk}/"
    acme.rest("admin", "PATCH", source, {"inherits_readers": False, "readers": []}).raise_for_status()
    assert acme.state(held)["result"] is None
