from functools import cache

import pytest
import sqlglot

from apps.adapters.warehouses import querying
from apps.core.errors import Invalid, TooLarge
from apps.metrics.validation import Rules, check, check_own
from apps.metrics.validation.rules import FOLDS
from tests.support import warehouses

COLUMNS = {"orders": ["id", "customer_id", "region", "amount"], "customers": ["id", "name"]}


def rules(dialect="postgres", schema="public", **more):
    tables = {(schema, table): columns for table, columns in COLUMNS.items()}
    if dialect == "snowflake":
        tables = {(schema, table.upper()): [*map(str.upper, columns)] for table, columns in COLUMNS.items()}
    return Rules(dialect, tables, default_schema=schema, **more)


def refusal(sql, dialect="postgres", checks=(check, check_own), **more):
    messages = []
    for checking in checks:
        with pytest.raises(Invalid) as refused:
            checking(sql, rules(dialect, **more))
        messages.append(refused.value.detail)
    return messages[-1]


@cache
def shop(engine):
    return warehouses.create(
        engine,
        "CREATE TABLE customers (id int, name varchar(20), card varchar(20))",
        "INSERT INTO customers VALUES (1, 'Ada', 'hidden'), (2, 'Bo', 'hidden')",
        "CREATE TABLE orders (id int, customer_id int, region varchar(20), amount int, card varchar(20))",
        "INSERT INTO orders VALUES (1, 1, 'north', 100, 'hidden'), (2, 1, 'north', 200, 'hidden')",
        "INSERT INTO orders VALUES (3, 2, 'south', 400, 'hidden')",
    )


@pytest.fixture(params=warehouses.ENGINES)
def as_northerner(request):
    link = shop(request.param).link()
    dialect, schema = link.config.dialect, link.config.home_schema
    constraints = {(schema, "orders"): sqlglot.parse_one("region = :mine OR region = 'nowhere'")}

    def run(sql):
        return querying.run(link, check_own(sql, rules(dialect, schema), constraints).sql, {"mine": "north"}).rows

    run.engine, run.schema = request.param, schema
    return run


@pytest.mark.parametrize("dialect", FOLDS)
def test_nothing_but_one_select_that_changes_nothing_passes(dialect):
    for sql in [
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT count(*) FROM gone",
        "/* SELECT */ DELETE FROM orders",
        "-- SELECT\nDELETE FROM orders",
        "SELECT count(*) FROM orders; DELETE FROM orders",
        "WITH x AS (SELECT 1) DELETE FROM orders",
        "SELECT id INTO copied FROM orders LIMIT 1",
        "SELECT id FROM orders LIMIT 1 FOR UPDATE",
        "SELECT count(*) FROM (SELECT id FROM orders FOR SHARE) x",
        *[f"SELECT {call}" for call in ["nextval('s')", "pg_sleep(9)", "sleep(9)", "evil.lower('a')", '"age"(1)']],
        *[f"SELECT {value}" for value in ["@x := 1", "@@version", "current_user", "CAST('a' AS regclass)", "'"]],
        *[f"SELECT count(*) FROM {source}" for source in ["read_csv('x')", "'x.csv'", "other.public.orders", "pay"]],
        "SELECT count(*) FROM information_schema.tables",
        "SELECT count(*) FROM orders WHERE id IN (SELECT 1 FROM pay)",
        "SELECT count(*) FROM orders ORDER BY (SELECT sleep(1))",
        "SELECT id FROM orders LIMIT (SELECT 1 FROM pay)",
        "",
    ]:
        refusal(sql, dialect)
    assert check("SELECT count(*) FROM orders;", rules(dialect)).tables


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT card FROM orders",
        "SELECT o.card FROM orders o",
        "SELECT id FROM orders WHERE card = 'x'",
        "SELECT id FROM orders ORDER BY card",
        "SELECT sum(amount) OVER (PARTITION BY card) FROM orders",
        "SELECT o FROM orders o",
        "SELECT CAST(o.* AS text) FROM orders o",
        "SELECT o.row_to_json FROM orders o",
        "SELECT d FROM orders o(a, b, c, d)",
        'SELECT "Amount" FROM orders',
        "SELECT orders.id FROM orders JOIN customers USING (card)",
    ],
)
def test_only_approved_columns_can_be_named(sql):
    refusal(f"{sql} LIMIT 1")


