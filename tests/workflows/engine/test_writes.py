"""A run's writes: what each mode lets through, and that each happens once."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from apps.approvals import deciding
from apps.approvals.models import Approval
from apps.gate import editing, effects
from apps.gate.models import Call
from apps.identity.models import Principal, Token
from apps.workflows.engine import steering
from apps.workflows.models import Override, Run
from tests.support.company import code
from tests.support.upstream import HangUp
from tests.support.workflows import (
    add,
    decide,
    drive,
    finish,
    install,
    line,
    lookup,
    output,
    path,
    pending,
    refund,
    start,
    tool,
)

REFUND = line(lookup(), refund(order="{{ steps.look.structuredContent.order }}"), output(got="{{ steps.pay }}"))


def sent(upstream):
    return [call["name"] for call in upstream.calls]


def retry(company, run):
    with transaction.atomic():
        steering.retry(company.actor("analyst"), run.pk)
    return drive(run)


def test_a_write_waits_for_a_person_and_earlier_steps_run_once_however_often_it_is_resumed(shop, upstream):
    install(shop, REFUND)
    run = finish(shop)
    assert (run.status, run.mode, sent(upstream)) == ("waiting_for_approval", "approval_gated", ["lookup"])
    assert (run.proposed_actions.get().arguments, run.executed_actions.count()) == ({"order": "A-1"}, 0)
    waited = run.sequence
    for _ in range(2):
        steering.nudge(run.pk)
        assert drive(run).sequence == waited

    decide(shop, run)
    steering.nudge(run.pk)
    assert drive(run).outputs["got"]["structuredContent"] == {"order": "A-1"}
    assert (sent(upstream), run.executed_actions.get().call.status) == (["lookup", "refund"], "succeeded")
    assert set(path(run).values()) == {"succeeded"}
    assert [event.type for event in shop.events(run_id=run.pk, connector_id__isnull=False, tool="shop_refund")] == [
        *["call.held", "approval.requested", "call.started", "call.succeeded"]
    ]


def test_an_approval_gated_run_waits_even_where_the_policy_would_not(shop, upstream):
    shop.apply(approval_policies=[{"name": "easy", "unattended": True}])
    shop.connect(upstream.url, tools={"lookup": {"capability": "read"}, "refund": {"approval_policy": "easy"}})
    install(shop, REFUND, unattended=True)
    assert finish(shop).status == "waiting_for_approval"
    assert finish(shop, mode="execute").status == "succeeded"


@pytest.mark.parametrize("mode", ["dry_run", "shadow"])
def test_a_dry_run_reads_for_real_and_only_proposes(shop, upstream, mode):
    receipt = "{{ steps.pay.structuredContent.order }}"
    nodes = [lookup(), refund(), refund("again", receipt), lookup("check", receipt), output(said=f"Paid {receipt}")]
    install(shop, line(*nodes), unattended=True)
    run = finish(shop, mode=mode)
    assert (run.status, run.outputs, sent(upstream)) == (
        "partial",
        {"said": "Paid [not known in a dry run]"},
        ["lookup"],
    )
    assert [(one.step, one.arguments) for one in run.proposed_actions.all()] == [
        *[("pay", {"order": "A-1"}), ("again", {"order": None})]
    ]
    assert (path(run)["check"], run.executed_actions.count(), shop.all(Call).count()) == ("skipped", 0, 0)


def test_a_dry_run_proposes_only_what_its_starter_could_ask_for(shop):
    install(shop, line(refund(), output()), dry_run_default=True)
    assert (finish(shop).mode, finish(shop, who="intern").problem["code"]) == ("dry_run", "denied")
    install(shop, line(refund(order=5), output()), dry_run_default=True)
    assert finish(shop).problem["code"] == "invalid"


def test_execute_needs_an_override_of_that_very_version(shop, upstream):
    install(shop, REFUND, unattended=True)
    run = finish(shop, mode="execute")
    assert (run.status, sent(upstream), run.executed_actions.count()) == ("succeeded", ["lookup", "refund"], 1)
    install(shop, REFUND)
    refused = shop.call("analyst", "workflow_start", workflow="flow", mode="execute")
    assert (code(refused), "may not run unattended" in refused.text) == ("denied", True)


def test_an_override_gives_way_to_a_policy_a_checkpoint_and_its_own_removal(shop, upstream):
    install(shop, REFUND, unattended=True, checkpoints={"before_write": True})
    assert finish(shop, mode="execute").status == "waiting_for_approval"

    version = install(shop, REFUND, unattended=True)
    finish(shop, mode="execute")
    run = start(shop, mode="execute")
    Override.objects.filter(version=version).delete()
    assert drive(run).status == "waiting_for_approval"

    shop.apply(approval_policies=[{"name": "careful"}])
    shop.connect(upstream.url, tools={"lookup": {"capability": "read"}, "refund": {"approval_policy": "careful"}})
    install(shop, REFUND, unattended=True)
    assert finish(shop, mode="execute").status == "waiting_for_approval"
    assert sent(upstream).count("refund") == 1


def test_an_admin_tool_waits_in_every_mode(acme):
    acme.apply(grants=[{"name": "stop", "to": "user:admin", "allow": ["writes_suspend"], "scopes": ["admin"]}])
    install(acme, line(tool("stop", "writes_suspend", {"reason": "Test."}), output()), unattended=True)
    assert finish(acme, who="admin", mode="execute").status == "waiting_for_approval"


def test_a_run_has_neither_more_than_its_workflow_allows_nor_a_persons_own_tools(shop, upstream):
    for limits in ({"allowed_tools": ["search"]}, {"allowed_connectors": ["other"]}):
        install(shop, line(lookup(), output()), **limits)
        assert "is not among the allowed" in finish(shop).problem["detail"]
    held = shop.hold()
    install(shop, line(tool("yes", "approval_decide", {"approval_id": held["approval_id"], "decision": "approve"})))
    assert (finish(shop, who="lead").problem["code"], upstream.calls) == ("denied", [])


def test_what_a_run_has_read_holds_its_calls_to_a_lower_connector_and_no_other_runs(shop, upstream):
    shop.add_files({"pay.md": "Salaries are secret."}, readers=["group:finance"], sensitivity="confidential")
    install(shop, line(tool("find", "search", {"query": "salaries"}), lookup(), output()), "leaky")
    install(shop, line(lookup(), output()))
    run = finish(shop, "leaky")
    assert "above the ceiling of shop" in pending(run)[0].reason
    assert upstream.calls == []
    assert (finish(shop).status, decide(shop, run).status) == ("succeeded", "succeeded")

    shop.search("analyst+helper", "salaries")
    assert finish(shop, who="analyst+helper").status == "waiting_for_approval"


def test_an_unknown_outcome_waits_for_a_person_whatever_the_node_says(shop, upstream):
    def hang_up(params):
        raise HangUp

    upstream.on_call = hang_up
    install(shop, line(refund(retry={"backoff": 0.01}, timeout=0.001, on_error="done"), output()), unattended=True)
    run = finish(shop, mode="execute")
    assert (run.status, run.due_at, "is unknown" in run.waiting_for) == ("waiting_for_approval", None, True)
    found = {"call_id": str(shop.get(Call).pk), "took_effect": True, "comment": "It is in the till."}
    shop.call("steward", "call_resolve", **found).raise_for_status()
    assert (drive(run).status, path(run)["pay"], sent(upstream)) == ("succeeded", "succeeded", ["refund"])


def test_a_write_that_reports_an_error_is_not_sent_again_unasked(shop, upstream):
    upstream.on_call = lambda params: {"content": [], "isError": True}
    install(shop, line(refund(retry={"backoff": 0.01}), output()), unattended=True)
    assert (finish(shop, mode="execute").problem["code"], sent(upstream)) == ("tool_error", ["refund"])


def test_a_retry_begins_at_the_failed_step_on_the_version_that_the_run_began_with(shop, upstream):
    install(shop, line(refund("first"), refund("second", "B-2"), output(version=1)))
    run = decide(shop, decide(shop, finish(shop)), "reject")
    assert (run.status, run.problem["code"], run.problem["step"]) == ("failed", "rejected", "second")
    install(shop, line(output(version=2)))
    run = decide(shop, retry(shop, run))
    assert (run.outputs, [call["arguments"]["order"] for call in upstream.calls]) == ({"version": 1}, ["A-1", "B-2"])
    assert set(path(run).values()) == {"succeeded"}


def test_the_run_follows_an_approvers_edit(shop, upstream):
    install(shop, REFUND)
    run = finish(shop)
    editing.edit(shop.actor("deputy"), pending(run)[0].pk, {"order": "B-2"}, "")
    assert drive(run).status == "waiting_for_approval"
    assert decide(shop, run).outputs["got"]["structuredContent"] == {"order": "B-2"}
    assert (run.proposed_actions.count(), run.executed_actions.get().proposal.arguments) == (2, {"order": "B-2"})


def test_a_request_that_expires_fails_its_step(shop):
    install(shop, REFUND)
    run = finish(shop)
    shop.all(Approval).update(expires_at=timezone.now() - timedelta(seconds=1))
    deciding.expire_overdue()
    assert drive(run).problem["code"] == "expired"


def test_cancelling_stops_even_an_approved_write(shop, upstream):
    install(shop, REFUND)
    run = finish(shop)
    [request] = pending(run)
    shop.decide("lead", {"approval_id": str(request.pk)})
    with transaction.atomic():
        steering.cancel(shop.actor("analyst"), run)
    effects.run(request.call_id)
    assert (drive(run).status, shop.get(Call).status, sent(upstream)) == ("cancelled", "lapsed", ["lookup"])
    assert path(run)["pay"] == "waiting"


@pytest.mark.parametrize("loss", ["token", "suspension", "grant", "readers"])
def test_a_right_that_is_lost_while_the_run_waits_counts_at_its_next_step(shop, upstream, loss):
    install(shop, line(lookup(), {"id": "ask", "type": "approval"}, lookup("again"), output()))
    run = finish(shop)
    shop.decide("lead", {"approval_id": str(pending(run)[0].pk)})
    effects.run(shop.get(Call).pk)
    if loss == "token":
        Token.objects.filter(pk=run.token_id).update(revoked=True)
    elif loss == "suspension":
        Principal.objects.filter(pk=run.principal_id).update(suspended=True)
    elif loss == "grant":
        shop.apply(grants=[{"name": "no", "to": "user:analyst", "connector": "shop", "deny": ["*"]}])
    else:
        shop.connect(upstream.url, readers=["user:lead"])
    assert (drive(run).status, sent(upstream), "done" in path(run)) == ("failed", ["lookup"], False)


def test_an_idempotency_key_gives_the_first_run_or_a_conflict(acme):
    install(acme, line(add("sum"), output()))
    first, again, other = (
        acme.call("bot", "workflow_start", workflow="flow", inputs={"n": n}, idempotency_key="k") for n in (1, 1, 2)
    )
    assert (again.json(), code(other)) == (first.json(), "conflict")
    run = drive(acme.get(Run))
    assert (run.status, run.inputs) == ("succeeded", {"n": 1})


def test_bad_inputs_are_refused_by_field_and_start_nothing(acme):
    install(acme, line(output()), input_schema={"type": "object", "properties": {"n": {"type": "integer"}}})
    answer = acme.call("bot", "workflow_start", workflow="flow", inputs={"n": "many"})
    assert (answer.json()["errors"][0]["field"], acme.all(Run).count()) == ("inputs.n", 0)
    assert code(acme.call("bot", "workflow_start", workflow="absent")) == "not_found"


def test_nobody_can_plant_a_call_under_a_steps_key(shop):
    assert code(shop.call("analyst", "shop_refund", key="cortex-step:1", order="A-1")) == "invalid"


def test_the_owner_of_a_personal_workspace_confirms_their_own_runs_writes(shop):
    type(shop.workspace).objects.filter(pk=shop.workspace.pk).update(kind="personal")
    install(shop, REFUND)
    assert decide(shop, finish(shop), who="analyst").status == "succeeded"
