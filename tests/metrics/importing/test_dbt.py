"""dbt projects over the planner's small shop, whose orders are 100 and 200 in June and 400 on 31 July."""

import json

import pytest

from apps.metrics import importing
from tests.support import warehouses
from tests.support.importing import imported, reasons, write

SHOP = """
semantic_models:
  - name: customers
    model: ref('customers')
    entities: [{name: customer, type: primary, expr: id}]
    dimensions: [{name: region, type: categorical}]
  - name: orders
    model: "{{ ref('orders') }}"
    description: "{{ doc('orders') }}"
    defaults: {agg_time_dimension: placed}
    entities: [{name: order, type: primary, expr: id}, {name: customer, type: foreign, expr: customer_id}]
    dimensions:
      - {name: status, type: categorical}
      - {name: placed, type: time, type_params: {time_granularity: day}}
    measures:
      - {name: revenue, agg: sum, expr: total, create_metric: true}
      - {name: status, agg: count, create_metric: true}
      - {name: large, agg: sum_boolean, expr: total > 150, create_metric: True}
      - {name: bought, agg: sum, expr: 1}
      - name: upper
        agg: percentile
        expr: total
        agg_params: {percentile: .6, use_discrete_percentile: yes}
        create_metric: true
  - name: visits
    model: ref('visits')
    primary_entity: visit
    defaults: {agg_time_dimension: seen}
    entities: [{name: customer, type: foreign, expr: customer_id}]
    dimensions: [{name: channel, type: categorical}, {name: seen, type: time}]
    measures: [{name: visits, agg: count, expr: 1}]
  - name: balances
    model: ref('balances')
    defaults: {agg_time_dimension: taken}
    entities: [{name: account, type: foreign}]
    dimensions: [{name: taken, type: time}]
    measures:
      - name: closing
        agg: sum
        expr: amount
        create_metric: true
        non_additive_dimension: {name: taken, window_choice: max, window_groupings: [account]}
"""


def shop(folder, *metrics):
    return imported("dbt", write(folder, {"shop.yml": SHOP, "metrics.yaml": json.dumps({"metrics": metrics})}))


def metric(kind, name="m", condition=None, **params):
    return {"name": name, "type": kind, "filter": condition, "type_params": params}


def test_aggregations_mean_what_they_do_in_dbt(tmp_path):
    ask, found = shop(tmp_path)
    assert not found.left_out
    assert ask(["revenue", "status", "large", "upper"]) == [(700, 2, 2, 200)]
    assert ask("closing", "metric_time__month") == [("2024-01-01", 25), ("2024-02-01", 47), ("2024-03-01", 160)]


@pytest.mark.parametrize(
    ("condition", "revenue"),
    [
        ("{{ Dimension('customer__region') }} = 'north'", 100),
        ("{{Dimension(\"region\", entity_path=['customer'])}} is null", 400),
        ("{{ TimeDimension('metric_time', 'MONTH') }} = '2024-06-01'", 300),
        ("{{ Dimension('order__placed').grain('month') }} = '2024-07-01'", 400),
        ("{{ Dimension('order__placed') }} = '2024-06-05'", 200),
        ("{{ TimeDimension('metric_time') }} <= '2024-06-05'", 300),
        ("{{ TimeDimension('order__placed', 'day', date_part_name='month') }} = 7", 400),
        ("{{ Entity('customer') }} in (1, 3) {# not Bo #}", 500),
        ("{{ Metric('revenue', group_by=['customer']) }} > 150", 600),
        (["{{ Entity('order') }} = 1 or {{ Entity('order') }} = 2", "{{ Dimension('order__status') }} = 'open'"], 200),
    ],
)
def test_filters_are_read_and_not_run(tmp_path, condition, revenue):
    ask, _ = shop(tmp_path, metric("simple", condition=condition, measure="revenue"))
    assert ask("m") == [(revenue,)]


EARLIER = {"name": "revenue", "alias": "before", "offset_window": "1 month"}
PAID = {"name": "revenue", "filter": "{{ Dimension('order__status') }} = 'paid'"}
BY_AD = {"name": "visits", "filter": "{{ Dimension('visit__channel') }} = 'ad'"}
CONVERSION = {"entity": "customer", "base_measure": "visits", "conversion_measure": "bought", "window": "7 days"}


