import time

import pytest
from django.utils import timezone

from apps.workflows.engine import history
from tests.support.upstream import Status
from tests.support.workflows import add, decide, finish, install, later, line, lookup, output, path, pending, tool


def test_values_flow_from_step_to_step_and_keep_their_types(acme):
    nodes = line(
        add("one", "{{ inputs.n }}", 0.1),
        add("two", "{{ steps.one.value }}", 0.2),
        output(sum="{{ steps.two.value }}", text="It is {{ steps.two.value }} for {{ inputs.payee }}."),
    )
    install(acme, nodes, input_schema={"type": "object", "properties": {"n": {"type": "number", "default": 1}}})
    run = finish(acme, who="intern")
    assert (run.status, run.problem["code"]) == ("failed", "invalid")
    assert "'inputs.payee' has no value" in run.problem["detail"]

    run = finish(acme, payee="{{ inputs.n }}")
    assert run.outputs == {"sum": 1.3, "text": "It is 1.3 for {{ inputs.n }}."}
    assert path(run) == dict.fromkeys(["start", "one", "two", "done"], "succeeded")
    assert [moment.event.type for moment in history.transitions(run.pk)] == [
        *["run.created", "run.started", "call.succeeded", "call.succeeded", "step.succeeded"],
        "run.succeeded",
    ]


@pytest.mark.parametrize(
    ("left", "op", "right", "taken", "reason"),
    [
        (5, ">", 3, "yes", ""),
        ("10", ">=", 9.5, "yes", ""),
        (5, "<", 3, "no", ""),
        (5, "<=", 5.0, "yes", ""),
        ("2030-01-02", ">", "2030-01-01T23:00:00+00:00", "yes", ""),
        ("a", "==", "a", "yes", ""),
        ("007", "==", "7", "no", ""),
        (1, "!=", 2, "yes", ""),
        (["a", 2], "contains", 2, "yes", ""),
        ("refund", "contains", "fun", "yes", ""),
        ([], "truthy", None, "no", ""),
        ("a", "!=", None, "yes", ""),
        (None, "==", None, "yes", ""),
        (None, "==", "{{ inputs.absent }}", "no", "== cannot compare a missing value with a missing value."),
        (True, "==", 1, "no", "== cannot compare true or false with a number."),
        (None, "!=", "paid", "no", "!= cannot compare a missing value with text."),
        ("secret", ">", 3, "no", "> cannot compare text with a number."),
        (5, "contains", 5, "no", "contains cannot compare a number with a number."),
    ],
)
def test_a_condition_takes_else_when_it_cannot_tell_and_says_why(acme, left, op, right, taken, reason):
    test = {"id": "if", "type": "condition", "left": "{{ inputs.left }}", "op": op, "right": right}
    install(acme, [*line(test | {"then": "yes", "else": "no"}), output("yes"), output("no")])
    run = finish(acme, left=left)
    assert list(path(run)) == ["start", "if", taken]
    assert run.steps.get(key="if").reason == reason


def test_a_loop_ends_at_the_cap_on_steps_which_no_error_branch_takes(acme):
    install(acme, line(add("again", next="again", on_error="done"), output()))
    run = finish(acme)
    assert (run.status, run.problem["code"], len(path(run))) == ("failed", "step_limit", 100)


def test_an_optional_node_with_nothing_to_run_it_is_skipped(acme):
    missing = [
        tool("gone", "crm_update", optional=True),
        {"id": "think", "type": "oracle", "prompt": "Why?", "optional": True},
        {"id": "nested", "type": "sub_workflow", "workflow": "absent", "optional": True},
    ]
    install(acme, line(*missing, output(ok=True)))
    run = finish(acme)
    assert (run.status, run.outputs) == ("partial", {"ok": True})
    assert [key for key, status in path(run).items() if status == "skipped"] == ["gone", "think", "nested"]

    install(acme, line(tool("gone", "crm_update"), output()))
    assert finish(acme).problem["detail"] == "There is no tool named crm_update."


def test_a_wait_holds_no_worker_and_ends_on_time(acme):
    install(
        acme, line({"id": "nap", "type": "wait", "for": 0.01}, {"id": "rest", "type": "wait", "for": "2h"}, output())
    )
    run = finish(acme)
    assert (run.status, run.is_leased, path(run)["nap"], path(run)["rest"]) == (
        "running",
        False,
        "succeeded",
        "waiting",
    )
    assert later(run, minutes=119).status == "running"
    assert later(run, hours=2).status == "succeeded"
    assert path(run)["rest"] == "succeeded"


def test_a_wait_until_needs_a_time(acme):
    install(acme, line({"id": "rest", "type": "wait", "until": "{{ inputs.at }}"}, output()))
    assert finish(acme, at="2001-01-01T00:00:00Z").status == "succeeded"
    year = timezone.now().year + 2
    assert finish(acme, at=f"{year}-01-01T09:00:00+01:00").due_at.isoformat() == f"{year}-01-01T08:00:00+00:00"
    assert "ten years" in finish(acme, at="9999-12-31T23:59:59-05:00").problem["detail"]
    assert "ISO 8601" in finish(acme, at="soon").problem["detail"]


