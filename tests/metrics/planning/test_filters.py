import pytest

from apps.core.errors import Invalid
from tests.support import warehouses
from tests.support.planning import Asker, shop

REVENUES = [
    (("placed", "<=", "2024-06-05"), 300),
    (("placed", "between", ["2024-06-05", "2024-07-31"]), 600),
    (("placed", "=", "2024-06-05"), 200),
    (("placed", "!=", "2024-06-05"), 500),
    (("placed", ">", "2024-06-05"), 400),
    (("placed", "<", "2024-06-05"), 100),
    (("placed", "in", ["2024-06-03", "2024-07"]), 500),
    (("placed", "=", 2024), 700),
    (("placed", "=", "2024-Q2"), 300),
    (("placed", "<=", "9999-12-31"), 700),
    (("placed", ">=", "2024-06-05T15:00"), 600),
    (("placed", ">", "2024-06-05T17:00+02:00"), 400),
    (("metric_time__month", "=", "2024-06-01"), 300),
    (("metric_time__month", "<=", "2024-07-01"), 700),
    (("status", "!=", "paid"), 600),
    (("status", "not_in", ["paid", "open"]), 400),
    (("status", "not_in", ["paid", None]), 200),
    (("status", "in", ["paid", None]), 500),
    (("status", "in", []), None),
    (("status", "is_null"), 400),
    (("status", "is_not_null"), 300),
    (("status", "=", "paid' OR '1' = '1"), None),
    (("status", "=", 0), None),
    (("name", "contains", "ADA"), 100),
    (("name", "contains", "%"), 100),
    (("name", "contains", "_"), 200),
    (("orders.total", ">", "199.995"), 600),
    (("orders.total", "between", [100, 200.0]), 300),
    (("customer", "<", 2.5), 300),
    (("is_large", "=", "false"), 100),
    (("is_large", "!=", False), 600),
]


def test_filters_mean_what_a_business_user_expects(engine):
    ask = shop(engine)
    assert [(asked, ask("revenue", [], asked)[0][0]) for asked, _ in REVENUES] == REVENUES


def test_values_are_bound_and_never_in_the_text():
    planned = shop("duckdb").plan("revenue", [], ("status", "in", ["needle", "pin"]), ("placed", "=", "2024-06"))
    assert "needle" not in planned.sql
    assert "2024" not in planned.sql
    assert len(planned.parameters) == 4
    assert str(planned.period) == "2024-06-01 to 2024-06-30 (UTC)"


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (("orders.total", ">", "1,000"), "not a plain number"),
        (("orders.total", ">", "NaN"), "not a plain number"),
        (("placed", "=", "05/06/2024"), "not a date"),
        (("placed", "=", "2024-02-30"), "not a date"),
        (("placed", "between", ["2024-01-01"]), "list of two"),
        (("is_large", "=", "maybe"), "true or false"),
        (("status", "="), "needs a value"),
        (("status", "=", {"a": 1}), "single value"),
        (("status", "=", "a\x00"), "cannot hold"),
        (("regoin", "=", "north"), "Did you mean region"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(asked, message):
    with pytest.raises(Invalid, match=message):
        shop("duckdb").plan("revenue", [], asked)


def test_results_are_filtered_ordered_and_limited_by_metrics(engine):
    ask = shop(engine)
    assert ask("revenue", "status", ("revenue", ">", 100), order_by="-revenue") == [(None, 400), ("open", 200)]
    assert ask("revenue", "status", ("quantity", ">", 2)) == [("paid", 100)]
    assert ask("order_count", "status", order_by=["order_count desc"], limit=2) == [("open", 1), ("paid", 1)]
    assert ask("revenue", "status", order_by="-orders.status") == [("paid", 100), ("open", 200), (None, 400)]


@pytest.mark.parametrize("engine", ["postgres", "duckdb"])
def test_days_are_those_of_the_models_zone(engine):
    made = warehouses.create(
        engine,
        "CREATE TABLE events (zoned timestamptz, utc timestamp, wall timestamp, day date)",
        "INSERT INTO events VALUES ('2024-06-30 22:30+00', '2024-06-30 22:30', '2024-06-30 22:30', '2024-06-30')",
    )
    dimensions = ["zoned", {"name": "utc", "time_zone": "UTC"}, "wall", "day"]
    table = {"name": "events", "dimensions": dimensions, "measures": [{"name": "n", "agg": "count"}]}
    ask = Asker(made, {"time_zone": "Europe/Berlin", "tables": [table], "metrics": [{"name": "n", "measure": "n"}]})
    assert ask("n", ["zoned", "utc", "wall", "day"]) == [("2024-07-01", "2024-07-01", "2024-06-30", "2024-06-30", 1)]
    assert ask("n", "zoned__hour", ("zoned", "=", "2024-07-01")) == [("2024-07-01 00:00:00", 1)]
    assert ask("n", [], ("utc", "<=", "2024-06-30")) == [(0,)]
    table |= {"sql": "WITH e AS (SELECT * FROM events) SELECT e.zoned AS at_time FROM e", "dimensions": ["at_time"]}
    ask = Asker(made, {"time_zone": "Europe/Berlin", "tables": [table], "metrics": [{"name": "n", "measure": "n"}]})
    assert ask("n", "metric_time") == [("2024-07-01", 1)]


def test_mysql_without_its_zone_tables_is_refused_rather_than_giving_nulls():
    ask = shop(
        "mysql", orders="{time: placed, dimensions: [{name: at, expr: placed, time_zone: UTC}]}", time_zone="Asia/Tokyo"
    )
    with pytest.raises(Invalid, match="does not know the time zone"):
        ask("revenue", "at")


def test_every_grain(engine):
    starts = {
        "second": "2024-07-31 23:30:00",
        "minute": "2024-07-31 23:30:00",
        "hour": "2024-07-31 23:00:00",
        "day": "2024-07-31",
        "week": "2024-07-29",
        "month": "2024-07-01",
        "quarter": "2024-07-01",
        "year": "2024-01-01",
        "fiscal_quarter": "2024-05-01",
        "fiscal_year": "2023-08-01",
    }
    ask = shop(engine, fiscal_year_start=8)
    rows = ask("revenue", [f"metric_time__{grain}" for grain in starts], ("placed__fiscal_quarter", "=", "2024-05-01"))
    assert rows[-1] == (*starts.values(), 400)