@pytest.mark.parametrize(
    ("written", "groups", "rows"),
    [
        (metric("simple", measure=BY_AD), [], [(3,)]),
        (metric("ratio", numerator=PAID, denominator="large"), [], [(50,)]),
        (
            metric("derived", expr="before", metrics=[EARLIER]),
            "metric_time__month",
            [("2024-07-01", 300), ("2024-08-01", 400)],
        ),
        (metric("cumulative", measure="revenue"), "metric_time__month", [("2024-06-01", 100), ("2024-07-01", 300)]),
        (
            metric("cumulative", measure="revenue", cumulative_type_params={"period_agg": "last"}),
            "metric_time__month",
            [("2024-06-01", 300), ("2024-07-01", 700)],
        ),
        (metric("conversion", conversion_type_params=CONVERSION | {"calculation": "conversions"}), [], [(2,)]),
    ],
)
def test_each_type_of_metric_gives_its_numbers(tmp_path, written, groups, rows):
    assert shop(tmp_path, written)[0]("m", groups) == rows


def test_a_time_spine_is_filled(tmp_path):
    ask, _ = shop(
        tmp_path, metric("simple", measure={"name": "revenue", "fill_nulls_with": 0, "join_to_timespine": True})
    )
    assert [row[1] for row in ask("m", "metric_time", ("metric_time", "<", "2024-06-06"))] == [100, 0, 200]


def test_a_measure_and_a_metric_of_one_name_never_stand_in_for_each_other(tmp_path):
    ask, found = shop(
        tmp_path,
        metric("simple", "revenue", PAID["filter"], measure="revenue"),
        metric("cumulative", "running", measure="revenue"),
        metric("simple", "bought", "{{ var('rule') }}", measure="bought"),
        metric("derived", "twice", expr="2 * bought", metrics=["bought"]),
    )
    assert ask(["revenue", "running"]) == [(100, 700)]
    assert reasons(found) == {
        "bought": "Its filter calls var(), and templates are never run.",
        "twice": "It needs the metric bought, which was left out.",
    }


TIERS = """
semantic_models:
  - name: tiers
    model: ref('tiers')
    primary_entity: tier
    entities: [{name: customer, type: natural, expr: customer_id}]
    dimensions:
      - {name: tier, type: categorical}
      - {name: since, type: time, type_params: {validity_params: {is_start: true}}}
      - {name: until, type: time, type_params: {validity_params: {is_end: true}}}
"""


def test_a_slowly_changing_table_gives_the_row_that_was_valid(tmp_path):
    ask, found = shop(write(tmp_path, {"tiers.yml": TIERS}))
    assert ask("revenue", "customer__tier") == [("gold", 100), (None, 600)]
    assert ask("revenue", "customer__region") == [("north", 100), ("south", 200), (None, 400)]
    assert reasons(found).keys() == {"customers (join to tiers)"}


def test_a_manifest_is_read_in_either_form(tmp_path):
    orders = {
        "name": "orders",
        "node_relation": {"alias": "ORDERS", "schema_name": "main", "database": "elsewhere"},
        "defaults": {"agg_time_dimension": "placed"},
        "entities": [{"name": "order", "type": "primary", "expr": "id"}],
        "dimensions": [{"name": "placed", "type": "time", "expr": None, "type_params": {"validity_params": None}}],
        "measures": [{"name": "total", "agg": "sum", "expr": None, "agg_params": None, "create_metric": False}],
    }
    where = {"where_filters": [{"where_sql_template": "{{ Entity('order') }} > 1"}]}
    metrics = [
        metric("simple", "later", where, measure={"name": "total", "filter": None, "join_to_timespine": False}),
        metric("simple", "most", expr="total", metric_aggregation_params={"semantic_model": "orders", "agg": "max"}),
        metric(
            "cumulative",
            cumulative_type_params={"metric": {"name": "later"}, "window": {"count": 2, "granularity": "day"}},
        ),
    ]
    write(tmp_path, {"target/semantic_manifest.json": json.dumps({"semantic_models": [orders], "metrics": metrics})})
    for path in (tmp_path, tmp_path / "target/semantic_manifest.json"):
        ask, _ = imported("dbt", path)
        assert ask(["later", "most"]) == [(600, 400)]
        assert ask("m", "metric_time")[:3] == [("2024-06-05", 200), ("2024-06-06", 200), ("2024-07-31", 400)]


