"""Parallel branches, for-each and sub-workflows."""

import threading
import time

import pytest
from django.db import connection, transaction
from django.utils import timezone

from apps.gate.models import Call
from apps.workflows.engine import starting, steering
from apps.workflows.models import ProposedAction, Run
from tests.support.servers import at_once, eventually
from tests.support.upstream import HangUp, Status
from tests.support.workflows import (
    add,
    decide,
    drive,
    finish,
    install,
    later,
    line,
    lookup,
    output,
    path,
    pending,
    refund,
    start,
    tool,
)

JOIN = {"id": "meet", "type": "join", "next": "done"}
ASK = {"id": "ask", "type": "approval"}
BROKEN = tool("broken", "calculate", {"operation": "divide", "values": [1, 0]})


def fan(*branches, **fields):
    return line({"id": "fan", "type": "parallel", "branches": list(branches), "join": "meet", **fields})


def each(body, **fields):
    return {"id": "each", "type": "for_each", "items": "{{ inputs.items }}", "body": body, **fields}


def nested(workflow, **fields):
    return {"id": "inner", "type": "sub_workflow", "workflow": workflow, **fields}


def orders(upstream):
    return [call["arguments"]["order"] for call in upstream.calls if call["name"] == "refund"]


def retry(company, run):
    with transaction.atomic():
        steering.retry(company.actor("analyst"), run.pk)
    return drive(run)


def test_branches_run_at_once_and_their_steps_are_seen_after_the_join(shop, upstream):
    both = threading.Barrier(2, timeout=20)
    upstream.on_call = lambda params: (both.wait(), upstream.echo(params))[1]
    seen = output(orders="{{ [steps.a, steps.b][].structuredContent.order }}", sum="{{ steps.sum.value }}")
    install(shop, [*fan("a", "b"), lookup("a", "A", next="sum"), add("sum", next="meet"), lookup("b", "B"), JOIN, seen])
    run = finish(shop)
    assert run.outputs == {"orders": ["A", "B"], "sum": 1}
    assert set(path(run)) == {"start", "fan", "fan/0/a", "fan/0/sum", "fan/1/b", "meet", "done"}


def test_a_branch_that_ends_in_an_approval_makes_the_run_wait(acme):
    install(acme, [*fan("ask", "sum"), ASK, add("sum"), JOIN, output(sum="{{ steps.sum.value }}")])
    run = finish(acme)
    assert (run.status, path(run)["fan/1/sum"], "meet" in path(run)) == ("waiting_for_approval", "succeeded", False)
    assert decide(acme, run).outputs == {"sum": 1}


def test_a_failing_branch_withdraws_the_others_requests_and_a_retry_repeats_no_write(shop, upstream):
    nodes = [refund("a", "A", next="ask"), ASK, refund("b", "B", next="c"), refund("c", "C"), JOIN, output()]
    install(shop, [*fan("a", "b"), *nodes])
    run = decide(shop, decide(shop, finish(shop)))
    assert {request.tool for request in pending(run)} == {"run_checkpoint", "shop_refund"}
    run = decide(shop, run, "reject")
    assert (run.status, run.problem["code"], pending(run)) == ("failed", "rejected", [])
    run = decide(shop, decide(shop, retry(shop, run)))
    assert (run.status, sorted(orders(upstream)), set(path(run).values())) == ("succeeded", list("ABC"), {"succeeded"})


def test_no_error_branch_is_taken_while_a_write_beside_it_is_in_doubt(shop, upstream):
    def hang_up(params):
        raise HangUp

    upstream.on_call = hang_up
    nodes = [refund(next="never"), add("never"), ASK, JOIN, output(), output("undo")]
    install(shop, [*fan("pay", "ask", on_error="undo"), *nodes], unattended=True)
    run = decide(shop, finish(shop, mode="execute"), "reject")
    assert (run.status, "undo" in path(run)) == ("waiting_for_approval", False)
    found = {"call_id": str(shop.get(Call, tool="shop_refund").pk), "took_effect": True, "comment": "Seen."}
    shop.call("steward", "call_resolve", **found).raise_for_status()
    steps = path(drive(run))
    assert (steps["fan/0/pay"], steps["undo"], "fan/0/never" in steps) == ("succeeded", "succeeded", False)


