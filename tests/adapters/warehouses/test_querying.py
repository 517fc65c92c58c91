import threading
import time
from datetime import date
from decimal import Decimal
from functools import cache

import pytest
from sqlglot import exp

from apps.adapters.warehouses import engines, querying
from apps.core.errors import Denied, Invalid, Timeout, TooLarge
from tests.support import warehouses
from tests.support.servers import at_once, eventually

ORDERS = [
    "CREATE TABLE orders (id int PRIMARY KEY, note varchar(40), amount decimal(20, 2), placed date)",
    "INSERT INTO orders VALUES (1, '50% off :p1', 123456789012345678.91, '2024-06-05'), (2, 'b', 0.1, NULL)",
    "INSERT INTO orders VALUES (3, 'hidden-value', 0.2, NULL)",
]
ENDLESS = "SELECT sum(t0.id + t29.id) AS endless FROM " + ", ".join(f"orders t{n}" for n in range(30))
CHANGES = [
    "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
    "/* SELECT */ DELETE FROM orders",
    "-- SELECT\nDELETE FROM orders",
    "SELECT 1; DELETE FROM orders",
    "COMMIT; DELETE FROM orders",
    "SELECT * INTO copied FROM orders",
    "SELECT * FROM orders FOR UPDATE",
    "SELECT {side_effect}",
    "DROP TABLE orders",
    "CREATE TEMPORARY TABLE orders (id int)",
]
SIDE_EFFECTS = {
    "postgres": (
        "wipe()",
        "CREATE FUNCTION wipe() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'DELETE FROM orders RETURNING id'",
    ),
    "duckdb": ("nextval('counter')", "CREATE SEQUENCE counter"),
    "mysql": ("wipe()", "CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM orders; RETURN 1; END"),
}


@cache
def orders(engine):
    return warehouses.create(engine, *ORDERS, SIDE_EFFECTS[engine][1])


@pytest.fixture(params=warehouses.ENGINES)
def warehouse(request):
    return orders(request.param)


def running(warehouse):
    if warehouse.engine == "postgres":
        return warehouse.execute("SELECT 1 FROM pg_stat_activity WHERE usename = 'reader' AND state = 'active'")
    return warehouse.execute("SELECT 1 FROM information_schema.processlist WHERE user = 'reader' AND info IS NOT NULL")


def test_values_are_bound_and_decimals_stay_exact(warehouse):
    link = warehouse.link()
    note, day = (exp.Placeholder(this=name).sql(link.config.dialect) for name in ("p1", "day"))
    where = f"note IN ({note}, '50% off :p1', {note}) AND placed = {day}"
    sql = f"SELECT amount, placed, id % 2 AS odd FROM orders WHERE {where}"
    result = querying.run(link, sql, {"p1": "\\'; DROP TABLE orders; --", "day": date(2024, 6, 5)})
    assert result == engines.Result(
        ["amount", "placed", "odd"], [(Decimal("123456789012345678.91"), date(2024, 6, 5), 1)], False
    )
    assert querying.run(link, "SELECT sum(amount) FROM orders WHERE id > ?", [1]).rows == [(Decimal("0.30"),)]


def test_a_result_without_rows_has_its_columns(warehouse):
    link = warehouse.link()
    querying.run(link, "SELECT amount FROM orders")
    assert querying.run(link, "SELECT id, note FROM orders WHERE id < 0") == engines.Result(["id", "note"], [], False)


@pytest.mark.parametrize(("cap", "truncated"), [(1, True), (2, True), (3, False)])
def test_the_row_cap_holds_and_is_flagged(warehouse, cap, truncated):
    link = warehouse.link(row_cap=cap)
    for _ in range(2):
        result = querying.run(link, "SELECT id FROM orders ORDER BY id", most_rows=100)
        assert (result.rows, result.truncated) == ([(1,), (2,), (3,)][:cap], truncated)