@pytest.mark.parametrize(
    "join",
    [
        ", customers c",
        "CROSS JOIN customers c",
        "JOIN customers c ON TRUE",
        "JOIN customers c ON 1 = 1",
        "JOIN customers c ON o.id = o.id",
        "JOIN customers c ON c.id = c.id AND o.id > 0",
        "JOIN customers c ON o.id <> c.id",
        "JOIN customers c ON o.customer_id = c.id OR 1 = 1",
        "JOIN customers c ON o.id IS NOT NULL AND c.id IS NOT NULL",
        "JOIN customers c ON NOT o.customer_id = c.id",
        "JOIN (SELECT 1 AS one FROM customers) c ON o.id = c.one",
        "CROSS JOIN (SELECT count(*) OVER () AS n FROM customers) c",
        "CROSS JOIN (SELECT count(*) AS n FROM customers GROUP BY id) c",
    ],
)
def test_a_cross_join_is_refused_in_any_spelling(join):
    assert "cross join" in refusal(f"SELECT count(*) FROM orders o {join}")


def test_a_person_cannot_hide_a_cross_join_in_arithmetic_or_a_range():
    for on in ("o.id * 0 = c.id * 0", "o.id > c.id"):
        assert "cross join" in refusal(f"SELECT count(*) FROM orders o JOIN customers c ON {on}", checks=[check_own])


def test_joins_are_on_approved_columns_or_to_one_row():
    joins = [(("public", "customers", "id"), ("public", "orders", "customer_id"))]
    for sql in [
        "SELECT count(*) FROM orders o LEFT JOIN customers c ON o.customer_id = c.id AND c.name <> ''",
        "SELECT count(*) FROM (SELECT customer_id AS who FROM orders) o JOIN customers c ON c.id = who",
        "SELECT amount / total FROM orders, (SELECT sum(amount) AS total FROM orders) t LIMIT 5",
    ]:
        assert check(sql, rules(joins=joins)).tables == check_own(sql, rules(joins=joins)).tables
    for source in ("orders o", "(SELECT id FROM orders) o"):
        sql = f"SELECT count(*) FROM {source} JOIN customers c ON o.id = c.id"
        assert "approved columns" in refusal(sql, joins=joins)


def test_a_limit_is_needed_unless_the_result_is_one_row_of_aggregates():
    for sql in [
        "SELECT id FROM orders",
        "SELECT id FROM orders LIMIT ALL",
        "SELECT id FROM orders LIMIT NULL",
        "SELECT sum(amount) OVER () FROM orders",
        "SELECT (SELECT max(id) FROM customers) FROM orders",
        "SELECT sum(amount) FROM orders GROUP BY id",
        "(SELECT id FROM orders LIMIT 1) UNION SELECT id FROM customers",
    ]:
        refusal(sql)
    assert check("SELECT id FROM orders FETCH FIRST 3 ROWS ONLY", rules()).columns == {("public", "orders", "id")}


def test_the_physical_tables_and_columns_are_reported():
    sql = "WITH customers AS (SELECT Region AS name FROM ORDERS WHERE amount > 1) SELECT * FROM customers LIMIT 1"
    checked = check_own(sql, rules())
    assert checked.tables == {("public", "orders")}
    assert checked.columns == {("public", "orders", "region"), ("public", "orders", "amount")}


def test_the_caller_can_approve_more_functions():
    assert "function margin" in refusal("SELECT margin(1)")
    assert check_own("SELECT margin(1)", rules(functions=["Margin"])).sql == "SELECT MARGIN(1)"


def test_text_cannot_break_out_when_it_is_printed_again():
    for value in [
        "INTERVAL 'a'' + (SELECT card FROM pay) + '''",
        "date_trunc('day'', (SELECT 1 FROM pay)) --', now())",
    ]:
        refusal(f"SELECT {value}")
    assert "comments" in refusal("SELECT 1 /*!50000 , sleep(9) */", "mysql", checks=[check])
    assert check_own("SELECT 1 /*!50000 , (SELECT card FROM orders) */", rules("mysql")).sql == "SELECT 1"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
        "SELECT " + "NOT " * 15_000 + "TRUE",
        "SELECT " + "date(" * 38 + "1" + ")" * 38,
        "SELECT " + "- " * 15_000 + "1",
        "SELECT " + "1," * 50_000 + "1",
        "SELECT '" + "x" * 300_000 + "'",
    ],
    ids=len,
)
def test_size_and_nesting_are_bounded(sql):
    with pytest.raises(TooLarge):
        check_own(sql, rules())


