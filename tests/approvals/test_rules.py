import threading
from datetime import timedelta

import pytest
from django.db.models import F

from apps.approvals.models import Approval, ApprovalPolicy, ApprovalRule
from apps.connectors.models import Connector
from apps.console.configuration import exporting
from apps.core.errors import Invalid
from apps.gate.models import Call
from tests.support.company import code
from tests.support.policies import queue, request_of, under_policy
from tests.support.servers import at_once, eventually
from tests.support.upstream import HangUp

LARGE = {"name": "large", "when": ["amount > 500"], "approvers": ["group:finance"], "quorum": 2}
DAILY = {"name": "daily", "total_of": "amount", "total_over": 500, "total_within": "1d", "quorum": 2}
SMALL = {"name": "small", "when": ["amount <= 100"], "unattended": True}


def refund(company, who="bot", order="A-1", **arguments):
    return company.call(who, "shop_refund", order=order, **arguments)


def hang_up(params):
    raise HangUp


@pytest.mark.parametrize(
    ("arguments", "quorum"),
    [
        *[({"amount": 500}, 1), ({"amount": "20"}, 1), ({"amount": 500.01}, 2), ({"amount": "9000"}, 2)],
        *[({}, 2), ({"amount": "1e9"}, 2), ({"amount": [1]}, 2), ({"amount": True}, 2)],
    ],
)
def test_a_rule_picks_the_quorum_and_doubt_takes_the_stricter_side(shop, arguments, quorum):
    under_policy(shop, approvers=["group:finance"], rules=[LARGE, SMALL | {"when": ["amount < 5"]}])
    assert request_of(shop, shop.hold(**arguments))["quorum"] == quorum


def test_leaving_an_argument_out_evades_none_of_the_people_that_it_could_call_for(shop):
    under_policy(shop, quorum=2, rules=[LARGE | {"approvers": ["user:analyst"], "quorum": 1}])
    held = shop.hold()
    statuses = [shop.decide(who, held).json()["status"] for who in ("lead", "deputy", "analyst")]
    assert statuses == ["pending", "pending", "approved"]


def test_the_first_rule_that_matches_counts(shop):
    under_policy(shop, rules=[{"name": "euros", "when": ["currency = EUR"], "approvers": ["user:analyst"]}, LARGE])
    held = shop.hold(currency="EUR", amount=900)
    assert (queue(shop, "lead"), shop.decide("analyst", held).json()["status"]) == ([], "approved")


def test_pending_calls_add_up_per_person_and_nothing_but_a_refusal_lowers_the_total(shop):
    under_policy(shop, rules=[DAILY])

    def quorum(who, order, amount):
        return request_of(shop, shop.hold(who, order=order, amount=amount))["quorum"]

    first = shop.hold("analyst", order="A", amount=300)
    assert [quorum("analyst+one", "B", 200), quorum("analyst", "C", -900), quorum("bot", "D", 400)] == [1, 1, 1]
    assert quorum("analyst+two", "E", 0.01) == 2
    shop.decide("lead", first, "reject")
    assert quorum("analyst", "F", 250) == 1


def test_a_total_per_argument_spans_callers_and_spellings_and_forgets_old_calls(shop):
    under_policy(shop, unattended=True, rules=[DAILY | {"total_per": "order"}])
    assert [refund(shop, order=order, amount=400).status_code for order in ("A-1", "B-1")] == [200, 200]
    assert refund(shop, "analyst", " a-1", amount=101).status_code == 202

    shop.all(Call).update(finished_at=F("finished_at") - timedelta(hours=25))
    assert refund(shop, order="B-1", amount=400).status_code == 200


def test_an_unknown_outcome_counts_until_it_is_found_to_have_had_no_effect(shop, upstream):
    under_policy(shop, unattended=True, rules=[DAILY])
    upstream.on_call = hang_up
    lost = refund(shop, amount=450).json()
    upstream.on_call = upstream.echo
    assert lost["code"] == "outcome_unknown"
    shop.decide("lead", shop.hold(amount=99), "reject")

    shop.call("lead", "call_resolve", call_id=lost["call_id"], took_effect=False, comment="Not in the books.")
    assert refund(shop, amount=99).status_code == 200


def test_a_total_is_exact_under_concurrent_calls(shop, upstream):
    under_policy(shop, rules=[DAILY, SMALL])
    shop.token("bot")
    answers = at_once(*[lambda n=n: refund(shop, order=f"A-{n}", amount=99) for n in range(10)])
    assert sorted(answer.status_code for answer in answers) == [200] * 5 + [202] * 5
    assert (len(upstream.calls), {approval.quorum for approval in shop.all(Approval)}) == (5, {2})


def test_an_unattended_write_runs_inline_once_and_on_the_record(shop, upstream):
    under_policy(shop, rules=[SMALL])
    answers = [refund(shop, amount=20, key="k") for _ in range(2)]
    call = shop.get(Call)

    assert [answer.json()["structuredContent"]["amount"] for answer in answers] == [20, 20]
    assert [sent["_meta"]["idempotency_key"] for sent in upstream.calls] == [str(call.pk)]
    assert [event.type for event in shop.events(call_id=call.pk)] == ["call.started", "call.succeeded", "call.repeated"]
    assert (call.status, call.approval) == ("succeeded", None)
    assert [refund(shop, **arguments).status_code for arguments in ({}, {"amount": 101})] == [202, 202]