def test_a_passing_failure_is_tried_again_after_longer_and_longer_pauses(shop, upstream):
    def unavailable(params):
        raise Status(503, {})

    upstream.on_call = unavailable
    install(shop, line(lookup(retry={"attempts": 3, "backoff": "1m"}), output()))
    run = finish(shop)
    assert (run.status, path(run)["look"], len(upstream.calls)) == ("running", "retrying", 1)
    later(run, seconds=61)
    later(run, seconds=61)
    assert len(upstream.calls) == 2
    upstream.on_call = upstream.echo
    assert later(run, seconds=121).status == "succeeded"
    assert (run.steps.get(key="look").attempt, path(run)["look"]) == (3, "succeeded")


def test_the_error_branch_is_taken_once_the_attempts_are_used_up(shop, upstream):
    upstream.on_call = lambda params: {"content": [{"type": "text", "text": "No such order."}], "isError": True}
    look = lookup(retry={"attempts": 2, "backoff": 0.01}, on_error="sorry")
    install(shop, [*line(look, output()), output("sorry", why="{{ errors.look }}")])
    run = finish(shop)
    assert (run.status, run.outputs) == ("succeeded", {"why": {"code": "tool_error", "detail": "No such order."}})
    assert (path(run), len(upstream.calls)) == ({"start": "succeeded", "look": "failed", "sorry": "succeeded"}, 2)


def test_a_refusal_is_not_tried_again(shop):
    install(shop, line(lookup(retry={"attempts": 5, "backoff": 0.01}), output()))
    run = finish(shop, who="intern")
    assert (run.problem["code"], run.problem["step"], run.steps.get(key="look").attempt) == ("denied", "look", 1)


def test_a_slow_read_is_abandoned_at_its_time_out(shop, upstream):
    upstream.on_call = lambda params: time.sleep(1) or upstream.echo(params)
    install(shop, line(lookup(timeout=0.2), output()))
    run = finish(shop)
    assert (run.problem["code"], run.steps.get(key="look").output) == ("timeout", None)


def test_an_approval_node_waits_and_passes_on_what_was_said(acme):
    ask = {"id": "ask", "type": "approval", "message": "Pay {{ inputs.n }}?", "values": {"n": "{{ inputs.n }}"}}
    install(
        acme, [*line(ask | {"on_reject": "no"}, output(said="{{ steps.ask }}")), output("no", said="{{ steps.ask }}")]
    )
    run = finish(acme, n=5)
    [request] = pending(run)
    assert (run.status, run.is_leased, run.due_at) == ("waiting_for_approval", False, None)
    assert request.arguments == {"workflow": "flow", "step": "ask", "message": "Pay 5?", "values": {"n": 5}}
    assert decide(acme, run, comment="Fine.").outputs["said"] == {
        "approved": True,
        "values": {"n": 5},
        "comments": ["Fine."],
    }

    run = decide(acme, finish(acme, n=6), "reject", comment="Too much.")
    assert (list(path(run)), run.outputs["said"]["comments"]) == (["start", "ask", "no"], ["Too much."])


@pytest.mark.parametrize("mode", ["dry_run", "shadow", "approval_gated", "execute"])
def test_an_approval_is_never_skipped(acme, mode):
    acme.apply(approval_policies=[{"name": "easy", "approvers": ["user:deputy"], "unattended": True}])
    install(
        acme, line({"id": "ask", "type": "approval", "policy": "easy", "optional": True}, output()), unattended=True
    )
    run = finish(acme, mode=mode)
    assert run.status == "waiting_for_approval"
    assert acme.decide("lead", {"approval_id": str(pending(run)[0].pk)}).status_code == 404
    assert decide(acme, run, "reject", who="deputy").problem["code"] == "rejected"


def test_an_approval_that_times_out_is_withdrawn(acme):
    install(acme, line({"id": "ask", "type": "approval", "timeout": "1h", "on_error": "done"}, add("sum"), output()))
    run = later(finish(acme), minutes=61)
    assert (path(run), pending(run)) == ({"start": "succeeded", "ask": "failed", "done": "succeeded"}, [])
    assert run.steps.get(key="ask").problem["code"] == "timeout"


def test_only_a_run_can_call_the_checkpoint_tool(acme):
    answer = acme.call("admin", "run_checkpoint", workflow="flow", step="ask", message="")
    assert (answer.status_code, answer.json()["detail"]) == (403, "run_checkpoint is for runs alone.")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"operation": "subtract", "values": [1, "0.9"]}, 0.1),
        ({"operation": "multiply", "values": [2.5, 1.07], "decimals": 2}, 2.68),
        ({"operation": "divide", "values": [9, 3]}, 3),
        ({"operation": "divide", "values": [1, 0]}, None),
        ({"operation": "multiply", "values": [1e300, 1e300]}, None),
    ],
)
def test_calculate_works_in_decimals(acme, arguments, expected):
    answer = acme.call("intern", "calculate", **arguments)
    assert (answer.status_code, answer.json().get("value")) == (400 if expected is None else 200, expected)