def test_a_result_of_billions_of_rows_is_not_read(warehouse):
    sql = "SELECT /*+ NO_BNL() */ * FROM " + ", ".join(f"orders t{n}" for n in range(22))  # or MySQL joins all first
    result = querying.run(warehouse.link(row_cap=50), sql)
    assert (len(result.rows), result.truncated) == (50, True)


def test_the_size_of_a_result_is_bounded(warehouse, monkeypatch):
    monkeypatch.setattr(engines, "LARGEST_RESULT", 2500)
    link = warehouse.link()
    with pytest.raises(TooLarge):
        querying.run(link, "SELECT repeat('x', 3000) FROM orders")
    result = querying.run(link, "SELECT repeat('x', 1000) FROM orders")
    assert (len(result.rows), result.truncated) == (2, True)


def test_a_query_stops_at_the_warehouse_when_it_is_cancelled_or_out_of_time(warehouse):
    link, started = warehouse.link(timeout_seconds=600), time.monotonic()

    def cancelled():
        with pytest.raises(querying.Cancelled):
            querying.run(link, ENDLESS, should_stop=lambda: time.monotonic() > started + 0.3)

    def timed_out():
        with pytest.raises(Timeout):
            querying.run(warehouse.link(timeout_seconds=1), ENDLESS)

    at_once(cancelled, timed_out)
    eventually(lambda: not any(thread.name == "warehouse-query" for thread in threading.enumerate()))
    assert warehouse.engine == "duckdb" or eventually(lambda: not running(warehouse))
    assert querying.run(link, "SELECT count(*) FROM orders").rows == [(3,)]


def test_the_connection_itself_changes_nothing(warehouse, monkeypatch):
    """Even with the owner's rights, which only this test can get past the check of the role."""
    link = warehouse.link()
    if warehouse.engine != "duckdb":
        owner = "owner@" if warehouse.engine == "postgres" else "root@"
        link = warehouse.link("", url=warehouse.config["url"].replace("reader@", owner))
        monkeypatch.setattr(engines.load(link).Session, "write_right", lambda session: "")
    for sql in CHANGES:
        with pytest.raises((Denied, Invalid)):
            querying.run(link, sql.format(side_effect=SIDE_EFFECTS[warehouse.engine][0]))
    for sql in ("SET SESSION transaction_read_only = OFF", "SET default_transaction_read_only = off"):
        with pytest.raises((Denied, Invalid)):  # noqa: PT012 - either may be the one refused
            querying.run(link, sql)
            querying.run(link, "DELETE FROM orders")
    assert querying.run(link, "SELECT count(*) FROM orders").rows == [(3,)]


def test_explain_estimates_without_running(warehouse):
    link = warehouse.link()
    small = querying.explain(link, "SELECT id FROM orders WHERE note <> ?", ["x"])
    assert small.rows >= 1
    assert 0 < small.cost < querying.explain(link, ENDLESS).cost
    with pytest.raises((Denied, Invalid)):
        querying.explain(link, "SELECT 1; DELETE FROM orders")


def test_an_error_names_the_cause_but_no_stored_value(warehouse):
    link = warehouse.link()
    with pytest.raises(Invalid, match="nowhere"):
        querying.run(link, "SELECT nowhere FROM orders")
    failing = "uuid_to_bin(note)" if warehouse.engine == "mysql" else "CAST(note AS int)"
    with pytest.raises(Invalid, match="cannot convert") as refusal:
        querying.run(link, f"SELECT {failing} FROM orders WHERE id = 3")
    assert "hidden" not in refusal.value.detail


@pytest.mark.parametrize(("engine", "own_id"), [("postgres", "pg_backend_pid()"), ("mysql", "connection_id()")])
def test_a_connection_is_reused_and_replaced_when_the_server_drops_it(engine, own_id):
    link = orders(engine).link()
    first, second = (querying.run(link, f"SELECT {own_id}").rows[0][0] for _ in range(2))
    assert first == second
    orders(engine).execute(f"KILL {first}" if engine == "mysql" else f"SELECT pg_terminate_backend({first}, 5000)")
    assert querying.run(link, f"SELECT {own_id}").rows[0][0] != first
