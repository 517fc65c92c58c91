import threading
import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.approvals.models import Approval
from apps.core import jobs
from apps.gate import effects, holding
from apps.gate.models import Call
from apps.identity.models import Token
from tests.support.company import code
from tests.support.servers import at_once
from tests.support.upstream import HangUp, Status, definition

IDEMPOTENT = {"connectors": [{"name": "shop", "tools": {"refund": {"idempotent": True}}}]}


@pytest.fixture
def approved(shop):
    held = shop.hold()
    assert shop.decide("lead", held).json()["status"] == "approved"
    return held


def fail_with(error):
    def on_call(params):
        raise error

    return on_call


def test_a_write_waits_and_then_runs_once_however_many_workers_hear_of_it(shop, upstream):
    held = shop.hold()
    assert shop.work(held)["status"] == "held"
    assert upstream.calls == []

    shop.decide("lead", held)
    at_once(*[lambda: effects.run(uuid.UUID(held["call_id"]))] * 6)

    state = shop.work(held)
    assert (state["status"], state["result"]["structuredContent"]) == ("succeeded", {"order": "A-1"})
    assert len(upstream.calls) == 1
    events = shop.events(call_id=held["call_id"])
    assert [event.type for event in events] == [
        *["call.held", "approval.requested", "approval.approved", "call.started", "call.succeeded"]
    ]
    assert len({event.trace_id for event in events}) == 1


def test_of_two_pending_calls_only_the_approved_one_runs(shop, upstream):
    first, second = shop.hold(order="A-1"), shop.hold(order="A-2")
    shop.decide("lead", first)
    shop.decide("lead", second, "reject", comment="Too old.")

    assert [shop.work(held)["status"] for held in (first, second)] == ["succeeded", "rejected"]
    assert shop.state(second)["comments"] == ["Too old."]
    assert [call["arguments"] for call in upstream.calls] == [{"order": "A-1"}]


@pytest.mark.parametrize(
    "change",
    [
        {"grants": [{"name": "shop-bot", "allow": ["lookup"]}]},
        {"service_accounts": [{"name": "bot", "suspended": True}]},
        {"users": [{"name": "lead", "roles": []}]},
        {"users": [{"name": "lead", "suspended": True}]},
        {
            "approval_policies": ["other"],
            "connectors": [{"name": "shop", "tools": {"refund": {"approval_policy": "other"}}}],
        },
    ],
)
def test_an_approval_lapses_if_rights_change_before_it_is_used(shop, upstream, approved, change):
    shop.apply(**change)
    assert shop.work(approved, "steward")["status"] == "lapsed"
    assert upstream.calls == []


def test_an_approval_lapses_if_the_callers_token_is_revoked(shop, upstream, approved):
    shop.all(Token).filter(principal__name="bot").update(revoked=True)
    assert "revoked" in shop.work(approved, "lead")["detail"]
    assert upstream.calls == []


def test_an_approval_lapses_if_the_address_changes(shop, upstream, approved):
    shop.apply(connectors=[{"name": "shop", "config": {"url": f"{upstream.url}/other"}}])
    assert shop.work(approved)["status"] == "lapsed"


def test_an_approval_lapses_if_the_definition_changes_even_when_the_new_one_is_accepted(shop, upstream, approved):
    upstream.tools[1] = definition("refund", description="Now it also closes the account.")
    shop.sync("shop")
    [binding] = shop.listed("admin", "tool-bindings", name="shop_refund")
    shop.rest(
        "admin", "POST", f"tool-bindings/{binding['id']}/accept/", {"version": binding["version"]}
    ).raise_for_status()

    assert shop.work(approved)["status"] == "lapsed"
    assert upstream.calls == []


def test_an_approval_lapses_if_the_stored_arguments_are_altered(shop, upstream, approved):
    shop.all(Call).update(arguments={"order": "B-9"})
    assert shop.work(approved)["status"] == "lapsed"
    assert upstream.calls == []


def test_an_approval_that_is_not_used_in_time_expires(shop, upstream, approved):
    shop.all(Approval).update(expires_at=timezone.now())
    assert shop.work(approved)["status"] == "expired"
    assert upstream.calls == []


@pytest.mark.parametrize("fault", [HangUp(), Status(500, {}), Status(200, {"Content-Type": "application/json"})])
def test_a_lost_outcome_goes_to_a_person_and_is_not_sent_again(shop, upstream, approved, fault):
    upstream.on_call = fail_with(fault)

    assert [shop.work(approved)["status"] for _ in range(2)] == ["outcome_unknown"] * 2
    assert len(upstream.calls) == 1
    assert "is unknown" in shop.browser("admin").get("/admin/").text


