import pytest

from apps.adapters.warehouses import querying
from apps.core.errors import Invalid
from apps.metrics.planning import Caller
from apps.metrics.semantic import problems_in, read_model
from apps.metrics.semantic.names import MOST_SUGGESTIONS
from tests.support.importing import imported, write
from tests.support.planning import document, shop

SIZES = """{dimensions: [{name: size, expr: "CASE WHEN amount < 15 THEN 'small' ELSE 'large' END"}],
    measures: [{name: as_in_dbt, agg: sum, expr: amount, balance: {per: account, filters_first: true}}]}"""
CUBE = """
cubes:
  - name: o
    sql: SELECT r.id, r.amount, r.paid, o.placed, o.status FROM refunds r JOIN orders o ON o.id = r.order_id
    dimensions:
      - {name: placed, sql: placed, type: time}
      - {name: paid, sql: paid, type: time}
      - {name: status, sql: status, type: string}
    measures:
      - {name: count, type: count}
      - {name: running, type: count, rolling_window: {trailing: unbounded}}
      - {name: before, type: count, rolling_window: {trailing: 1 month, offset: start}}
      - {name: all, type: sum, sql: "{count}", multi_stage: true, group_by: []}
      - {name: any_status, type: sum, sql: "{count}", multi_stage: true, reduce_by: [status]}
"""


def test_a_filter_on_a_balance_agrees_with_grouping_it(engine):
    metrics = [f"{{name: {name}, measure: {name}}}" for name in ("closing", "as_in_dbt")]
    metrics.append("{name: small, measure: closing, filter: \"size = 'small'\"}")
    metrics.append("{name: january, measure: closing, filter: \"taken < '2024-02-01'\"}")
    ask = shop(engine, *metrics, balances=SIZES)
    assert ask("closing", "size") == [("large", 160), ("small", 7)]
    assert ask(["closing", "as_in_dbt"], [], ("size", "=", "small")) == [(7, 17)]
    assert ask(["small", "january"]) == [(7, 25)]
    assert ask("closing", [], ("size", "=", "small"), ("taken", "<=", "2024-01-30")) == [(15,)]


@pytest.mark.parametrize(
    ("grain", "value", "period"),
    [
        ("month", "2024-06-15", "2024-06-01 to 2024-06-30"),
        ("month", "2024", "2024-01-01 to 2024-12-31"),
        ("week", "2022", "2022-01-03 to 2023-01-01"),
        ("fiscal_year", "2024-06", "2023-07-01 to 2024-06-30"),
    ],
)
def test_a_value_means_the_same_periods_to_every_operator(grain, value, period):
    ask, field = shop("duckdb"), f"metric_time__{grain}"
    for filters in [[("=", value)], [("in", [value])], [("between", [value, value])], [(">=", value), ("<=", value)]]:
        assert str(ask.plan("revenue", [], *((field, *one) for one in filters)).period) == f"{period} (UTC)"


def test_a_fiscal_year_is_not_guessed_from_a_number():
    with pytest.raises(Invalid, match="such as 2024-07"):
        shop("duckdb").plan("revenue", [], ("metric_time__fiscal_year", "=", "2024"))


def test_an_opening_value_ends_where_its_period_starts(engine):
    ask = shop(engine, "{name: before, input: amount, window: 1 month, period_agg: opening}")
    assert ask("before", "metric_time__month") == [("2024-02-01", 35), ("2024-03-01", 47), ("2024-04-01", 240)]
    assert ask("before", [], ("metric_time", "=", "2024-03")) == [(47,)]


def test_a_share_of_a_total(engine):
    ask = shop(
        engine,
        "{name: share, numerator: quantity, denominator: {name: quantity, only_by: []}}",
        "{name: by_status, expr: total, inputs: [{name: quantity, alias: total, not_by: product}]}",
    )
    assert ask("share", "product") == [("cup", 0.375), ("pot", 0.125), ("tea", 0.5)]
    assert ask("share", "product", ("status", "=", "paid")) == [("cup", 0.25), ("tea", 0.75)]
    assert ask(["share", "by_status"]) == [(1, 8)]
    assert ask("by_status", ["product", "status"])[:3] == [("cup", "paid", 4), ("cup", None, 2), ("pot", "open", 2)]


def test_a_running_distinct_count_takes_each_value_from_its_first_day(engine):
    ask = shop(
        engine,
        "{name: ever, input: accounts}",
        "{name: this_month, input: accounts, grain_to_date: month}",
        balances="{measures: [{name: accounts, agg: count_distinct, expr: account}]}",
    )
    days = ("metric_time", "in", ["2024-01-29", "2024-01-31", "2024-03-31"])
    assert ask(["ever", "this_month"], "metric_time", days) == [
        ("2024-01-29", 1, 1),
        ("2024-01-31", 2, 2),
        ("2024-03-31", 2, 1),
    ]


def test_cubes_windows_run_along_the_querys_time_and_its_totals_span_groups(tmp_path):
    ask, _ = imported("cube", write(tmp_path, {"o.yml": CUBE}))
    assert ask("o.running", "o.placed__month") == [("2024-06-01", 2), ("2024-07-01", 3)]
    assert ask("o.running", "o.paid__month") == [("2024-06-01", 2), ("2024-07-01", 2), ("2024-08-01", 3)]
    assert ask("o.running", [], ("o.paid", "=", "2024-07")) == [(2,)]
    assert ask("o.before", "o.paid__month") == [("2024-07-01", 2), ("2024-09-01", 1)]
    assert ask(["o.count", "o.all", "o.any_status"], "o.status") == [("paid", 2, 3, 3), (None, 1, 3, 3)]
    with pytest.raises(Invalid, match="runs along one time dimension"):
        ask("o.running", ["o.paid", "o.placed"])


def test_a_row_constraint_through_many_rows_shows_each_row_once(engine):
    rules = """{row_constraints: [{groups: [sales], field: items.product, attribute: products},
        {groups: [audit], filter: "status IS NULL OR items.product = 'pot'"}]}"""
    ask = shop(engine, orders=rules)
    seller = Caller(frozenset({"sales"}), {"products": ["tea", "pot"]})
    assert ask(["revenue", "order_count"], caller=seller) == [(300, 2)]
    assert ask("revenue", caller=Caller(frozenset({"audit"}))) == [(600,)]
    assert ask("order_count", caller=Caller(frozenset({"sales"}))) == [(0,)]
    own = ask.approved.check_own("SELECT SUM(total) FROM orders", seller)
    assert querying.run(ask.link, own.sql, own.parameters).rows[0][0] == 300


def test_only_a_models_first_faults_get_suggestions():
    broken = [f"{{name: m{number}, measure: revenu}}" for number in range(MOST_SUGGESTIONS + 5)]
    problems = problems_in(read_model(document(*broken)))
    assert sum("Did you mean revenue" in problem.message for problem in problems) == MOST_SUGGESTIONS
