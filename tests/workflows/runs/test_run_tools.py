import threading
import time
import uuid
from datetime import timedelta

from django.utils import timezone

from apps.core import concerns
from apps.identity.models import Principal
from apps.workflows.engine import starting
from apps.workflows.models import Run, Workflow
from apps.workflows.triggers.models import Trigger
from tests.support import workflows as flows
from tests.support.company import code
from tests.support.upstream import HangUp
from tests.support.workflows import add, line, output, refund, tool


def get(company, run, who="analyst", **more):
    return company.call(who, "run_get", run_id=str(run.pk), **more).raise_for_status().json()


def steer(company, who, verb, run):
    return company.call(who, f"run_{verb}", run_id=str(run.pk))


def test_a_run_is_followed_from_its_nested_request_to_its_outputs(shop):
    flows.install(shop, line(refund(), output(paid="{{ steps.pay.structuredContent.order }}")), "inner")
    nested = {"id": "nest", "type": "sub_workflow", "workflow": "inner"}
    flows.install(shop, line(nested, output(paid="{{ steps.nest.paid }}")), allowed_tools=["shop_refund"])
    run = flows.finish(shop)

    waiting = get(shop, run, wait_seconds=30)
    [approval] = flows.pending(run)
    assert (waiting["status"], waiting["pending_approvals"]) == ("waiting_for_approval", [str(approval.pk)])
    assert [(one["tool"], one["status"]) for one in waiting["proposed_actions"]] == [("shop_refund", "held")]
    assert (waiting["executed_actions"], waiting["trace_id"]) == ([], run.trace_id)

    shop.decide("lead", {"approval_id": str(approval.pk)})
    assert get(shop, run)["status"] == "running"
    assert {row["status"] for row in shop.listed("analyst", "runs")} == {"running"}
    flows.drive(run)

    done = get(shop, run, with_step_data=True)
    assert (done["status"], done["outputs"], done["pending_approvals"]) == ("succeeded", {"paid": "A-1"}, [])
    assert [(one["arguments"], one["status"]) for one in done["executed_actions"]] == [({"order": "A-1"}, "succeeded")]
    assert [step["output"] for step in done["steps"]][1] == {"paid": "A-1"}
    assert get(shop, run)["steps"][1]["output"] is None


def test_a_dry_run_proposes_and_cites_and_warns_of_what_has_changed_since(shop):
    shop.add_files({"refunds.md": "Refunds need a receipt."})
    flows.install(shop, line(tool("find", "search", {"query": "refunds"}), refund()))
    run = flows.finish(shop, mode="dry_run")

    report = get(shop, run)
    assert [(one["status"], one["call_id"]) for one in report["proposed_actions"]] == [("proposed", None)]
    assert [(one["citation"]["label"], one["state"]) for one in report["citations"]] == [
        ("docs: refunds.md, version 1", "current")
    ]
    shop.add_files({"refunds.md": "Refunds need nothing at all."})
    assert "changed since the run read it" in get(shop, run)["warnings"][0]


def test_run_get_waits_for_the_end_but_not_for_a_run_that_is_not_the_callers(acme):
    flows.install(acme, line(add("sum", 1, 2), output(sum="{{ steps.sum.value }}")))
    run, began = flows.start(acme), time.monotonic()
    assert code(acme.call("intern", "run_get", run_id=str(run.pk), wait_seconds=50)) == "not_found"
    assert time.monotonic() - began < 40

    worker = threading.Timer(0.2, flows.drive)
    worker.start()
    assert get(acme, run, wait_seconds=50)["outputs"] == {"sum": 3}
    worker.join()


def test_a_lost_outcome_is_reported_and_its_queue_links_to_the_run(shop, upstream):
    def hang_up(params):
        raise HangUp

    upstream.on_call = hang_up
    flows.install(shop, line(refund()))
    run = flows.decide(shop, flows.finish(shop))

    report = get(shop, run)
    assert (report["status"], report["pending_approvals"]) == ("waiting_for_approval", [])
    assert report["unknown_outcomes"] == [report["executed_actions"][0]["call_id"]]
    lead = shop.browser("lead")
    assert run.get_absolute_url() in lead.get("/outcomes/").text
    assert "Unknown outcomes</a>" in lead.get(run.get_absolute_url()).text


def test_who_may_cancel(shop):
    flows.install(shop, line(refund()))
    shop.all(Workflow).update(owner=shop.get(Principal, name="intern"))
    run = flows.finish(shop, who="analyst+editor")
    assert [code(steer(shop, who, "cancel", run)) for who in ("bot", "auditor", "lead")] == [
        *["not_found", "denied", "denied"]
    ]
    assert steer(shop, "analyst", "cancel", run).json()["status"] == "cancelled"
    assert code(steer(shop, "analyst", "cancel", run)) == "conflict"
    assert [step["status"] for step in get(shop, run)["steps"]] == ["succeeded", "cut_short"]

    for who in ("analyst+editor", "intern", "admin", "steward"):
        assert steer(shop, who, "cancel", flows.start(shop, who="analyst+editor")).status_code == 200


