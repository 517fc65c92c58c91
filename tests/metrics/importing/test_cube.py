"""Cube models over the planner's small shop, whose orders are 100 and 200 in June and 400 on 31 July."""

import json

import pytest

from apps.core.documents import parse_yaml
from apps.core.errors import Invalid
from apps.metrics.planning import Caller
from tests.support import planning
from tests.support.importing import imported, reasons, write

SHOP = """
- name: customers
  sqlTable: CUSTOMERS
  joins: [{name: orders, relationship: hasMany, sql: "{CUBE}.id = {orders}.customer_id"}]
  dimensions:
    - {name: id, sql: id, type: number, primaryKey: true}
    - {name: region, sql: "{CUBE}.region", type: string}
    - {name: email, sql: email, type: string, public: false}
  measures: [{name: count, type: count}]
- name: orders
  sql: SELECT * FROM orders
  joins: [{name: customers, relationship: belongs_to, sql: "{CUBE}.customer_id = {customers.id}"}]
  dimensions:
    - {name: id, sql: id, type: number, primary_key: true}
    - {name: placed, sql: placed, type: time}
    - {name: status, sql: upper(status), type: string}
    - {name: net, sql: total - 50, type: number, public: false}
    - {name: has_email, sql: "{customers.email} IS NOT NULL", type: boolean}
    - name: size
      type: string
      case: {when: [{sql: "{CUBE}.total > 150", label: "Big 'un"}], else: {label: No}}
  segments: [{name: settled, sql: "{CUBE.status} = 'PAID'"}]
  measures:
    - {name: revenue, sql: total, type: sum}
    - {name: count, type: count, public: false}
    - {name: mean, sql: "{revenue} / {CUBE.count}", type: number, public: false}
"""


def shop(folder, *measures, customers=None, more=(), views=(), engine="duckdb", **orders):
    cubes = parse_yaml(SHOP)
    cubes[0] |= customers or {}
    cubes[1] |= orders
    cubes[1]["measures"] += map(parse_yaml, measures)
    document = {"cubes": [*cubes, *map(parse_yaml, more)], "views": list(map(parse_yaml, views))}
    return imported("cube", write(folder, {"shop.yml": json.dumps(document, indent=1)}), planning.warehouse(engine))


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_dimensions_segments_and_joins(tmp_path, engine):
    ask, _ = shop(tmp_path, engine=engine)
    assert ask("orders.revenue", "orders.size") == [("Big 'un", 600), ("No", 100)]
    assert ask("orders.revenue", "orders.has_email") == [(False, 600), (True, 100)]
    assert ask("orders.revenue", [], ("orders.settled", "=", True)) == [(100,)]
    assert ask(["orders.revenue", "customers.count"], "customers.region") == [
        ("north", 100, 2),
        ("south", 200, 1),
        (None, 400, 1),
    ]


@pytest.mark.parametrize(
    ("measure", "value"),
    [
        ("type: count, sql: status", 2),
        ("type: countDistinctApprox, sql: currency", 2),
        ("type: sum, sql: '2 * {net}'", 1100),
        ("""type: sum, sql: total, filters: [{sql: "status = 'paid'"}]""", 100),
        ("""type: avg, sql: total, filters: [{sql: "{customers}.name <> 'Cy'"}, {sql: "{net} > 0"}]""", 150),
        ("type: number, sql: 'max(total) - min({CUBE}.total)'", 300),
        ("type: number, sql: '{revenue} - max(total)'", 300),
        ("type: number, sql: 'round(3 * {mean})'", 700),
        ("type: number, sql: '{revenue} / {customers.count}'", 175),
    ],
)
def test_measures_mean_what_they_do_in_cube(tmp_path, measure, value):
    assert shop(tmp_path, f"{{name: m, {measure}}}")[0]("orders.m") == [(value,)]


@pytest.mark.parametrize(
    ("measure", "rows"),
    [
        ("type: sum, sql: total, rolling_window: {trailing: unbounded}", [("2024-06-01", 300), ("2024-07-01", 700)]),
        ("type: running_total, sql: total", [("2024-06-01", 300), ("2024-07-01", 700)]),
        ("type: count, rollingWindow: {type: to_date, granularity: quarter}", [("2024-06-01", 2), ("2024-07-01", 1)]),
        ("type: sum, sql: total, rolling_window: {trailing: 27 day}", [("2024-06-01", 200), ("2024-07-01", 400)]),
        (
            "type: number, sql: '{revenue}', multi_stage: true, "
            "time_shift: [{time_dimension: placed, interval: 1 month, type: prior}]",
            [("2024-07-01", 300)],
        ),
        ("type: number, sql: '{revenue}', time_shift: [{interval: 1 month, type: next}]", [("2024-06-01", 400)]),
    ],
)
def test_windows_and_shifts(tmp_path, measure, rows):
    ask, _ = shop(tmp_path, f"{{name: m, {measure}}}")
    assert ask("orders.m", "orders.placed__month", ("orders.placed", "between", ["2024-06", "2024-07"])) == rows


