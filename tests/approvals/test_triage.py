from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from apps.approvals import chasing
from apps.approvals.models import Absence, Approval
from apps.connectors.models import Connector
from tests.support.company import code
from tests.support.policies import queue, request_of, topics, under_policy


def edit(company, who, held, **arguments):
    return company.rest(who, "POST", f"approvals/{held['approval_id']}/edit/", {"arguments": arguments})


def as_held(answer):
    assert answer.status_code == 201, answer.text
    return {"approval_id": answer.json()["id"], "call_id": answer.json()["call_id"]}


def go_away(company, who, delegate, by=None):
    absence = {"principal": who, "delegate": delegate, "ends_at": (timezone.now() + timedelta(days=1)).isoformat()}
    return company.rest(by or who, "POST", "absences/", absence)


def age(company, hours):
    company.all(Approval).update(created_at=F("created_at") - timedelta(hours=hours))


def test_an_edit_is_a_new_request_under_the_policy_afresh(shop, upstream):
    under_policy(shop, approvers=["group:finance"], rules=[{"name": "large", "when": ["amount > 500"], "quorum": 2}])
    old = shop.hold(amount=50)
    new = as_held(edit(shop, "lead", old, order="A-1", amount=900))

    state = shop.work(old)
    assert (state["status"], state["replaced_by"]) == ("lapsed", new["call_id"])
    assert code(shop.decide("deputy", old)) == "conflict"
    assert "your own edit" in shop.decide("lead", new).json()["detail"]
    assert [shop.decide(who, new).json()["status"] for who in ("deputy", "analyst")] == ["pending", "approved"]
    assert shop.work(new)["status"] == "succeeded"
    assert [call["arguments"] for call in upstream.calls] == [{"order": "A-1", "amount": 900}]


def test_an_edit_never_runs_unattended_and_no_earlier_editor_approves_it(shop, upstream):
    under_policy(shop, rules=[{"name": "small", "when": ["amount < 10"], "unattended": True}])
    second = as_held(edit(shop, "lead", shop.hold(amount=50), order="Mine", amount=5))
    third = as_held(edit(shop, "deputy", second, order="Mine", amount=6))
    assert [code(shop.decide(who, third)) for who in ("lead", "deputy")] == ["denied", "denied"]
    assert upstream.calls == []


def test_an_edit_that_is_refused_leaves_the_request_as_it_was(shop):
    shop.apply(grants=[{"name": "shop-bot", "conditions": ["amount < 100"]}])
    held = shop.hold(amount=5)
    answers = [edit(shop, "lead", held, **given) for given in ({"order": "A", "amount": 500}, {"amount": 6})]
    answers += [edit(shop, who, held, order="B", amount=5) for who in ("bot", "admin", "intern", "lead+agent")]
    assert list(map(code, answers)) == ["denied", "invalid", "denied", "denied", "not_found", "not_found"]
    assert shop.get(Approval).status == "pending"


def test_the_edit_form_changes_only_what_was_typed_over(shop):
    held = shop.hold(amount=50, note="two\nlines", code="007", empty="", gone=True)
    typed = ["A-1", "12.5", "two\r\nlines", "008", "", ""]
    form = {f"argument{place}": text for place, text in enumerate(typed)}
    shop.browser("lead").post(f"{held['approval_url']}edit/", form)
    expected = {"order": "A-1", "amount": 12.5, "note": "two\nlines", "code": "008", "empty": ""}
    assert shop.get(Approval, status="pending").arguments == expected


def test_comments_are_between_the_requester_and_the_approvers(shop):
    held = shop.hold("analyst+agent")

    def comment(who, text):
        return shop.call(who, "approval_comment", approval_id=held["approval_id"], comment=text)

    comment("lead", "Why?"), comment("analyst", "It broke.")
    assert [code(comment(who, "Hm")) for who in ("admin", "intern", "analyst+agent")] == [
        "denied",
        "not_found",
        "denied",
    ]
    assert shop.state(held, "analyst+agent")["comments"] == ["Why?", "It broke."]
    assert request_of(shop, held, "admin")["comments"] is None
    assert topics(shop, "analyst") == ["approval.commented"]