def test_a_retry_is_the_starters_and_goes_through_the_outermost_run(shop, upstream):
    flows.install(shop, line(flows.lookup()), "inner")
    flows.install(
        shop, line({"id": "nest", "type": "sub_workflow", "workflow": "inner"}), allowed_tools=["shop_lookup"]
    )
    upstream.on_call = lambda params: {"content": [{"type": "text", "text": "Closed today."}], "isError": True}
    run = flows.finish(shop)
    inner = run.with_nested()[1]
    assert get(shop, run)["error"]["detail"] == "Closed today."
    assert [concern.text for concern in concerns.find(shop.workspace.pk) if "/runs/" in str(concern.about)] == [
        "1 run of flow failed in the last day. See why, and retry."
    ]

    upstream.on_call = upstream.echo
    assert code(steer(shop, "admin", "retry", run)) == "denied"
    assert steer(shop, "analyst", "retry", inner).json() == {"run_id": str(run.pk), "status": "running"}
    assert flows.drive(run).status == "succeeded"
    assert code(steer(shop, "analyst", "retry", run)) == "conflict"


def test_staff_retry_only_what_a_trigger_still_lends_its_rights_to(acme):
    def fail(cause, mode):
        return flows.drive(Run.objects.get(pk=starting.through_gate(acme.actor("bot"), cause, "flow", {}, mode)))

    flows.install(acme, line(add("sum", "no number")), unattended=True)
    hook = {"name": "hook", "type": "webhook", "workflow": "flow", "run_as": "bot", "secret": "key"}
    acme.apply(triggers=[hook])
    cause = starting.Cause("webhook", acme.get(Trigger).pk)
    gated = fail(cause, "approval_gated")
    assert steer(acme, "steward", "retry", gated).status_code == 200
    assert code(steer(acme, "steward", "retry", fail(cause, "execute"))) == "denied"
    assert code(steer(acme, "steward", "retry", fail(starting.Cause("test", uuid.uuid4()), "dry_run"))) == "denied"
    for change in ({"enabled": False}, {"enabled": True, "run_as": "analyst"}):
        acme.apply(triggers=[hook | change])
        assert code(steer(acme, "steward", "retry", gated)) == "denied"
    acme.apply(workflows=[{"name": "flow", "enabled": False}])
    assert "switched off" in steer(acme, "bot", "retry", gated).json()["detail"]


def test_an_overdue_run_is_a_concern(acme):
    flows.install(acme, line())
    flows.start(acme)
    acme.all(Run).update(due_at=timezone.now() - timedelta(hours=1))
    assert any("fell due over 10 minutes ago" in concern.text for concern in concerns.find(acme.workspace.pk))
    flows.drive()


def test_lists_filter_and_a_runs_parts_are_resources(shop):
    flows.install(shop, line(refund()))
    flows.install(shop, line(), "empty")
    paid, empty = flows.decide(shop, flows.finish(shop)), flows.finish(shop, "empty", "bot", "shadow")

    def ids(who="auditor", **filters):
        return [row["id"] for row in shop.listed(who, "runs", **filters)]

    assert ids() == ids(status="succeeded", cause="request", nested=False) == [str(empty.pk), str(paid.pk)]
    assert ids(workflow="flow") == ids(principal="analyst") == ids("lead") == [str(paid.pk)]
    assert ids(mode="shadow") == ids("bot") == [str(empty.pk)]
    assert ids("intern") == ids(nested=True) == []
    assert [row["run_id"] for row in shop.call("auditor", "run_list", workflow="empty").json()["runs"]] == ids("bot")

    def part(name):
        return shop.listed("analyst", f"runs/{paid.pk}/{name}")

    assert part("steps")[1]["arguments"] == part("proposed-actions")[0]["arguments"] == {"order": "A-1"}
    assert [event["sequence"] for event in part("events") if event["sequence"]] == list(range(1, paid.sequence + 1))
    of_run = {event["id"] for event in shop.listed("auditor", "events", run_id=paid.pk)}
    assert [event["type"] for event in part("events") if event["id"] not in of_run] == ["approval.approved"]
    [call] = shop.listed("analyst", "calls", run_id=paid.pk)
    assert (call["id"], call["run_id"]) == (part("executed-actions")[0]["call_id"], str(paid.pk))
