"""Required evidence, and the checkpoints that hold a run."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.connectors.models import Connector
from apps.sources.models import Source
from apps.workflows.engine import starting
from apps.workflows.models import Run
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
    tool,
)

FIND = tool("find", "search", {"query": "refund policy"})
ASK = {"id": "ask", "type": "approval"}


@pytest.fixture
def shop(shop):
    shop.add_files({"refunds.md": "The refund policy allows thirty days."})
    return shop


def age(company, **length):
    company.all(Connector).filter(name="docs").update(synced_at=timezone.now() - timedelta(**length))


@pytest.mark.parametrize(
    ("required", "said"),
    [
        ({"min_citations": 2}, "needs 2 citations, and the run has 1."),
        ({"source_kind": "table"}, "needs 1 citation, and the run has 0."),
        ({"connector": "wiki"}, "needs 1 citation, and the run has 0."),
        ({"freshness": "1m"}, "is not known to be fresh within 1m."),
    ],
)
def test_missing_evidence_stops_the_run_before_its_write_and_says_why(shop, required, said):
    age(shop, minutes=2)
    install(shop, line(FIND, refund(on_error="done"), output()), required_evidence=[{"name": "policy", **required}])
    run = finish(shop)
    assert (run.problem["code"], pending(run), run.proposed_actions.count()) == ("missing_evidence", [], 0)
    assert run.problem["detail"].startswith("The evidence 'policy'")
    assert run.problem["detail"].endswith(said)


def test_a_run_without_writes_needs_its_evidence_by_the_end(shop):
    required = [{"name": "policy", "source_kind": "document", "freshness": "fresh"}]
    install(shop, line(FIND, output(ok=True)), required_evidence=required)
    assert finish(shop).outputs == {"ok": True}
    age(shop, days=30)
    run = finish(shop)
    assert (run.problem["code"], run.outputs) == ("missing_evidence", None)


def test_an_approval_is_bound_to_what_the_run_read(shop, upstream):
    install(shop, line(FIND, refund(), output()))
    run = finish(shop)
    assert pending(run)[0].evidence == [shop.get(Source, external_id="refunds.md").current_id]
    shop.add_files({"refunds.md": "The refund policy allows nothing."})
    assert (drive(run).problem["code"], upstream.calls) == ("lapsed", [])


def test_no_write_rests_unattended_on_stale_evidence(shop):
    install(shop, line(FIND, refund(), output()), unattended=True)
    assert finish(shop, mode="execute").status == "succeeded"
    age(shop, days=30)
    assert "is stale" in pending(finish(shop, mode="execute"))[0].reason


def test_a_source_that_its_starter_loses_stops_a_waiting_run(shop):
    install(shop, line(FIND, {"id": "nap", "type": "wait", "for": "1h"}, output(all="{{ steps.find }}")))
    run = finish(shop)
    shop.all(Source).update(inherits_readers=False, readers=[])
    Run.objects.filter(pk=run.pk).update(due_at=timezone.now())
    assert (drive(run).status, "may no longer read" in run.problem["detail"]) == ("failed", True)


@pytest.mark.parametrize(("trouble", "said"), [(None, None), ("stale", "is stale"), ("down", "is down")])
def test_stale_or_unhealthy_evidence_holds_the_run(shop, trouble, said):
    if trouble == "stale":
        age(shop, days=30)
    elif trouble:
        shop.all(Connector).filter(name="docs").update(health="down")
    install(shop, line(FIND, output()), checkpoints={"stale_evidence": True})
    run = finish(shop, mode="dry_run")
    if trouble:
        assert (said in pending(run)[0].reason, "done" in path(run)) == (True, False)
        age(shop, seconds=0)
        decide(shop, run)
    assert (run.status, run.steps.get(key="find!check").output) == ("succeeded", {"held": bool(trouble)})


@pytest.mark.parametrize(("score", "said"), [(0.8, None), (0.79, "is below 0.8"), ("high", "cannot be told")])
def test_low_confidence_holds_the_run(acme, score, said):
    nodes = line(add("guess", confidence="{{ inputs.score }}", on_error="done"), output())
    install(acme, nodes, checkpoints={"min_confidence": 0.8})
    run = finish(acme, score=score)
    assert [request.reason for request in pending(run)] == ([f"The confidence of guess {said}."] if said else [])
    assert (decide(acme, run, "reject") if said else run).status == ("failed" if said else "succeeded")


def test_each_approval_lets_a_run_spend_its_budget_once_more(acme):
    install(acme, line(*(add(name, cost=4) for name in "abcdef"), output()), checkpoints={"budget": 10})
    run = finish(acme)
    assert (list(path(run))[-2:], "is 12, which is over" in pending(run)[0].reason) == (["b", "c!cost"], True)
    assert list(path(decide(acme, run)))[-2:] == ["e", "f!cost"]
    assert decide(acme, run).status == "succeeded"


def test_every_attempt_counts_toward_the_budget_and_no_error_branch_takes_a_refusal(shop, upstream):
    upstream.on_call = lambda params: {"content": [], "isError": True}
    loop = {"id": "each", "type": "for_each", "items": [1], "body": "look", "on_error": "done"}
    install(shop, [*line(loop, output()), lookup(cost=6, retry={"backoff": 0.01})], checkpoints={"budget": 10})
    run = decide(shop, finish(shop), "reject")
    assert (run.problem["code"], len(upstream.calls), "done" in path(run)) == ("rejected", 1, False)


def test_required_evidence_must_still_be_fresh_when_the_approved_write_is_sent(shop, upstream):
    install(shop, line(FIND, refund(), output()), required_evidence=[{"name": "policy", "freshness": "10m"}])
    run = finish(shop)
    age(shop, minutes=20)
    assert ("fresh within 10m" in decide(shop, run).problem["detail"], upstream.calls) == (True, [])


def test_an_approved_write_carries_out_nothing_that_its_starter_has_lost(shop, upstream):
    shop.connect(upstream.url, name="vault")
    install(shop, line(tool("look", "vault_lookup", {"order": "A"}), refund(), output()))
    run = finish(shop)
    shop.connect(upstream.url, name="vault", readers=["user:lead"])
    assert (decide(shop, run).status, len(upstream.calls)) == ("failed", 1)


@pytest.mark.parametrize("drawn_from", ["connector", "source", "changed source", "confidential connector"])
def test_a_request_goes_only_to_approvers_who_may_read_what_the_run_put_in_it(shop, upstream, drawn_from):
    shop.apply(users=[{"name": "outsider", "roles": ["approver"]}])
    shop.add_files({"refunds.md": "The refund policy is private."}, readers=["group:finance"])
    shop.connect(upstream.url, name="vault", sensitivity="confidential", readers=["everyone"])
    shop.connect(upstream.url, ceiling="confidential")
    reading = {"connector": lookup("find"), "confidential connector": tool("find", "vault_lookup", {"order": "A"})}
    asking = (
        refund(order="{{ to_string(steps.find) }}")
        if "confidential" in drawn_from
        else ASK | {"message": "{{ steps.find }}"}
    )
    install(shop, line(reading.get(drawn_from, FIND), {"id": "nap", "type": "wait", "for": "1h"}, asking, output()))
    run = finish(shop)
    if drawn_from == "changed source":
        shop.add_files({"refunds.md": "The refund policy is still private."}, readers=["group:finance"])
    [request] = pending(later(run, hours=2))
    assert shop.listed("outsider", "approvals") == []
    assert shop.decide("outsider", {"approval_id": str(request.pk)}).status_code == 404
    assert decide(shop, run).status == "succeeded"


def test_what_a_trigger_hands_a_run_counts_toward_ceilings(shop, upstream):
    shop.add_files({"layoffs.md": "Soon."}, "plans", ["group:finance"], sensitivity="confidential")
    install(shop, line(lookup(order="{{ trigger.title }}"), output()))
    cause = starting.Cause(
        "source", None, {"title": "layoffs"}, [shop.get(Source, external_id="layoffs.md").current_id]
    )
    run = drive(Run.objects.get(pk=starting.through_gate(shop.actor("analyst"), cause, "flow", {})))
    assert (run.status, upstream.calls) == ("waiting_for_approval", [])