def test_a_time_out_on_the_whole_ends_the_waits_within(acme):
    nap = {"id": "nap", "type": "wait", "for": "1d"}
    install(acme, [*fan("ask", "nap", timeout="1h"), ASK, nap, JOIN, output()])
    run = later(finish(acme), minutes=61)
    assert (run.problem["code"], pending(run), path(run)["fan/1/nap"]) == ("timeout", [], "failed")


def test_for_each_gives_the_results_in_order_and_is_bounded(acme):
    body = add("sum", "{{ item }}", "{{ index }}")
    install(acme, [*line(each("sum", max_items=3, at_once=2), output(all="{{ steps.each[].value }}")), body])
    assert finish(acme, items=[10, 20, 30]).outputs == {"all": [10, 21, 32]}
    assert finish(acme, items=[]).outputs == {"all": []}
    assert finish(acme, items="abc").problem["detail"] == "`items` must be a list, and is text."
    run = finish(acme, items=[1] * 4)
    assert (run.problem["code"], list(path(run))) == ("too_large", ["start", "each"])


def test_items_that_wait_keep_their_places(shop, upstream):
    install(shop, [*line(each("pay", at_once=2), output()), refund(order="{{ item }}")])
    run = finish(shop, items=["A", "B", "A"])
    assert len(pending(run)) == 2
    for _ in range(3):
        decide(shop, run)
    assert (run.status, sorted(orders(upstream))) == ("succeeded", ["A", "A", "B"])


def test_retrying_a_loop_repeats_only_what_failed(shop, upstream):
    def refuse_once(params):
        if len(upstream.calls) == 4:
            raise Status(503, {})
        return upstream.echo(params)

    upstream.on_call = refuse_once
    body = [refund(order="{{ item }}", next="look"), lookup()]
    install(shop, [*line(each("pay", retry={"backoff": 0.01}), output()), *body], unattended=True)
    run = finish(shop, mode="execute", items=list("ABC"))
    assert (run.status, orders(upstream), len(upstream.calls)) == ("succeeded", list("ABC"), 7)


def test_a_sub_workflow_waits_and_answers_for_its_run(shop, upstream):
    install(shop, line(refund(order="{{ inputs.order }}"), output(paid="{{ inputs.order }}")), "child")
    parent = line(nested("child", inputs={"order": "Z"}), output(got="{{ steps.inner }}"))
    install(shop, parent, allowed_tools=["shop_refund"])
    run = finish(shop)
    assert (run.status, run.is_leased) == ("waiting_for_approval", False)
    assert (decide(shop, run).outputs, orders(upstream)) == ({"got": {"paid": "Z"}}, ["Z"])
    assert {member.trace_id for member in run.with_nested()} == {run.trace_id}
    assert all(path(member) for member in run.with_nested())


def test_nesting_only_narrows(shop, upstream):
    install(shop, line(refund(), output()), "child", unattended=True)
    install(shop, line(nested("child"), output()))
    assert "allowed tools of the workflow flow" in finish(shop).problem["detail"]

    eager = tool("go", "workflow_start", {"workflow": "child", "mode": "execute"})
    allowed = {"allowed_tools": ["workflow_start", "shop_refund"]}
    install(shop, line(eager, output()), "middle", unattended=True, **allowed)
    install(shop, line(nested("middle"), output()), **allowed)
    dry, gated = finish(shop, mode="dry_run"), finish(shop)
    assert [member.mode for member in dry.with_nested()] == ["dry_run"] * 3
    assert ProposedAction.objects.filter(run__root_id=dry.pk).count() == 1
    assert (len(pending(gated)), upstream.calls) == (1, [])


def test_what_a_nested_run_read_counts_for_the_one_around_it_and_the_reverse(shop, upstream):
    shop.add_files({"pay.md": "Salaries are secret."}, readers=["group:finance"], sensitivity="confidential")
    find, allowed = tool("find", "search", {"query": "salaries"}), ["search", "shop_lookup"]
    for inner, outer in ([find], [nested("child"), lookup()]), ([lookup()], [find, nested("child")]):
        install(shop, line(*inner, output()), "child")
        install(shop, line(*outer, output()), allowed_tools=allowed)
        assert "above the ceiling" in pending(finish(shop))[0].reason
    assert upstream.calls == []


