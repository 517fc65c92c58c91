import uuid
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.adapters.warehouses import querying
from apps.connectors.models import Connector
from apps.gate import editing, effects
from apps.gate.models import Call
from apps.queries import runs
from apps.queries.models import QueryPolicy, QueryRun
from tests.support.company import code
from tests.support.modelled import edited

EMAILS = {"metrics": ["revenue"], "group_by": ["email"]}
PAID = {"metrics": ["revenue"], "where": [{"field": "status", "value": "paid"}]}


def hold(company, who="analyst", tool="metric_query", query=EMAILS):
    response = company.call(who, tool, **query)
    assert response.status_code == 202, response.text
    return response.json()


def status(company, held):
    return company.get(QueryRun, pk=held["call_id"]).status


def test_a_preview_says_what_would_run_and_whether_it_would_wait(acme, sales):
    plain, risky = (acme.call("analyst", "metric_plan", **query).json() for query in (PAID, EMAILS))

    assert (plain["inputs"], plain["would_be_held"], plain["row_cap"]) == (PAID, False, 10_000)
    assert "paid" not in plain["sql"]
    assert list(plain["parameters"].values()) == ["paid"]
    assert [(table["name"], table["staleness"]) for table in plain["sources"]] == [("main.orders", "fresh")]
    assert 0 < plain["cost"]["estimate"] < plain["cost"]["limit"]
    assert (risky["hold_reason"], risky["sensitive_columns"]) == ("It reads confidential data.", ["customers.email"])
    assert not acme.all(QueryRun).exists()


def test_a_sensitive_query_waits_for_someone_who_can_read_it_and_runs_once(acme, sales, monkeypatch):
    acme.apply(users=[{"name": "stranger", "roles": ["approver"], "clearance": "restricted"}])
    held = hold(acme)
    assert hold(acme) == held
    assert status(acme, held) == "planned"
    assert acme.decide("deputy", held).status_code == 404
    assert code(acme.decide("stranger", held)) == "denied"
    assert "SELECT" not in acme.browser("stranger").get(f"/approvals/{held['approval_id']}/").text
    shown = acme.browser("lead").get(f"/approvals/{held['approval_id']}/").text
    assert "SELECT" in shown.partition("What would run")[2]

    assert "SELECT" in acme.rest("lead", "GET", f"approvals/{held['approval_id']}/").text
    acme.decide("lead", held).raise_for_status()
    assert status(acme, held) == "approved"
    state = acme.work(held, "analyst")

    assert state["result"]["rows"] == [["a@example.com", 10.5], ["b@example.com", 20]]
    monkeypatch.setattr(querying, "run", pytest.fail)
    assert acme.work(held, "analyst") == state
    assert acme.state(held, "lead")["result"] is None
    assert code(acme.call("deputy", "metric_result", run_id=held["call_id"])) == "not_found"
    assert hold(acme)["call_id"] != held["call_id"]
    acme.apply(
        grants=[
            {"name": "masks", "to": "user:analyst", "connector": "sales", "allow": ["*"], "sensitive_fields": ["email"]}
        ]
    )
    assert acme.state(held, "analyst")["result"] is None


@pytest.mark.parametrize(
    "change",
    [
        lambda acme, sales: sales.store(None, edited(lambda model: model["metrics"].pop())),
        lambda acme, sales: acme.apply(users=[{"name": "analyst", "attributes": {"region": "South"}}]),
        lambda acme, sales: acme.apply(connectors=[{"name": "sales", "config": {"path": "sales", "row_cap": 5}}]),
    ],
    ids=["model", "constraints", "sql"],
)
def test_an_approval_lapses_if_what_would_run_changes(acme, regional, change):
    held = hold(acme)
    acme.decide("lead", held).raise_for_status()

    change(acme, regional)

    assert acme.work(held, "analyst")["status"] == "lapsed"
    assert status(acme, held) == "cancelled"


def test_cost_and_staleness_hold_a_query_as_its_warehouses_policy_says(acme, sales):
    policy = {"name": "sales", "connector": "sales", "hold_above": "confidential"}
    acme.apply(query_policies=[policy])
    assert acme.call("analyst", "metric_query", **EMAILS).status_code == 200

    acme.apply(query_policies=[policy | {"cost_limit": 1}])
    costly = hold(acme, query=PAID)
    assert "estimated cost" in costly["reason"]
    assert code(acme.call("auditor", "query_cancel", run_id=costly["call_id"])) == "denied"
    acme.call("analyst", "query_cancel", run_id=costly["call_id"]).raise_for_status()
    assert (status(acme, costly), acme.state(costly, "analyst")["status"]) == ("cancelled", "lapsed")

    acme.apply(query_policies=[policy | {"cost_limit": None}])
    acme.all(Connector).update(synced_at=timezone.now() - timedelta(hours=1))
    assert "stale" in hold(acme, query=PAID)["reason"]
    acme.apply(query_policies=[policy | {"hold_stale": False}])
    assert "stale" in acme.call("analyst", "metric_query", **PAID).json()["warnings"][0]


def test_an_agent_that_has_read_above_the_ceiling_sends_no_value_unchecked(acme, sales, monkeypatch):
    acme.apply(query_policies=[{"name": "sales", "connector": "sales", "hold_above": "confidential"}])
    agent = "analyst+helper"
    assert [acme.call(agent, "metric_query", **query).status_code for query in (PAID, EMAILS)] == [200, 200]
    assert acme.call(agent, "metric_query", metrics=["revenue"]).status_code == 200

    monkeypatch.setattr(querying, "explain", pytest.fail)

    assert "above the ceiling of sales" in hold(acme, agent, query=PAID)["reason"]
    assert acme.call(agent, "metric_plan", **PAID).json()["would_be_held"]


