import pytest

from apps.connectors.models import Connector
from apps.core.actor import Actor
from apps.core.errors import Invalid
from apps.metrics.governance import versions
from apps.metrics.importing.storing import Import
from apps.metrics.models import SemanticModel
from tests.support import planning
from tests.support.importing import reasons, write

ORDERS = """
semantic_models:
  - name: orders
    model: ref('orders')
    dimensions: [{name: status}, {name: colour}]
    measures: [{name: total, agg: sum, create_metric: true}]
"""
TWICE = "metrics: [{name: twice, type: derived, type_params: {expr: 2 * total, metrics: [total]}}]"
ITEMS = "cubes: [{name: items, sql_table: items, measures: [{name: count, type: count}]}]"


@pytest.fixture
def connector(acme):
    config = planning.warehouse("duckdb").config
    acme.apply(connectors=[{"name": "warehouse", "type": "duckdb", "config": config, "readers": ["everyone"]}])
    return acme.get(Connector, name="warehouse")


@pytest.fixture
def run(connector, tmp_path):
    def run(kind, text, **options):
        job = Import(connector, kind, write(tmp_path, {"model.yml": text}), **options)
        return job, job.store()

    return run


def served(connector):
    return SemanticModel.objects.get(connector=connector).approved.prepared().model


def test_columns_are_checked_before_any_sync_and_reading_changes_nothing(connector, tmp_path):
    job = Import(connector, "dbt", write(tmp_path, {"model.yml": ORDERS}))
    assert reasons(job.found) == {"orders.colour": "The table orders has no column colour."}
    assert job.needs_sync
    assert not SemanticModel.objects.filter(connector=connector)


def test_imports_add_up_and_only_a_change_makes_a_version(connector, run):
    imports = [("dbt", ORDERS), ("cube", ITEMS), ("dbt", TWICE), ("dbt", ORDERS), ("cube", ITEMS)]
    assert [run(*one)[1] for one in imports] == [1, 2, 3, 3, 3]
    assert [metric.name for metric in served(connector).metrics] == ["items.count", "total", "twice"]
    assert run("dbt", "", replaces=True)[1] == 3
    assert run("dbt", ORDERS, replaces=True)[1] == 4
    assert [metric.name for metric in served(connector).metrics] == ["total"]


def test_importing_again_keeps_the_protection_that_was_added(connector, run):
    model = run("dbt", ORDERS)[0].found.model.model_dump(exclude_defaults=True)
    model["tables"][0]["row_constraints"] = [{"groups": ["finance"]}]
    model["tables"][0]["dimensions"][0]["sensitivity"] = "restricted"
    versions.store(Actor.operator(connector.workspace_id), connector, model)
    assert run("dbt", ORDERS.replace("agg: sum", "agg: max"))[1] == 3
    (table,) = served(connector).tables
    assert (table.row_constraints[0].groups, table.dimensions[0].sensitivity) == (["finance"], "restricted")


def test_a_cube_that_gains_a_limit_does_not_stay_open_from_before(connector, run):
    run("cube", ITEMS)
    run("cube", ITEMS.replace("sql_table", "access_policy: [{group: a, member_level: {includes: [x]}}], sql_table"))
    assert served(connector).tables == served(connector).metrics == []


def test_a_metric_from_before_is_listed_when_its_table_is_replaced(run):
    run("dbt", ORDERS)
    job, _ = run("cube", ITEMS.replace("items", "orders"))
    assert reasons(job.found) == {"total": "It needs orders.total, whose table this import replaces or leaves out."}


def test_a_warehouse_that_is_down_does_not_stop_an_import(acme, tmp_path):
    acme.apply(connectors=[{"name": "away", "type": "duckdb", "config": {"path": str(tmp_path / "absent.duckdb")}}])
    job = Import(acme.get(Connector, name="away"), "dbt", write(tmp_path, {"model.yml": ORDERS}))
    assert job.store() == 1
    assert "columns were not checked" in job.warnings[0]


def test_only_a_warehouse_takes_a_model(acme, tmp_path):
    acme.add_files({})
    with pytest.raises(Invalid, match="not a warehouse"):
        Import(acme.get(Connector, name="docs"), "dbt", tmp_path)
