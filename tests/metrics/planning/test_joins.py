from decimal import Decimal

import pytest

from apps.core.errors import Invalid
from tests.support.planning import shop


def test_orders_summed_with_their_lines_joined_count_once(engine):
    ask = shop(engine)
    assert ask(["revenue", "quantity"]) == [(700, 8)]
    assert ask("revenue", [], ("product", "is_not_null")) == [(700,)]
    assert ask(["revenue", "order_count"], "product") == [("cup", 500, 2), ("pot", 200, 1), ("tea", 300, 2)]
    assert "several groups" in ask.plan("revenue", "product").warnings[0]


def test_a_measure_filtered_by_its_lines_does_not_repeat_its_neighbours(engine):
    measure = "{measures: [{name: tea, agg: sum, expr: total, filter: \"{items.product} = 'tea'\"}]}"
    assert shop(engine, "{name: tea, measure: tea}", orders=measure)(["tea", "revenue"]) == [(300, 700)]


def test_a_table_without_a_key_is_refused_where_its_rows_would_repeat():
    with pytest.raises(Invalid, match="visits needs a `key`"):
        shop("duckdb", "{name: visits, measure: visits}")("visits", "status")


def test_a_to_one_join_that_meets_a_duplicated_key_is_refused_by_name(engine):
    join = "{joins: [{to: tiers, keys: {customer_id: customer_id}}]}"
    ask = shop(engine, orders=join, tables=["{name: tiers, dimensions: [tier]}"])
    with pytest.raises(Invalid, match=r"The key tiers\.customer_id has duplicates"):
        ask("revenue", "tier")


def test_a_join_on_a_condition_is_checked_for_overlaps(engine):
    def joined(condition):
        join = f"{{joins: [{{to: tiers, condition: orders.customer_id = tiers.customer_id AND {condition}}}]}}"
        return shop(engine, orders=join, tables=["{name: tiers, dimensions: [tier]}"])

    assert joined("placed >= tiers.since AND placed < tiers.until")("revenue", "tier") == [("gold", 100), (None, 600)]
    with pytest.raises(Invalid, match="A row of orders matches several of tiers"):
        joined("placed >= tiers.since")("revenue", "tier")


def test_several_fact_tables_line_up_and_keep_rows_with_no_value(engine):
    assert shop(engine)(["revenue", "quantity", "refunded", "customers"], "region") == [
        ("north", 100, 4, Decimal("0.3"), 2),
        ("south", 200, 2, 0, 1),
        (None, 400, 2, 5, 1),
    ]


@pytest.mark.parametrize(
    "name",
    ["region", "Region", "customers.region", "customer__region", "order__customer__region", "orders.customers.region"],
)
def test_a_dimension_two_joins_away_has_the_names_that_people_use(name):
    assert shop("duckdb")("quantity", name) == [("north", 4), ("south", 2), (None, 2)]


def test_a_table_joins_itself_in_a_role(engine):
    assert shop(engine)("revenue", "referrer.name") == [("Ada 100%", 600), (None, 100)]


def test_an_ambiguous_path_is_refused_with_choices_that_work():
    roles = "{joins: [{name: buyer, to: people, keys: {customer_id: id}}, {name: packer, to: people, keys: {id: id}}]}"
    ask = shop(
        "duckdb", orders=roles, tables=["{name: people, table: customers, dimensions: [{name: area, expr: region}]}"]
    )
    for name in ["area", "people.area"]:
        with pytest.raises(Invalid, match="ambiguous") as refusal:
            ask("quantity", name)
        assert refusal.value.extra["choices"] == ["order.buyer.area", "order.packer.area"]
    assert ask("quantity", "order.buyer.area") == ask("quantity", "packer__area") == ask("quantity", "region")


def test_one_name_for_different_dimensions_of_two_facts_is_refused():
    ask = shop("duckdb", refunds="{dimensions: [{name: status, expr: id}]}")
    with pytest.raises(Invalid, match=r"orders\.status or refunds\.status"):
        ask(["revenue", "refunded"], "status")


def test_a_dimension_that_no_join_reaches_is_refused():
    with pytest.raises(Invalid, match="No join leads from all that revenue"):
        shop("duckdb", "{name: closing, measure: closing}")(["closing", "revenue"], "account")


def test_a_metric_for_each_row_is_a_dimension_or_a_filter(engine):
    ask = shop(engine, '{name: big_spenders, measure: customers, filter: "{revenue per customer} >= 200"}')
    assert ask("big_spenders") == [(2,)]
    assert ask("customers", "times_ordered") == [(1, 3), (None, 1)]


def test_a_table_can_be_a_select_written_for_another_database(engine):
    sql = "SELECT 1 AS n, '2024-01-31'::timestamp AS at UNION ALL SELECT 2, '2024-02-01'::timestamp -- two rows"
    table = f'{{name: inline, sql: "{sql}", dimensions: [{{name: at, type: time}}], measures: [{{name: n, agg: sum}}]}}'
    ask = shop(engine, "{name: inline.n, measure: n}", tables=[table], dialect="postgres")
    assert ask("n", "inline.at.month") == [("2024-01-01", 1), ("2024-02-01", 2)]
