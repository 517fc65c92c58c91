import pytest
from django.db import connection, reset_queries
from django.test.utils import CaptureQueriesContext

from apps.core.actor import Surface
from apps.core.errors import Invalid, NotFound
from apps.identity import actors
from apps.identity.models import Principal
from apps.metrics.governance import serving
from tests.support.company import code
from tests.support.modelled import DEFINITION, Modelled, edited

ALL = {metric["name"] for metric in DEFINITION["metrics"]}


def test_a_caller_gets_the_metrics_within_their_clearance_of_connectors_that_they_may_read(acme, sales, other):
    assert sales.usable("analyst") == ALL
    assert sales.usable("deputy") == ALL - {"credit_given"}
    assert serving.approved_for(acme.actor("admin")) == serving.approved_for(other.actor("analyst")) == []

    acme.apply(connectors=[{"name": "sales", "enabled": False}])
    assert serving.approved_for(acme.actor("analyst")) == []


def test_a_model_is_prepared_once_and_only_an_approval_replaces_it(acme, sales):
    first, actor = sales.served("analyst"), acme.actor("analyst")
    sales.store("steward", edited(lambda model: model["metrics"].pop()))

    reset_queries()
    with CaptureQueriesContext(connection) as queries:
        assert serving.holding(actor, ["revenue"]).prepared is first.prepared
    assert len(queries) == 3

    sales.approve("analyst")
    assert (sales.served("analyst").number, sales.usable("analyst")) == (2, ALL - {"credit_given"})


def test_a_table_that_is_closed_to_the_caller_takes_its_metrics_and_dimensions_with_it(acme, sales):
    acme.apply(connectors=[{"name": "sales", "sources": {"main.customers": {"readers": ["user:lead"]}}}])

    assert sales.usable("lead") == ALL
    assert sales.usable("analyst") == {"revenue", "order_count", "order_value"}
    served = sales.served("analyst")
    assert {choice.table for choice in served.dimensions(["revenue"])} == {"", "orders"}
    assert (served.may_read(["orders"]), served.may_read(["orders", "Customers"])) == (True, False)


def test_a_table_that_is_restricted_ahead_of_the_first_sync_is_closed_from_the_start(acme):
    closed = {"main.customers": {"readers": ["user:lead"]}}
    acme.apply(
        connectors=[
            {"name": "new", "type": "duckdb", "config": {"path": "."}, "readers": ["everyone"], "sources": closed}
        ],
        semantic_models=[{"name": "new", "connector": "new", "definition": DEFINITION}],
    )
    (served,) = serving.approved_for(acme.actor("analyst"))
    assert {metric.spec.name for metric in served.metrics} == {"revenue", "order_count", "order_value"}


def test_a_name_in_two_models_must_be_chosen(acme, sales):
    Modelled(acme, "copy", edited(lambda model: model["metrics"].append({"name": "extra", "measure": "total"})))
    analyst = acme.actor("analyst")

    with pytest.raises(Invalid, match="Set `model` to copy or sales"):
        serving.holding(analyst, ["revenue"])
    assert serving.holding(analyst, ["revenue"], "sales").model.name == "sales"
    assert serving.holding(analyst, ["revenue", "extra"]).model.name == "copy"
    with pytest.raises(Invalid, match="Did you mean revenue"):
        serving.holding(analyst, ["revenu"])
    with pytest.raises(Invalid, match=r"There is no metric 'revenu'\.$"):
        serving.holding(acme.actor("intern"), ["revenu"])
    with pytest.raises(NotFound):
        serving.holding(acme.actor("intern"), ["revenue"], "sales")


def test_an_agent_has_its_persons_groups_and_attributes_and_the_lower_clearance(acme):
    acme.apply(users=[{"name": "analyst", "attributes": {"region": ["South", "North"], "store": 7}}])
    acme.token("analyst+helper")
    agent = acme.get(Principal, kind="agent")
    Principal.objects.filter(pk=agent.pk).update(clearance=1)

    caller = serving.caller_of(actors.load(acme.workspace.pk, agent.pk, Surface.MCP))

    assert (caller.groups, caller.clearance) == ({"finance"}, 1)
    assert caller.attributes == {"region": ["North", "South"], "store": ["7"]}
    assert code(acme.rest("admin", "PATCH", f"principals/{agent.pk}/", {"attributes": {"a": "b"}})) == "invalid"


@pytest.mark.parametrize("given", [["North"], {"a b": "x"}, {"groups": "x"}, {"a": {"b": 1}}, {"a": ""}, {"a": "\0"}])
def test_attributes_are_a_mapping_of_text(acme, given):
    with pytest.raises(Invalid, match="attributes"):
        acme.apply(users=[{"name": "analyst", "attributes": given}])
