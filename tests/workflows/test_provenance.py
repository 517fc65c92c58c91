from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from apps.approvals.models import Approval
from apps.core.errors import Conflict
from apps.gate.models import Call
from apps.ledger import sealing
from apps.queries import results
from apps.queries.models import QueryRun
from apps.sources import retention
from apps.sources.models import Source, SourceVersion
from apps.workflows.engine import steering
from apps.workflows.models import ProposedAction, Run, Step
from tests.support.modelled import Modelled, edited
from tests.support.workflows import add, decide, drive, finish, install, line, output, path, pending, refund, tool

TEXT = "{{ steps.find.hits[0].text }}"
FIND = tool("find", "search", {"query": "leave"})


@pytest.fixture
def leave(shop):
    shop.add_files({"leave.md": "Leave is twenty days."})
    return shop.get(Source, external_id="leave.md")


def held_text(company):
    runs = company.all(Run)
    steps = Step.objects.filter(run__in=runs).values_list("arguments", "output", "problem")
    proposed = ProposedAction.objects.filter(run__in=runs).values_list("arguments")
    calls = company.all(Call).values_list("arguments", "result", "problem")
    requests = company.all(Approval).values_list("arguments", "summary", "context")
    return str([*runs.values_list("inputs", "outputs", "problem"), *steps, *proposed, *calls, *requests])


def purge(company):
    company.all(Source).update(retention=timedelta(days=1))
    company.all(SourceVersion).update(valid_until=timezone.now() - timedelta(days=2))
    retention.purge()


def test_a_run_is_in_the_impact_lineage_and_prov_of_what_it_read(shop, leave):
    install(shop, line(FIND, output(text=TEXT)))
    install(shop, line(add("sum")), "unrelated")
    run, _ = finish(shop), finish(shop, "unrelated")
    sealing.seal_workspace(shop.workspace.pk)

    impact = shop.call("steward", "source_impact", source_id=str(leave.pk), kind="runs").json()
    events = shop.call("auditor", "lineage_events").json()["events"]
    document = shop.call("analyst", "provenance_export", trace_id=run.trace_id).json()["document"]

    [item] = impact["listings"][0]["items"]
    assert (item["id"], item["what"], item["by"]) == (str(run.pk), "A run of flow", "analyst")
    own = [event for event in events if event["job"]["name"] == "workflow.flow"]
    assert [(event["eventType"], event["inputs"][0]["name"]) for event in own] == [
        ("START", "leave.md"),
        ("COMPLETE", "leave.md"),
    ]
    assert f"cortex:run-{run.pk}" in [one["prov:starter"] for one in document["wasStartedBy"].values()]


def test_erasing_a_version_clears_what_runs_drew_from_it_and_fails_the_open_ones(shop, leave):
    nested = {"id": "inner", "type": "sub_workflow", "workflow": "echo", "inputs": {"text": TEXT}}
    install(shop, line(output(text="{{ inputs.text }}")), "echo")
    install(shop, line(add("sum", 41, 1), FIND, nested, refund(order=TEXT), output(text=TEXT)))
    install(shop, line(output(kept="Unrelated.")), "unrelated")
    ended, waiting, unrelated = finish(shop, mode="dry_run"), finish(shop), finish(shop, "unrelated")
    assert "twenty" in str(ended.outputs)
    assert len(pending(waiting)) == 1

    purge(shop)

    assert "twenty" not in held_text(shop)
    assert (drive(ended).status, ended.steps.get(key="sum").output) == ("succeeded", {"value": 42})
    assert (drive(waiting).status, waiting.problem["code"], pending(waiting)) == ("failed", "erased", [])
    assert path(waiting)["find"] == "succeeded"
    assert drive(unrelated).outputs == {"kept": "Unrelated."}
    with pytest.raises(Conflict, match="erased"), transaction.atomic():
        steering.retry(shop.operator, waiting.pk)
    page = shop.browser("analyst").get(waiting.get_absolute_url()).text
    assert ('id="erased"' in page, 'id="retry"' in page) == (True, False)
    assert shop.call("analyst", "run_get", run_id=str(ended.pk)).json()["erased_at"]


def test_erasing_clears_later_calls_and_their_requests_and_one_in_doubt_once_it_is_settled(shop, leave):
    ask = {"id": "ask", "type": "approval", "message": TEXT, "values": {"text": TEXT}}
    install(shop, line(refund("before", "A-0"), FIND, ask, refund(order=TEXT), refund("lost", TEXT)))
    run = finish(shop)
    for _ in range(4):
        decide(shop, run)
    lost = shop.get(Call, step="lost@1")
    shop.all(Call).filter(pk=lost.pk).update(status=Call.Status.OUTCOME_UNKNOWN)

    purge(shop)

    assert "twenty" in shop.get(Call, pk=lost.pk).arguments["order"]
    shop.call("lead", "call_resolve", call_id=str(lost.pk), took_effect=True, comment="Seen.").raise_for_status()
    assert "twenty" not in held_text(shop)
    assert shop.get(Call, step="before@1").arguments == {"order": "A-0"}
    for request in shop.all(Approval).exclude(call__step="before@1"):
        assert "has been erased" in shop.browser("lead").get(request.get_absolute_url()).text


def test_a_querys_rows_leave_its_run_at_the_end_of_their_retention(acme):
    Modelled(acme, definition=edited(lambda model: model["tables"][1].pop("row_constraints")))
    ask = tool("ask", "metric_query", {"metrics": ["revenue"], "group_by": ["region"]})
    install(acme, line(ask, output(rows="{{ steps.ask.rows }}")))
    assert "South" in str(finish(acme).outputs)

    acme.all(QueryRun).update(kept_until=timezone.now())
    results.erase_old()

    assert "South" not in held_text(acme)