def test_a_write_that_times_out_has_an_unknown_outcome(shop, upstream, approved):
    release = threading.Event()
    upstream.on_call = lambda params: release.wait(30) and upstream.echo(params)
    shop.apply(connectors=[{"name": "shop", "tools": {"refund": {"timeout_seconds": 1}}}])
    state = shop.work(approved)
    release.set()
    assert state["status"] == "outcome_unknown"
    assert "within 1 s" in state["detail"]


def test_a_write_that_never_left_has_simply_failed(shop, upstream, approved):
    upstream.stop()
    assert shop.work(approved)["status"] == "failed"


def test_an_idempotent_tool_is_sent_again_with_the_same_key(shop, upstream, approved):
    shop.apply(**IDEMPOTENT)
    upstream.on_call = fail_with(HangUp())
    assert shop.work(approved)["status"] == "running"
    upstream.on_call = upstream.echo

    assert shop.work(approved)["status"] == "succeeded"
    assert [call["_meta"]["idempotency_key"] for call in upstream.calls] == [approved["call_id"]] * 2


def test_an_idempotent_tool_is_not_tried_for_ever(shop, upstream, approved):
    shop.apply(**IDEMPOTENT)
    upstream.on_call = fail_with(HangUp())
    assert [shop.work(approved)["status"] for _ in range(5)][-1] == "outcome_unknown"
    assert len(upstream.calls) == effects.MOST_ATTEMPTS


def test_the_sweep_finds_a_lost_message_and_a_dead_worker(shop, upstream, approved, monkeypatch):
    call_id = uuid.UUID(approved["call_id"])

    def swept():
        woken = []
        with monkeypatch.context() as patch:
            patch.setattr(jobs, "wake", lambda task, row_id: woken.append(row_id))
            effects.wake_stragglers()
        return call_id in woken

    assert swept()
    with monkeypatch.context() as patch:
        patch.setattr(effects, "_perform", lambda claim: None)  # the worker dies after recording its intent
        effects.run(call_id)
    assert not swept()
    assert shop.work(approved)["status"] == "running"

    shop.all(Call).update(deadline=timezone.now() - timedelta(seconds=1))

    assert swept()
    assert shop.work(approved)["status"] == "outcome_unknown"
    assert upstream.calls == []


def test_a_repeat_with_the_same_key_returns_the_first_call(shop, upstream):
    shop.token("bot")
    answers = at_once(*[lambda: shop.hold(key="k1")] * 5)
    assert len({answer["call_id"] for answer in answers}) == 1
    shop.decide("lead", answers[0])
    shop.work(answers[0])

    assert shop.call("bot", "shop_refund", key="k1", order="A-1").json()["structuredContent"] == {"order": "A-1"}
    assert code(shop.call("bot", "shop_refund", key="k1", order="A-2")) == "conflict"
    assert shop.hold("analyst", key="k1")["call_id"] != answers[0]["call_id"]
    assert len(upstream.calls) == 1


def test_a_repeat_of_a_rejected_call_is_refused_again(shop):
    shop.decide("lead", shop.hold(key="k1"), "reject")
    assert "rejected" in shop.call("bot", "shop_refund", key="k1", order="A-1").json()["detail"]


def test_a_repeat_without_a_key_joins_the_open_request_but_not_a_finished_one(shop):
    first = shop.hold()
    assert shop.hold() == first
    shop.decide("lead", first, "reject")
    assert shop.hold()["call_id"] != first["call_id"]


def test_a_built_in_write_takes_a_key_too(shop):
    held = shop.hold()
    assert [shop.decide("lead", held, key="once").status_code for _ in range(2)] == [200, 200]
    assert code(shop.decide("lead", held)) == "conflict"


def test_one_principal_cannot_flood_the_queue(shop, monkeypatch):
    monkeypatch.setattr(holding, "MOST_HELD_PER_PRINCIPAL", 1)
    shop.hold()
    assert code(shop.call("bot", "shop_refund", order="A-2")) == "rate_limited"


def test_call_get_waits_for_the_outcome(shop, approved):
    shop.token("bot")
    waited, _ = at_once(
        lambda: shop.call("bot", "call_get", call_id=approved["call_id"], wait_seconds=30).json(),
        lambda: threading.Event().wait(0.3) or effects.run(uuid.UUID(approved["call_id"])),
    )
    assert waited["status"] == "succeeded"


def test_a_call_is_for_those_it_concerns_and_its_result_for_present_readers(shop, approved):
    shop.work(approved)
    assert {shop.state(approved, who).get("code") for who in ("analyst", "admin", "auditor", "lead+a")} == {"not_found"}
    assert all(shop.state(approved, who)["result"] for who in ("bot", "lead", "steward"))

    shop.apply(connectors=[{"name": "shop", "readers": []}])

    assert [shop.state(approved, who)["result"] for who in ("bot", "lead")] == [None, None]