def test_a_run_whose_process_died_fails_and_is_not_run_again(acme, sales):
    held = hold(acme)
    acme.decide("lead", held).raise_for_status()
    effects._claim(acme.workspace.pk, uuid.UUID(held["call_id"]), uuid.UUID(held["approval_id"]))
    runs.fail_abandoned()
    assert status(acme, held) == "running"

    acme.all(QueryRun).update(heartbeat_at=timezone.now() - 2 * runs.SILENT_FOR)
    runs.fail_abandoned()

    assert (status(acme, held), acme.work(held, "analyst")["status"]) == ("failed", "failed")
    assert acme.get(Call).attempts == 1


def test_own_sql_is_for_named_people_within_their_constraints_and_clearance(acme, regional):
    regions = {"model": "sales", "sql": "SELECT region, COUNT(*) AS n FROM customers GROUP BY 1 LIMIT 10"}
    emails = regions | {"sql": "SELECT email FROM customers LIMIT 10"}
    assert code(acme.call("analyst", "sql_query", **regions)) == "denied"
    acme.apply(query_policies=[{"name": "sales", "connector": "sales", "own_sql": ["group:finance"]}])

    assert acme.call("analyst", "sql_query", **regions).json()["rows"] == [["North", 1]]
    assert acme.call("lead", "sql_query", **regions).json()["rows"] == [["South", 1]]
    assert code(acme.call("bot", "sql_query", **regions)) == code(acme.call("bot", "sql_plan", **regions)) == "denied"
    assert acme.mcp("analyst").call("sql_query", **regions).structured_content["code"] == "denied"
    assert code(acme.call("analyst", "sql_query", model="sales", sql="DELETE FROM orders")) == "invalid"
    assert code(acme.call("steward", "sql_query", **emails)) == "invalid"
    assert acme.call("analyst", "sql_plan", **emails).json()["would_be_held"]
    held = hold(acme, tool="sql_query", query=emails)
    acme.decide("lead", held).raise_for_status()
    assert acme.work(held, "analyst")["result"]["rows"] == [["a@example.com"]]


def test_nobody_loosens_a_policy_for_themselves_alone(acme, sales):
    acme.apply(
        users=[{"name": "second", "roles": ["admin"]}],
        query_policies=[{"name": "sales", "connector": "sales", "cost_limit": 5}],
    )
    address = f"query-policies/{acme.get(QueryPolicy).pk}/"

    assert code(acme.rest("steward", "PATCH", address, {"own_sql": ["group:finance"]})) == "proposed"
    assert code(acme.rest("steward", "PATCH", address, {"cost_limit": None})) == "proposed"
    assert code(acme.rest("steward", "DELETE", address)) == "invalid"
    acme.rest("steward", "PATCH", address, {"own_sql": ["user:analyst"]}).raise_for_status()


def test_an_edited_query_stays_under_its_warehouses_approval_policy(acme, sales):
    acme.apply(
        approval_policies=[{"name": "data", "approvers": ["group:finance"]}],
        query_policies=[{"name": "sales", "connector": "sales", "approval_policy": "data"}],
    )
    held = hold(acme)
    assert acme.browser("lead").get(f"/approvals/{held['approval_id']}/edit/").status_code == 200

    new = editing.edit(acme.actor("lead"), uuid.UUID(held["approval_id"]), PAID, "")

    edited_call = {"call_id": str(new.call_id), "approval_id": str(new.pk)}
    assert (new.policy.name, status(acme, held), status(acme, edited_call)) == ("data", "cancelled", "planned")
    acme.apply(users=[{"name": "deputy", "clearance": "confidential"}])
    acme.decide("deputy", edited_call).raise_for_status()
    assert acme.work(edited_call, "analyst")["result"]["rows"] == [[10.5]]


def test_nobody_gets_around_an_approval_by_reading_anothers_result(acme, sales):
    policy = {"name": "sales", "connector": "sales", "own_sql": ["user:analyst"]}
    acme.apply(query_policies=[policy])
    held = hold(acme, "analyst+helper")
    acme.decide("lead", held).raise_for_status()
    acme.work(held, "analyst+helper")
    own = acme.call("analyst", "sql_query", model="sales", sql="SELECT status FROM orders LIMIT 5").json()["run_id"]
    plain = acme.call("analyst", "metric_query", **PAID).json()["run_id"]

    def readers(run_id):
        everyone = ("analyst", "analyst+helper", "lead", "bot")
        return [who for who in everyone if acme.call(who, "metric_result", run_id=run_id).status_code == 200]

    assert (readers(held["call_id"]), readers(own)) == (["analyst", "analyst+helper"], ["analyst"])
    assert {run["id"] for run in acme.listed("steward", "query-runs") if run["sql"]} == {plain}
    acme.apply(
        approval_policies=[{"name": "data", "approvers": ["group:finance"]}],
        grants=[{"name": "asks", "to": "service:bot", "connector": "sales", "allow": ["*"], "approval_policy": "data"}],
    )
    hold(acme, "bot", query=PAID)
    assert readers(plain) == ["analyst", "analyst+helper", "lead"]
    acme.apply(query_policies=[policy | {"hold_above": "public"}])
    assert readers(plain) == ["analyst"]


def test_the_warehouses_estimates_are_withheld_under_row_constraints(acme, regional):
    acme.apply(query_policies=[{"name": "sales", "connector": "sales", "cost_limit": 1}])

    preview = acme.call("analyst", "metric_plan", metrics=["revenue"], group_by=["region"]).json()

    assert (preview["cost"]["estimate"], preview["cost"]["rows"]) == (None, None)
    assert preview["hold_reason"] == "Its estimated cost is above the limit of 1."