PROJECT = {
    "dbt_project.yml": """
        name: shop
        models: {shop: {marts: {+schema: marts}}}
        semantic-models: {shop: {old: {+enabled: false}}}
    """,
    "models/marts/sales.sql": "{{ config(alias='fct_sales', tags=[var('x')]) }} select 1",
    "models/docs.md": "{% docs sales %}\nOne row a sale.\n{% enddocs %}",
    "models/schema.yml": """
        models: [{name: people, latest_version: 2, versions: [{v: 1, config: {alias: people}}, {v: 2}, {v: 3}]}]
        sources: [{name: crm, schema: raw, tables: [{name: leads, identifier: Lead List}]}]
    """,
    "models/semantic/all.yml": """
        semantic_models:
          - {name: sales, model: "ref('shop', 'sales')", description: "{{ doc('sales') }}"}
          - {name: people, model: ref("people")}
          - {name: first_people, model: "ref('people', v=1)"}
          - {name: leads, model: "source('crm', 'leads')"}
          - {name: paused, model: ref('sales'), config: {enabled: false}}
          - name: tiers
            model: ref('tiers')
            dimensions: [{name: since, type_params: {validity_params: {is_start: true}}}]
    """,
    "models/old/old.yml": "semantic_models: [{name: old, model: ref('sales')}]",
    "target/copy.yml": "semantic_models: [{name: built, model: ref('sales')}]",
    "dbt_packages/other/models/copy.yml": "semantic_models: [{name: packaged, model: ref('sales')}]",
}


@pytest.mark.parametrize("path", ["", "models", "models/semantic/all.yml"])
def test_the_whole_project_says_which_table_a_model_is(tmp_path, path):
    found = importing.read("dbt", write(tmp_path, PROJECT) / path)
    tables = {table.name: table.table for table in found.model.tables}
    assert tables == {
        "sales": "marts.fct_sales",
        "people": "people_v2",
        "first_people": "people",
        "leads": 'raw."Lead List"',
    }
    assert found.model.tables[-1].description == "One row a sale."
    assert reasons(found).keys() - {"old"} == {"paused", "tiers"}


def test_tables_are_found_where_the_warehouse_has_them(tmp_path):
    places = [("dev_marts", "FCT_SALES"), ("other", "people_v2"), ("a", "people"), ("b", "people")]
    warehouse = importing.Warehouse("postgres", "dev", {place: {"id": "int"} for place in places})
    found = importing.read("dbt", write(tmp_path, PROJECT), warehouse)
    tables = {table.name: table.table for table in found.model.tables}
    assert tables == {"sales": 'dev_marts."FCT_SALES"', "people": "other.people_v2", "leads": 'raw."Lead List"'}
    assert reasons(found)["first_people"] == "people could be a.people or b.people. Give its schema."
    assert "no table raw.Lead List" in found.notes[-1].reason


def test_another_time_never_takes_the_place_of_one_that_is_missing(tmp_path):
    text = SHOP.replace(
        "{name: seen, type: time}", "{name: seen, type: time, expr: gone}, {name: other, type: time, expr: seen}"
    )
    _, found = imported("dbt", write(tmp_path, {"shop.yml": text}))
    assert reasons(found).keys() == {"visits.seen", "visits.visits", "visit__seen"}


def test_times_count_only_to_their_grain(tmp_path):
    made = warehouses.create(
        "duckdb",
        "CREATE TABLE events (id int, person int, kind text, amount int, happened timestamp)",
        "INSERT INTO events VALUES (1, 1, 'buy', 5, '2024-06-01 08:00'), (2, 1, 'visit', 7, '2024-06-01 09:00')",
    )
    text = """
    models:
      - name: events
        semantic_model: true
        agg_time_dimension: happened
        columns:
          - {name: id, entity: {name: event, type: primary}}
          - {name: person, entity: foreign}
          - {name: kind, dimension: categorical}
          - {name: happened, granularity: day, dimension: {type: time}}
        metrics:
          - {name: visits, type: simple, agg: count, expr: 1, filter: "{{ Dimension('event__kind') }} = 'visit'"}
          - {name: buys, type: simple, agg: count, expr: 1, filter: "{{ Dimension('event__kind') }} = 'buy'"}
          - {name: rate, type: conversion, entity: person, base_metric: visits, conversion_metric: buys}
          - {name: amount, type: simple, agg: sum, non_additive_dimension: {name: happened, window_agg: max}}
    """
    ask, _ = imported("dbt", write(tmp_path, {"events.yml": text}), made)
    assert ask(["rate", "amount"]) == [(1, 12)]