@pytest.mark.parametrize("waits", [True, False])
def test_a_workflow_that_starts_itself_ends(acme, monkeypatch, waits):
    monkeypatch.setattr(starting, "MOST_NESTED", 12)
    again = nested("flow") if waits else tool("inner", "workflow_start", {"workflow": "flow"})
    install(acme, line(again, again | {"id": "twice"}, output()))
    family = finish(acme).with_nested()
    assert (len(family), {member.status for member in family} & set(Run.OPEN)) == (6 if waits else 13, set())
    assert "too_large" in {member.problem["code"] for member in family if member.problem}


def test_a_retry_takes_up_the_same_nested_run(shop, upstream):
    install(shop, line(refund(), ASK, output()), "child")
    install(shop, line(nested("child", timeout="1h"), output()), allowed_tools=["shop_refund"])
    run = later(decide(shop, finish(shop)), minutes=61)
    assert (run.problem["code"], pending(run)) == ("timeout", [])
    run = decide(shop, retry(shop, run))
    assert (run.status, len(run.with_nested()), orders(upstream)) == ("succeeded", 2, ["A-1"])


def test_cancelling_reaches_nested_runs_and_fails_the_one_around(acme):
    install(acme, line(ASK, output()), "child")
    install(acme, line(nested("child"), output()))
    for place, outer_status in (0, "cancelled"), (1, "failed"):
        run = finish(acme)
        with transaction.atomic():
            steering.cancel(acme.actor("analyst"), run.with_nested()[place])
        assert ([member.status for member in drive(run).with_nested()], pending(run)) == (
            [outer_status, "cancelled"],
            [],
        )


def test_an_error_within_a_branch_can_be_handled_there(acme):
    install(acme, [*fan("broken", "sum"), BROKEN | {"on_error": "meet"}, add("sum"), JOIN, output()])
    assert finish(acme).status == "succeeded"


def test_a_write_that_reported_an_error_is_not_sent_again_because_a_read_beside_it_may_be(shop, upstream):
    both = threading.Barrier(2, timeout=20)

    def refuse(params):
        both.wait()
        time.sleep(0.2 * (params["name"] == "refund"))
        return {"content": [], "isError": True}

    upstream.on_call = refuse
    install(shop, [*fan("look", "pay", retry={"backoff": 0.01}), lookup(), refund(), JOIN, output()], unattended=True)
    assert (finish(shop, mode="execute").status, orders(upstream)) == ("failed", ["A-1"])


def test_a_nested_run_that_times_out_mid_write_awaits_that_write_and_makes_no_other(shop, upstream):
    def answer_once_halted(params):
        eventually(shop.all(Run).exclude(halt=None).exists)
        connection.close()
        return upstream.echo(params)

    def time_out():
        eventually(lambda: upstream.calls and shop.all(Run).filter(parent_id=None, is_leased=False).exists())
        later(run, hours=2)

    upstream.on_call = answer_once_halted
    install(shop, line(refund(), refund("more", "B-2"), output()), "child", unattended=True)
    install(shop, line(nested("child", timeout="1h"), output()), unattended=True, allowed_tools=["shop_refund"])
    run = start(shop, mode="execute")
    at_once(drive, time_out)
    assert (drive(run).problem["code"], orders(upstream)) == ("timeout", ["A-1"])
    assert path(run.with_nested()[1]) == {"start": "succeeded", "pay": "succeeded"}


def test_a_dry_run_uses_up_no_idempotency_key(acme):
    install(acme, line(output()), "child")
    install(acme, line(tool("go", "workflow_start", {"workflow": "child", "idempotency_key": "order-1"}), output()))
    assert [finish(acme, mode=mode).status for mode in ("dry_run", None, None)] == ["succeeded"] * 3
    assert acme.all(Run).filter(workflow__name="child", mode="approval_gated").count() == 1


def test_a_run_does_not_go_on_with_the_erased_outputs_of_a_nested_one(acme):
    install(acme, line(ASK, output()), "child")
    install(acme, line(nested("child"), output()))
    run = finish(acme)
    acme.all(Run).filter(parent_id=run.pk).update(erased_at=timezone.now())
    assert decide(acme, run).problem["code"] == "erased"
