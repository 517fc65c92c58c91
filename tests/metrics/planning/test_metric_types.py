from decimal import Decimal

import pytest

from apps.core.errors import Invalid
from apps.metrics.planning import Caller, Query, Validator, plan
from tests.support.planning import shop

JUNE = ("metric_time", "between", ["2024-06-02", "2024-06-06"])
METRICS = [
    "{name: share, numerator: paid_orders, denominator: quantity}",
    "{name: per_paid, numerator: order_count, denominator: paid_orders}",
    "{name: north, measure: revenue, filter: \"customer__region = 'north'\"}",
    "{name: spread, table: orders, expr: MAX(total) - MIN(total) + SUM(id) / COUNT(*)}",
    "{name: daily, measure: orders, fill_nulls_with: 0, fill_gaps: true}",
    "{name: growth, expr: revenue - before, inputs: [{name: revenue, alias: before, offset: 1 month}]}",
    "{name: before, expr: amount, inputs: [{name: amount, offset: 1 month}]}",
    "{name: at_start, expr: amount, inputs: [{name: amount, offset_to_grain: year}]}",
    "{name: running, input: revenue}",
    "{name: running_first, input: revenue, period_agg: first}",
    "{name: running_mean, input: revenue, period_agg: average, window: 2 days}",
    "{name: running_before, expr: running, inputs: [{name: running, offset: 1 month}]}",
    "{name: recent_buyers, input: buyers, window: 3 days}",
    "{name: to_date, input: revenue, grain_to_date: fiscal_year}",
    "{name: trailing, input: amount, window: 1 month}",
    "{name: closing, measure: closing}",
    "{name: opening, measure: opening}",
    "{name: conversion, base: visits, converted: order_count, entity: customer, window: 7 days}",
    "{name: conversions, base: visits, converted: orders, entity: customer, calculation: conversions}",
]


@pytest.fixture
def ask(engine):
    return shop(engine, *METRICS)


def test_a_ratio_of_integers_keeps_its_fraction_and_is_null_over_zero(ask):
    assert ask("share") == [(0.125,)]
    assert ask("per_paid", "status") == [("open", None), ("paid", 1), (None, None)]


def test_a_derived_metric_takes_the_fill_of_an_input_that_is_missing_that_day(ask):
    assert ask("net", "metric_time", JUNE) == [("2024-06-03", 100), ("2024-06-05", Decimal("199.7"))]


def test_gaps_are_filled_only_within_the_filter(ask):
    assert ask("daily", "metric_time", JUNE) == [(f"2024-06-0{day}", int(day in {3, 5})) for day in range(2, 7)]
    assert ask("daily", "metric_time", ("metric_time", "in", ["2024-06-01", "2024-06-03"])) == [
        ("2024-06-01", 0),
        ("2024-06-03", 1),
    ]
    assert len(ask(["daily", "net"], "metric_time__week")) == 9
    assert len(ask("daily", "metric_time__hour", ("metric_time", "=", "2024-06-04"))) == 24


def test_filtered_and_custom_metrics(ask):
    assert ask(["north", "revenue", "spread"]) == [(100, 700, 302)]


def test_offsets_reach_outside_the_filter(ask):
    assert ask("growth", "metric_time__month", ("metric_time", "=", "2024-07")) == [("2024-07-01", 100)]
    assert ask("growth", [], ("metric_time", "=", "2024-07")) == [(100,)]
    assert ask("at_start", "metric_time__month", ("metric_time", "=", "2024-03")) == [("2024-03-01", 35)]
    assert ask("growth", "metric_time__week") == [("2024-06-03", None), ("2024-07-29", None)]
    with pytest.raises(Invalid, match="needs metric_time"):
        ask("growth")


def test_a_month_before_each_day_is_one_day(ask):
    rows = ask("before", "metric_time", ("metric_time", "<", "2024-04"))
    assert rows == [("2024-02-29", 5), ("2024-03-29", 47), ("2024-03-30", 47), ("2024-03-31", 47)]
    assert ask("before", [], ("metric_time", "=", "2024-02-29")) == [(5,)]


