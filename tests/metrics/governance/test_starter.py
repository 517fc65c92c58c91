from contextlib import closing

from apps.metrics import planning
from apps.metrics.governance import serving
from apps.metrics.models import SemanticModel
from tests.support import warehouses
from tests.support.company import code


def start(company, who="steward", connector="warehouse"):
    return company.call(who, "metric_model_start", connector=connector)


def answers(company, warehouse, **query):
    served = serving.holding(company.actor("analyst"), query["metrics"])
    plan = planning.plan(served.prepared, planning.Query(**query), served.caller, "duckdb")
    with warehouse.as_owner() as connection, closing(connection.cursor()) as cursor:
        assert not any(cursor.execute(guard.sql, guard.parameters).fetchall() for guard in plan.guards)
        return cursor.execute(plan.sql, plan.parameters).fetchall()


def approve(company, draft):
    company.call("admin", "metric_model_decide", version_id=draft["version_id"], decision="approve").raise_for_status()


def test_the_starter_model_of_chinook_answers_as_plain_sql_does(acme):
    chinook = warehouses.chinook("duckdb")
    chinook.connect(acme)
    draft = start(acme).json()
    assert draft["state"] == "draft", draft
    assert serving.approved_for(acme.actor("analyst")) == []
    approve(acme, draft)

    served = serving.holding(acme.actor("analyst"), ["invoice_total"])
    assert not served.broken_metrics
    assert {metric.spec.name for metric in served.metrics if not metric.spec.name.endswith("_count")} == {
        *["invoice_total", "invoice_line_total_quantity", "invoice_line_average_unit_price"],
        *["track_total_milliseconds", "track_total_bytes", "track_average_unit_price"],
    }
    personal = set(served.prepared.table("employee").column_sensitivity)
    assert personal >= {"email", "phone", "birth_date", "last_name", "address"}
    assert personal.isdisjoint({"hire_date", "title", "country"})
    assert answers(acme, chinook, metrics=["invoice_total"], group_by=["customer.country"]) == chinook.execute(
        "SELECT country, sum(total) FROM invoice JOIN customer USING (customer_id) GROUP BY 1 ORDER BY 1"
    )
    by_genre = answers(
        acme, chinook, metrics=["invoice_line_total_quantity"], group_by=["genre.name", "metric_time__year"]
    )
    assert by_genre == chinook.execute(
        """SELECT genre.name, date_trunc('year', invoice_date)::date, sum(quantity) FROM invoice_line
        JOIN invoice USING (invoice_id) JOIN track USING (track_id) JOIN genre USING (genre_id)
        GROUP BY 1, 2 ORDER BY 1, 2"""
    )
    assert code(start(acme)) == "conflict"


def test_tables_without_keys_are_joined_by_their_names_however_those_are_spelt(acme):
    warehouse = warehouses.create(
        "duckdb",
        """CREATE TABLE "Categories" ("Id" int, "Category Name" text, "select" text)""",
        """CREATE TABLE "order" (id int, "CategoryId" int, "Net (€)" decimal(8, 2),
        store_id int, "year" int, salary int)""",
        """INSERT INTO "Categories" VALUES (1, 'Tents', 'x')""",
        """INSERT INTO "order" VALUES (1, 1, 2.5, 7, 2024, 1), (2, 1, 4, 7, 2024, 1)""",
    )
    warehouse.connect(acme)
    assert code(start(acme, "admin")) == "invalid", "an admin who is no reader learns nothing of its tables"
    assert code(start(acme, "analyst")) == "denied"
    assert not acme.all(SemanticModel)
    approve(acme, start(acme).json())

    served = serving.holding(acme.actor("deputy"), ["order_count"])
    assert {metric.spec.name for metric in served.metrics} == {"order_count", "order_total_net", "category_count"}
    found = answers(acme, warehouse, metrics=["order_total_net"], group_by=["category_name", "select", "year"])
    assert found == [("Tents", "x", 2024, 6.5)]