@pytest.mark.parametrize(
    ("measure", "reason"),
    [
        ("type: sum, sql: total, rolling_window: {leading: 1 day}", "`leading`"),
        ("type: max, sql: '{revenue}', multi_stage: true, reduce_by: [status]", "other groups"),
        ("type: sum, sql: total, mask: 0", "`mask`"),
        ("type: sum, sql: total, public: false, rolling_window: {trailing: 1 day}", "not public"),
        ("type: sum, sql: gone", "no column gone"),
        ("type: sum, sql: '{FILTER_PARAMS.orders.id.filter(1)}'", "only Cube"),
        ("type: number, sql: '{m} + 1'", "itself"),
    ],
)
def test_what_cannot_be_kept_exactly_is_left_out_with_what_needs_it(tmp_path, measure, reason):
    _, found = shop(tmp_path, f"{{name: m, {measure}}}", "{name: twice, type: number, sql: '2 * {m}'}")
    assert reason in reasons(found)["orders.m"]
    assert "orders.m" in reasons(found)["orders.twice"]
    assert found.metrics == ["customers.count", "orders.revenue"]


def test_a_cube_extends_another(tmp_path):
    ask, _ = shop(
        tmp_path, more=["{name: big, extends: orders, sql: 'SELECT * FROM {orders.sql()} AS o WHERE total > 150'}"]
    )
    assert ask("big.revenue", "customers.region") == [("south", 200), (None, 400)]


VIEW = """
name: sales
cubes:
  - {join_path: orders, includes: "*", excludes: [status]}
  - {join_path: orders.customers, prefix: true, alias: buyer, includes: [count, {name: region, alias: area}]}
"""


def test_a_view_opens_only_its_own_members_of_hidden_cubes(tmp_path):
    ask, _ = shop(tmp_path, public=False, customers={"public": False}, views=[VIEW])
    assert ask("sales.revenue", "sales.buyer_area") == [("north", 100), ("south", 200), (None, 400)]
    assert ask("sales.revenue", "sales.placed__month") == [("2024-06-01", 300), ("2024-07-01", 400)]
    assert ask("sales.buyer_count") == [(3,)]  # the fourth customer has no order
    for hidden in ("sales.status", "orders.status", "customers.email", "orders.net"):
        with pytest.raises(Invalid):
            ask("sales.revenue", hidden)


def test_nothing_is_opened_through_a_view_with_a_policy(tmp_path):
    _, found = shop(tmp_path, public=False, customers={"public": False}, views=[VIEW + "access_policy: [{group: a}]"])
    assert not found.model.tables
    assert reasons(found).keys() == {"sales", "orders", "customers"}
    assert "access policy cannot be kept" in reasons(found)["sales"]


POLICY = """
- {group: finance, member_level: {includes: "*"}}
- role: sales
  row_level: {filters: [{member: customers.region, operator: equals, values: ["{ userAttributes.region }"]}]}
- {group: desk, row_level: {filters: [{member: status, operator: equals, values: ["{ securityContext.status }"]}]}}
- groups: [support]
  row_level:
    filters:
      - or: [{member: status, operator: notEquals, values: [PAID, OPEN]}, {member: net, operator: lt, values: [60]}]
"""


@pytest.mark.parametrize(
    ("group", "revenue"), [("finance", 700), ("sales", 200), ("desk", 100), ("support", 500), ("other", None)]
)
def test_an_access_policy_still_limits_rows(tmp_path, group, revenue):
    ask, _ = shop(tmp_path, access_policy=parse_yaml(POLICY), more=["{name: copy, extends: orders}"])
    caller = Caller(frozenset({group}), {"region": "south", "status": "PAID"})
    assert ask(["orders.revenue", "copy.revenue"], caller=caller) == [(revenue, revenue)]


@pytest.mark.parametrize(
    "limit",
    [
        "access_policy: [{group: a, member_level: {excludes: [status]}}]",
        "access_policy: [{group: '*', conditions: [{if: '{ securityContext.ok }'}]}]",
        "access_policy: [{group: a, row_level: {filters: [{member: gone, operator: set}]}}]",
        "access_policy: []",
        "access_policies: [{group: a}]",
        """sql: "SELECT * FROM orders WHERE {SECURITY_CONTEXT.id.filter('id')}" """,
        "public: COMPILE_CONTEXT.security_context.is_admin",
    ],
)
def test_a_cube_whose_limits_cannot_be_kept_stays_out(tmp_path, limit):
    reader = "{name: copy, sql: 'SELECT * FROM {orders.sql()} AS o'}"
    _, found = shop(
        tmp_path,
        more=[reader, "{name: child, extends: orders, public: true}"][: 1 if "public" in limit else 2],
        **parse_yaml(limit),
    )
    assert found.tables == ["customers"]
    assert "orders" in reasons(found)


def test_code_and_templates_are_listed_and_never_run(tmp_path):
    write(tmp_path, {"a.js": "cube(`a`, {})", "b.yml": "cubes:\n{% for x in y %}\n", "cube.py": "# query_rewrite"})
    _, found = shop(tmp_path)
    assert found.tables == ["customers", "orders"]
    assert "JavaScript" in reasons(found)["a.js"]
    assert "Jinja" in reasons(found)["b.yml"]


def test_a_project_that_rewrites_its_queries_stays_out(tmp_path):
    write(tmp_path, {"cube.js": "module.exports = {queryRewrite: (query, context) => query}"})
    _, found = shop(tmp_path / "model/cubes")
    assert not found.tables
    assert "cube.js rewrites queries" in reasons(found)["orders"]
