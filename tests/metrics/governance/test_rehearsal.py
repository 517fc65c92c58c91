"""What cannot run is told when a model is stored or imported, and what is ordinary runs."""

import pytest

from apps.core.errors import Conflict, Invalid
from apps.metrics.planning import Caller, Query
from tests.support import planning
from tests.support.importing import imported, reasons, write
from tests.support.modelled import edited


def over(sql, engine="duckdb"):
    table = f"{{name: own, sql: '{sql}', measures: [{{name: summed, agg: sum, expr: total}}]}}"
    return planning.shop(engine, "{name: summed, measure: summed}", tables=[table])


@pytest.mark.parametrize(
    ("sql", "total"),
    [
        ("SELECT o.* FROM orders o, customers c WHERE c.id = o.customer_id", 700),
        ("SELECT o.total FROM orders o CROSS JOIN tiers", 1400),
        ("SELECT n.total FROM orders o, LATERAL (SELECT quantity AS total FROM items WHERE order_id = o.id) n", 8),
        ("SELECT * EXCLUDE (status) REPLACE (total * 2 AS total) FROM orders", 1400),
        ("SELECT total FROM range(1, 4) t(total)", 6),
    ],
)
def test_a_models_own_select_pairs_rows_as_it_likes_and_a_person_cannot(sql, total):
    ask = over(sql)
    assert ask(["summed"]) == [(total,)]
    if "WHERE c.id" not in sql:
        with pytest.raises(Invalid):
            ask.approved.check_own(f"SELECT count(*) FROM ({sql}) copied", Caller())


def test_a_refusal_gives_its_first_cause():
    with pytest.raises(Invalid, match="The function getenv"):
        over("SELECT getenv(tier) AS total FROM tiers")(["summed"])


def test_a_models_functions_are_its_own():
    ask = planning.shop("duckdb", functions=["Bar"], orders="dimensions: [{name: drawn, expr: 'bar(id, 0, 1, 1)'}]")
    assert len(ask(["revenue"], ["drawn"])) == 1
    with pytest.raises(Invalid, match="function bar"):
        ask.approved.check_own("SELECT bar(id, 0, 1, 1) FROM orders LIMIT 1", Caller())


def test_an_import_leaves_out_what_cannot_run(tmp_path):
    cubes = """
    cubes:
      - name: orders
        sql_table: orders
        dimensions:
          - {name: day, sql: dayname(placed), type: string}
          - {name: home, sql: getenv(status), type: string}
        measures: [{name: count, type: count}, {name: margin, sql: margin(total), type: sum}]
      - {name: people, sql: "SELECT decoded(id) AS id FROM customers", measures: [{name: count, type: count}]}
    """
    ask, found = imported("cube", write(tmp_path, {"shop.yml": cubes}))
    assert ask(["orders.count"], ["day"]) == [("Monday", 1), ("Wednesday", 2)]
    assert found.metrics == ["orders.count"]
    for member, function in {"orders.home": "getenv", "orders.margin": "margin", "people": "decoded"}.items():
        assert f"The function {function} is not approved" in reasons(found)[member]


def test_a_draft_is_flagged_until_it_approves_its_function_which_loosens_it(sales):
    def change(model):
        orders = model["tables"][0]
        orders["dimensions"] += [{"name": "band", "expr": "band(total)"}, {"name": "day", "expr": "id", "type": "time"}]
        model["metrics"].append({"name": "banded", "measure": "orders", "filter": ["band(total) = 1"]})

    broken = {one["name"]: one["reason"] for one in sales.store("steward", edited(change)).broken}
    assert broken.keys() == {"banded", "orders.band", "orders.day"}
    assert "The function band" in broken["banded"]
    assert "The column id is BIGINT" in broken["orders.day"]

    sales.approve("analyst")
    served = sales.served("analyst")
    for asked in ({"group_by": ["band"]}, {"where": [{"field": "band"}]}, {"where": [{"field": "banded"}]}):
        with pytest.raises(Conflict, match="is broken"):
            served.check_names(Query(metrics=["revenue"], **asked))

    draft = sales.store("steward", edited(change) | {"functions": ["band"]})
    assert [one["name"] for one in draft.broken] == ["orders.day"]
    assert ["function band" in one.text for one in draft.pending_differences if one.loosens] == [True]


def test_no_refusal_tells_of_a_closed_tables_dimensions(acme, sales):
    acme.apply(connectors=[{"name": "sales", "sources": {"main.customers": {"readers": ["user:lead"]}}}])
    served = sales.served("analyst")
    served.check_names(Query(metrics=["revenue"], group_by=["status", "metric_time__month"], order_by=["-revenue"]))
    for name in ("regoin", "region"):
        for asked in ({"group_by": [name]}, {"where": [{"field": name}]}, {"order_by": [f"-{name}"]}):
            with pytest.raises(Invalid) as refused:
                served.check_names(Query(metrics=["revenue"], **asked))
            assert refused.value.detail == f"There is no dimension {name!r} for revenue."