def test_slow_unattended_writes_leave_the_threads_to_others(shop, upstream):
    under_policy(shop, unattended=True)
    shop.token("bot")
    release = threading.Event()
    upstream.on_call = lambda params: release.wait(60) and upstream.echo(params)

    def meanwhile():
        try:
            eventually(lambda: len(upstream.calls) == 14, 30)
            return refund(shop, order="A-0")
        finally:
            release.set()

    joined, *answers = at_once(meanwhile, *[lambda n=n: refund(shop, order=f"A-{n}") for n in range(14)])
    assert (joined.status_code, joined.json()["status"]) == (202, "running")
    assert {answer.status_code for answer in answers} == {200}


@pytest.mark.parametrize(
    ("still_unattended", "status", "sent"), [(True, "succeeded", 2), (False, "outcome_unknown", 1)]
)
def test_an_idempotent_unattended_write_is_sent_again_while_its_policy_allows(
    shop, upstream, still_unattended, status, sent
):
    under_policy(shop, {"idempotent": True}, unattended=True)
    upstream.on_call = hang_up
    running = refund(shop).json()
    upstream.on_call = upstream.echo
    under_policy(shop, unattended=still_unattended)
    assert (running["status"], shop.work(running)["status"], len(upstream.calls)) == ("running", status, sent)


def test_what_needs_a_person_is_neither_unattended_nor_self_confirmed(shop, upstream):
    under_policy(shop, unattended=True, self_confirm=True)
    shop.add_files({"plan.md": "The secret merger plan."}, sensitivity="confidential")
    assert shop.get(Connector, name="shop").sensitivity < 2
    assert refund(shop, "analyst+agent").status_code == 200
    assert shop.found("analyst+agent", "merger plan")

    held = shop.hold("analyst+agent")
    assert code(shop.decide("analyst", held)) == "denied"
    assert len(upstream.calls) == 1


def test_a_rule_is_beyond_self_confirmation(shop):
    under_policy(shop, self_confirm=True, rules=[{"name": "large", "when": ["amount > 500"]}])
    assert shop.decide("analyst", shop.hold("analyst+agent", amount=5)).status_code == 200
    assert code(shop.decide("analyst", shop.hold("analyst+agent", amount=900))) == "denied"


def test_tightening_counts_for_requests_that_are_open_or_approved(shop, upstream):
    under_policy(shop)
    approved, pending = shop.hold(amount=600), shop.hold(amount=700)
    shop.decide("lead", approved)

    under_policy(shop, rules=[LARGE], expires_after="1h")

    assert shop.work(approved)["status"] == "lapsed"
    assert queue(shop, "analyst") == [pending["approval_id"]]
    assert shop.decide("lead", pending).json()["status"] == "pending"
    stored = shop.get(Approval, pk=pending["approval_id"])
    assert (stored.expires_at - stored.created_at, upstream.calls) == (timedelta(hours=1), [])


def test_loosening_runs_nothing_that_was_held(shop, upstream):
    under_policy(shop)
    held = shop.hold()
    under_policy(shop, unattended=True)
    assert (shop.work(held)["status"], upstream.calls) == ("held", [])


def test_rules_round_trip_and_a_list_replaces_the_old_one(shop):
    under_policy(shop, rules=[LARGE, DAILY, SMALL])
    exported = exporting.export(shop.workspace)["approval_policies"]
    assert shop.apply(approval_policies=exported).updated == []

    version = shop.get(ApprovalPolicy).version
    address = f"approval-policies/{shop.get(ApprovalPolicy).pk}/"
    rules = shop.rest("admin", "PATCH", address, {"rules": [SMALL, {"name": "large", "when": ["x = 1"]}]}).json()[
        "rules"
    ]
    assert [(rule["name"], rule["quorum"]) for rule in rules] == [("small", None), ("large", None)]
    assert code(shop.rest("admin", "PATCH", address, {"rules": [], "version": version})) == "conflict"
    assert code(shop.rest("steward", "PATCH", address, {"rules": []})) == "denied"
    assert shop.all(ApprovalRule).count() == 2


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ([{"name": "r", "when": ["amount > lots"]}], "plain number"),
        ([{"name": "r"}], "Give a condition"),
        ([{"name": "r", "total_of": "amount"}], "needs an argument, a limit"),
        ([DAILY | {"unattended": True}], "rule of its own"),
        ([LARGE | {"quorom": 2}], "no such field"),
        ([LARGE, LARGE], "name of its own"),
    ],
)
def test_a_faulty_rule_is_refused_by_its_cause(acme, rules, message):
    with pytest.raises(Invalid, match=message):
        acme.apply(approval_policies=[{"name": "p", "rules": rules}])
    assert not acme.all(ApprovalPolicy).exists()
