from apps.core import concerns
from apps.notices.models import Notice
from tests.support.modelled import DEFINITION, FILES, edited

ORDERS, CUSTOMERS = FILES["orders"], FILES["customers"]


def broken(sales):
    served = sales.served("analyst")
    return set(served.broken_metrics), set(served.broken_dimensions)


def catalog(company, who="analyst", **arguments):
    found = company.call(who, "metric_catalog", **arguments).raise_for_status().json()
    return found | {"metrics": {metric["name"]: metric for metric in found["metrics"]}}


def test_a_lost_column_flags_exactly_what_needs_it_until_it_is_back(acme, sales):
    sales.sync(orders=ORDERS.replace("total", "net"))

    assert broken(sales) == ({"revenue", "order_value"}, set())
    assert catalog(acme)["metrics"]["revenue"]["problem"] == "The column orders.total is missing."
    assert any("revenue, order_value of the model sales" in one.text for one in concerns.find(acme.workspace.pk))
    sales.sync(orders=ORDERS.replace("total", "gross"))
    told = acme.all(Notice).filter(topic="semantic_model.broken").values_list("recipient__name", flat=True)
    assert sorted(told) == ["analyst", "deputy"], "the model's owner and the metric's, once"

    sales.sync(orders=ORDERS.replace("customer_id", "payer_id"))
    assert broken(sales) == ({"northern_orders"}, set())
    dimensions = catalog(acme)["metrics"]["revenue"]["dimensions"]
    assert {one["name"] for one in dimensions if one["broken"]} == {"region", "email"}

    sales.sync(orders=ORDERS)
    assert broken(sales) == (set(), set())
    assert acme.events(type="semantic_model.mended")


def test_a_changed_type_stays_flagged_until_the_model_deals_with_it(sales):
    sales.sync(orders=ORDERS.replace("10.5", "10.125"))
    assert broken(sales) == (set(), set())

    sales.sync(orders=ORDERS.replace("10.5", "unknown").replace("2024-01-05", "soon"))
    assert broken(sales) == ({"revenue", "order_value"}, {"orders.ordered_on"})

    sales.store(None, DEFINITION | {"description": "Changes nothing that matters"})
    assert broken(sales)[0] == {"revenue", "order_value"}

    cast = "TRY_CAST(total AS DECIMAL(9, 2))"
    sales.store(None, edited(lambda model: model["tables"][0]["measures"][0].update(expr=cast)))
    assert broken(sales)[0] == set()


def test_a_lost_table_or_a_column_that_its_constraint_tests_breaks_all_that_reads_it(acme, sales):
    sales.sync(customers=CUSTOMERS.replace("region", "area"))
    assert broken(sales) == ({"northern_orders", "credit_given"}, {"customers.region", "customers.email"})

    (acme.folder / "sales" / "customers.csv").unlink()
    sales.sync()
    assert sales.served("analyst").why_broken(["REVENUE", "credit_given"]) == {
        "credit_given": "The table customers is missing or cannot be read."
    }


def test_a_column_is_followed_through_a_tables_own_select(sales):
    sales.store(None, edited(lambda model: model["tables"][0].update(sql="SELECT *, 1 AS one FROM orders")))
    sales.sync(orders=ORDERS.replace("status", "state"))
    assert broken(sales) == (set(), {"orders.status"})


def test_search_finds_a_metric_only_for_those_who_may_use_it(acme, sales):
    def finds(who, metric):
        return f"metrics/{metric}" in acme.found(who, metric, kinds=["metric"])

    assert [finds(who, "credit_given") for who in ("analyst", "deputy", "intern")] == [True, False, False]
    assert finds("deputy", "northern_orders")

    acme.apply(connectors=[{"name": "sales", "sources": {"main.customers": {"readers": ["user:lead"]}}}])
    assert (finds("deputy", "northern_orders"), finds("deputy", "revenue")) == (False, True)

    sales.store(None, edited(lambda model: model["metrics"].pop()))
    assert not finds("lead", "credit_given")


def test_the_catalog_is_searched_and_paged_within_what_the_caller_may_use(acme, sales):
    revenue = catalog(acme, "deputy", query="sum total")["metrics"]["revenue"]
    assert (revenue["currency"], revenue["owners"], revenue["version"]) == ("EUR", ["deputy"], 1)
    assert {one["name"] for one in revenue["dimensions"]} == {"metric_time", "status", "ordered_on", "region"}

    first, second = catalog(acme, "bot", limit=3), catalog(acme, "bot", limit=3, offset=3)
    assert (first["total"], first["next_offset"], list(second["metrics"]), second["next_offset"]) == (
        4,
        3,
        ["revenue"],
        None,
    )
    assert catalog(acme, "intern") == {"metrics": {}, "total": 0, "next_offset": None, "models": []}