def test_every_use_of_a_table_is_constrained(as_northerner):
    for sql in [
        "SELECT sum(amount) FROM orders",
        "SELECT sum(amount) FROM orders WHERE 1 = 1 OR region = 'south'",
        f"SELECT sum({as_northerner.schema}.orders.amount) FROM {as_northerner.schema}.orders",
        "SELECT (SELECT sum(amount) FROM orders)",
        "WITH orders AS (SELECT * FROM orders) SELECT sum(amount) FROM orders",
        "WITH a AS (SELECT amount FROM orders), orders AS (SELECT 1 AS amount) SELECT sum(amount) FROM a",
        "SELECT sum(amount) FROM (SELECT amount FROM orders UNION SELECT amount FROM orders) both_",
        "SELECT sum(amount) FROM (SELECT * FROM orders JOIN customers USING (id)) paired",
        "SELECT sum(b.amount) FROM orders a RIGHT JOIN orders b USING (id)",
        "SELECT sum(amount) FROM orders WHERE region LIKE '%r%' AND region <> 'a\\\\''b'",
    ]:
        assert as_northerner(sql) == [(300,)], sql


def test_a_constraint_on_the_optional_side_keeps_the_other_sides_rows(as_northerner):
    joined = "customers c LEFT JOIN orders o ON o.customer_id = c.id"
    sql = f"SELECT name, sum(amount) AS total FROM {joined} GROUP BY name ORDER BY name LIMIT 9"
    assert as_northerner(sql) == [("Ada", 300), ("Bo", None)]


def test_a_hidden_column_is_out_of_reach_however_the_warehouse_resolves_a_name(as_northerner):
    assert as_northerner("SELECT * FROM customers ORDER BY id LIMIT 1") == [(1, "Ada")]
    inner = "SELECT card FROM customers WHERE id = 1"
    assert as_northerner(f"SELECT ({inner}) FROM (SELECT 'mine' AS card) t") == [("mine",)]


def test_an_error_cannot_tell_of_a_hidden_row(as_northerner):
    assert as_northerner("SELECT count(*) FROM orders WHERE sqrt(300 - amount) > 0") == [(2,)]


def test_a_comma_join_is_linked_by_where():
    joins = [(("public", "customers", "id"), ("public", "orders", "customer_id"))]
    start = "SELECT count(*) FROM orders o, orders p, customers c WHERE c.id = o.customer_id"
    assert check_own(f"{start} AND p.customer_id = c.id", rules(joins=joins)).tables
    assert "cross join" in refusal(start, joins=joins)
    assert "cross join" in refusal(f"{start} AND p.customer_id = c.id OR o.id > 0", joins=joins)
    assert "approved columns" in refusal(f"{start} AND p.amount = c.id", joins=joins)
    apart = "SELECT count(*) FROM orders a, orders o, customers c WHERE c.id = o.customer_id"
    assert "cross join" in refusal(apart, joins=joins)


def test_a_subquery_that_compares_any_columns_still_meets_no_hidden_row(as_northerner):
    for test in [
        "c.id IN (SELECT customer_id FROM orders WHERE region = 'south')",
        "c.id * 200 IN (SELECT amount FROM orders) AND c.id = 2",
        "EXISTS (SELECT 1 FROM orders o WHERE o.amount > c.id + 300)",
        "c.id + 300 < ANY (SELECT amount FROM orders)",
        "c.id = 2 AND NOT c.id NOT IN (SELECT customer_id FROM orders)",
    ]:
        assert as_northerner(f"SELECT count(*) FROM customers c WHERE {test}") == [(0,)], test
    refusal("SELECT count(*) FROM customers c WHERE EXISTS (SELECT 1 FROM orders o WHERE o.card = c.name)")
