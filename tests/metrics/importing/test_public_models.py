"""Models that dbt Labs and Cube publish. The numbers expected of Cube's are worked out from their inline rows."""

from decimal import Decimal

import pytest

from apps.metrics import importing
from tests.support import planning
from tests.support.importing import PUBLIC, imported, jaffle, needs_public_models, reasons

pytestmark = needs_public_models

BROKEN_IN_THE_PAIR = {
    *("customers.customers", "customers.lifetime_spend_p99_discrete", "customers.lifetime_spend_p95_approximate"),
    *("locations.opened_at", "locations.not_mergeable_entity", "locations.my_complex_dimension"),
    *("locations.my_complex_dimension_with_granularity", "cumulative_revenue_with_input_settings"),
    *("conversion_metric", "conversion_metric_across_two_models", "revenue_with_stacked_filters"),
    "drink_revenue_pct_wtih_complex_args",
}
HIDDEN_AND_BROKEN = {
    *("customers", "lifetime_spend_p99_discrete", "lifetime_spend_p95_approximate"),
    "revenue_fill_nulls_with_test_join_to_timespine",
}


@pytest.mark.parametrize(
    ("project", "tables", "metrics", "omitted"),
    [
        ("jaffle-shop", 6, 19, set()),
        ("jaffle-shop/models/marts", 6, 19, set()),
        ("jaffle-sl-template", 5, 18, {"locations.opened_at"}),
        ("spec-pair/legacy", 6, 22, BROKEN_IN_THE_PAIR),
        ("spec-pair/embedded", 6, 29, BROKEN_IN_THE_PAIR | HIDDEN_AND_BROKEN),
    ],
)
def test_a_dbt_project_loses_only_what_is_broken_and_the_rest_runs(project, tables, metrics, omitted):
    ask, found = imported("dbt", PUBLIC / "dbt" / project, jaffle())
    assert (len(found.tables), len(found.metrics)) == (tables, metrics)
    assert {member for member, reason in reasons(found).items() if "saved query" not in reason} == omitted
    for metric in found.metrics:
        assert ask(metric, [] if metric.startswith("average_tax") else "metric_time__month"), metric
    assert ask("order_total") == [(Decimal("7226.67"),)]


def test_the_two_dbt_specs_give_the_same_numbers():
    legacy, found = imported("dbt", PUBLIC / "dbt/spec-pair/legacy", jaffle())
    embedded, _ = imported("dbt", PUBLIC / "dbt/spec-pair/embedded", jaffle())
    for metric in found.metrics:
        groups = ["metric_time__day", "customer__customer_type"]
        assert legacy(metric, groups) == embedded(metric, groups) != [], metric


@pytest.mark.parametrize(
    ("file", "metrics", "groups", "rows"),
    [
        ("calculated-members-1", ["orders.count", "orders.completed_count"], [], [(3, 2)]),
        ("calculated-members-1", ["orders.completed_ratio"], [], [(2 / 3,)]),
        ("calculated-members-3", ["orders.count"], ["orders.user_name"], [("Alice", 2), ("Bob", 1)]),
        ("calculated-members-3", ["orders.count"], ["users.name"], [("Alice", 2), ("Bob", 1)]),
        ("calculated-members-5", ["users.avg_order_count"], [], [(1.5,)]),
        ("calculated-members-5", ["users.avg_order_count"], ["users.name"], [("Alice", 2), ("Bob", 1)]),
        ("calculated-members-5", ["orders.count"], ["users.order_count"], [(1, 1), (2, 2)]),
        (
            "concepts-9",
            ["employees.count", "employees.avg_age"],
            ["employees.city"],
            [("Los Gatos", 1, 20), ("San Diego", 2, 35)],
        ),
        ("nested-aggregates-1", ["nested_agg_stores_orders.median_sales"], [], [(90,)]),
        (
            "nested-aggregates-1",
            ["nested_agg_stores_orders.median_sales", "nested_agg_sales.sales"],
            ["nested_agg_stores_orders.store_id"],
            [(1, 50, 100), (2, 130, 260)],
        ),
        (
            "period-over-period-1",
            ["month_over_month.current_month_sum"],
            ["month_over_month.date__month"],
            [("2024-01-01", 3), ("2024-02-01", 7), ("2024-03-01", 11), ("2024-04-01", 15)],
        ),
        (
            "period-over-period-1",
            ["month_over_month.previous_month_sum"],
            ["month_over_month.date__month"],
            [("2024-02-01", 3), ("2024-03-01", 7), ("2024-04-01", 11), ("2024-05-01", 15)],
        ),
        (
            "working-with-joins-12",
            ["users.count"],
            ["companies.name"],
            [("Acme Corporation", 2), ("Stark Industries", 1)],
        ),
    ],
)
def test_cubes_examples_give_the_numbers_of_their_rows(file, metrics, groups, rows):
    ask, _ = imported("cube", PUBLIC / f"cube/cube-docs/{file}.yml", planning.warehouse("postgres"))
    answer = [
        tuple(float(value) if isinstance(value, Decimal) else value for value in row) for row in ask(metrics, groups)
    ]
    assert answer == [pytest.approx(row) for row in rows]


@pytest.mark.parametrize(
    ("path", "tables", "metrics", "omitted"),
    [
        (
            "ecommerce-demo",
            7,
            15,
            {"orders_transactions"},
        ),
        (
            "cube-docs/period-over-period-1.yml",
            1,
            3,
            set(),
        ),
        ("cube-fixtures/bye-redis-orders.yml", 1, 1, set()),
        ("cube-fixtures/hierarchies-extended-cubes.yml", 2, 2, set()),
        ("cube-fixtures/hierarchies.yml", 2, 1, {"orders (join to users)"}),
        ("cube-fixtures/folders.yml", 2, 1, {"orders (join to users)"}),
    ],
)
def test_cube_projects_import_without_a_catalog(path, tables, metrics, omitted):
    found = importing.read("cube", PUBLIC / "cube" / path)
    assert (len(found.tables), len(found.metrics)) == (tables, metrics)
    presentation = ("A hierarchy", "A folder", "A pre-aggregation")
    assert {member for member, reason in reasons(found).items() if not reason.startswith(presentation)} == omitted