@pytest.mark.parametrize(("bulk", "approved"), [(True, 2), (False, 0)])
def test_bulk_triage_needs_the_policys_leave_and_skips_likely_duplicates(shop, bulk, approved):
    under_policy(shop, bulk=bulk)
    done = shop.hold()
    shop.decide("lead", done)
    shop.work(done)
    chosen = [shop.hold(order=order)["approval_id"] for order in ("A-1", "A-2", "A-3")]

    shop.browser("analyst").post("/approvals/triage/", {"chosen": chosen, "decision": "approve"})
    shop.browser("lead").post("/approvals/triage/", {"chosen": [*chosen, "junk"], "decision": "approve"})

    assert shop.all(Approval).filter(pk__in=chosen, status="approved").count() == approved
    assert chosen[0] in queue(shop, "lead")


def test_those_who_have_not_voted_are_reminded_once_in_each_period(shop):
    under_policy(shop, quorum=2, remind_every="1h")
    shop.decide("lead", shop.hold())
    chasing.chase()
    age(shop, 2)
    chasing.chase(), chasing.chase()
    assert topics(shop, "deputy") == ["approval.requested", "approval.reminded"]
    assert topics(shop, "lead") == ["approval.requested"]


def test_a_request_that_waits_too_long_goes_to_further_approvers(shop):
    under_policy(shop, escalate_after="4h", escalate_to=["user:intern", "user:analyst"])
    held = shop.hold("analyst")
    chasing.chase()
    assert code(shop.decide("intern", held)) == "not_found"
    age(shop, 5)
    chasing.chase(), chasing.chase()

    assert (topics(shop, "intern"), topics(shop, "analyst")) == (["approval.escalated"], [])
    assert code(shop.decide("analyst", held)) == "denied"
    shop.decide("intern", held)
    assert shop.work(held, "analyst")["status"] == "succeeded"


def test_a_delegate_decides_in_the_place_of_someone_who_is_away(shop):
    go_away(shop, "lead", "intern").raise_for_status()
    held = shop.hold()
    assert (queue(shop, "intern"), topics(shop, "intern")) == ([held["approval_id"]], ["approval.requested"])
    shop.decide("intern", held)
    shop.browser("lead").post(f"/away/{shop.get(Absence).pk}/end/")

    assert request_of(shop, held)["votes"][0]["on_behalf_of"] == "lead"
    assert shop.work(held)["status"] == "succeeded"
    assert code(shop.decide("intern", shop.hold())) == "not_found"


@pytest.mark.parametrize("order", [("intern", "lead"), ("lead", "intern")])
def test_a_delegate_and_the_absent_person_count_once(shop, order):
    under_policy(shop, approvers=["user:lead", "user:analyst"], quorum=2)
    go_away(shop, "lead", "intern")
    held = shop.hold()
    assert [shop.decide(who, held).status_code for who in order] == [200, 409]


def test_an_approver_who_stands_in_for_another_counts_once(shop):
    under_policy(shop, quorum=2)
    go_away(shop, "lead", "deputy")
    held = shop.hold()
    assert [shop.decide("deputy", held).status_code for _ in range(2)] == [200, 409]
    assert shop.get(Approval).status == "pending"


def test_a_delegate_is_cleared_and_is_neither_the_requester_nor_theirs(shop):
    go_away(shop, "lead", "analyst")
    assert code(shop.decide("analyst", shop.hold("analyst+agent"))) == "denied"

    under_policy(shop, approvers=["user:analyst"])
    go_away(shop, "analyst", "intern")
    assert code(shop.decide("intern", shop.hold("analyst"))) == "not_found"

    held = shop.hold("bot")
    assert queue(shop, "intern") == [held["approval_id"]]
    shop.all(Connector).update(sensitivity=2)
    assert code(shop.decide("intern", held)) == "not_found"


def test_a_delegates_vote_falls_with_the_standing_of_the_absent_person(shop):
    go_away(shop, "lead", "intern")
    held = shop.hold()
    shop.decide("intern", held)
    shop.apply(users=[{"name": "lead", "roles": []}])
    assert shop.work(held)["status"] == "lapsed"


def test_nobody_makes_themselves_a_delegate(shop):
    assert [go_away(shop, "lead", who, by=who).status_code for who in ("admin", "steward", "intern")] == [400, 403, 400]
    assert not shop.all(Absence).exists()