def test_running_totals_count_what_came_before_the_filter(ask):
    days = ("metric_time", "between", ["2024-06-04", "2024-06-06"])
    assert ask(["running", "recent_buyers"], "metric_time", days) == [
        ("2024-06-04", 100, 1),
        ("2024-06-05", 300, 2),
        ("2024-06-06", 300, 1),
    ]
    assert ask("running", [], days) == [(300,)]
    assert ask("recent_buyers", [], ("metric_time", "<=", "2024-06-05")) == [(2,)]


def test_running_totals_by_month(ask):
    assert ask(["running", "running_first", "running_mean", "to_date", "running_before"], "metric_time__month")[:2] == [
        ("2024-06-01", 300, 100, 150, 300, None),
        ("2024-07-01", 700, 300, 400, 400, 300),
    ]
    assert ask("trailing", "metric_time__month") == [("2024-01-01", 35), ("2024-02-01", 47), ("2024-03-01", 240)]
    assert ask("running", ["status", "metric_time__year"])[-1] == (None, "2024-01-01", 400)


def test_balances_are_not_summed_over_time(ask):
    assert ask(["closing", "opening"]) == [(167, 5)]
    assert ask("closing", "metric_time__month") == [("2024-01-01", 25), ("2024-02-01", 47), ("2024-03-01", 160)]
    assert ask("closing", "account", ("taken", "<=", "2024-01-30")) == [(1, 10), (2, 5)]


def test_a_conversion_goes_to_the_latest_event_within_its_window(ask):
    assert ask(["conversions", "conversion"], "channel") == [
        ("ad", 2, pytest.approx(Decimal(1) / 3 if ask.engine != "duckdb" else 1 / 3)),
        ("mail", 1, 0.5),
        ("post", None, None),
    ]


def test_a_sum_across_currencies_is_refused(ask):
    assert ask("takings", "currency") == [("EUR", 500), ("USD", 200)]
    assert ask("takings", [], ("status", "!=", "open")) == [(500,)]
    with pytest.raises(Invalid, match="takings would mix amounts in different currencies"):
        ask("takings", "metric_time__month")


def test_a_filter_on_a_sum_across_currencies_is_refused():
    ask = shop("duckdb", '{name: busy, measure: revenue, filter: "{takings per placed__month} > 1"}')
    with pytest.raises(Invalid, match="takings would mix"):
        ask("busy")


def test_percentiles(engine):
    measures = """{measures: [
        {name: median, agg: median, expr: amount, filter: id < 3},
        {name: high, agg: percentile, percentile: 0.75, expr: amount},
        {name: seen, agg: percentile, percentile: 0.75, discrete: true, expr: amount}]}"""
    names = ["median", "high", "seen"]
    ask = shop(engine, *(f"{{name: {name}, measure: {name}}}" for name in names), refunds=measures)
    assert ask(names) == [(Decimal("0.15"), Decimal("2.6"), 5)]


def test_a_plan_says_what_its_columns_mean():
    planned = shop("duckdb", *METRICS).plan(["north", "quantity", "net"], "order__placed__month")
    assert [(one.type, one.unit, one.currency) for one in planned.columns] == [
        ("date", "", ""),
        ("number", "", "EUR"),
        ("number", "pieces", ""),
        ("number", "", "EUR"),
    ]
    assert planned.definitions["north"] == "The sum of total in orders, where customer__region = 'north'."
    assert planned.tables["customers"] == {"id", "region"}


@pytest.mark.parametrize("dialect", ["tsql", "snowflake", "bigquery"])
def test_every_metric_is_printed_as_sql_that_the_validator_passes(dialect):
    model = shop("duckdb", *METRICS, items="{time: orders.placed}").model
    spelt = str.upper if dialect == "snowflake" else str
    catalog = {("shop", spelt(name)): [*map(spelt, table.catalogued)] for name, table in model.tables.items()}
    approved = Validator(model, dialect, catalog, default_schema="shop")
    for name in model.metrics.keys() - {"customers"}:
        where = [{"field": "metric_time", "op": ">=", "value": "2024"}]
        planned = plan(model, Query(metrics=[name], group_by=["metric_time__week"], where=where), Caller(), dialect)
        assert approved.check(planned).tables
