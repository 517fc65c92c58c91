"""Sidemantic on the timed part of the jaffle shop. Reads and answers as the MetricFlow peer does."""

import json
import sys
import time

from sidemantic import Dimension, Metric, Model, Relationship, SemanticLayer

TABLES = {"order_id": "orders", "order_item": "items", "customer": "customers", "location": "locations"}
TABLES |= {"product": "products"}


def total(name: str, sql: str, *filters: str) -> Metric:
    return Metric(name=name, agg="sum", sql=sql, filters=list(filters) or None)


def model(name: str, key: str, dimensions: str, metrics: list[Metric], **joins: str) -> Model:
    return Model(
        name=name,
        table=name,
        primary_key=key,
        dimensions=[Dimension(name=one, type="categorical") for one in dimensions.split()]
        + [Dimension(name="ordered_at", type="time", granularity="day")] * bool(metrics),
        metrics=metrics,
        relationships=[Relationship(name=to, type="many_to_one", foreign_key=on) for to, on in joins.items()],
    )


ORDERS = [
    total("order_total", "order_total"),
    total("order_cost", "order_cost"),
    total("orders", "1"),
    total("food_orders", "1", "{model}.is_food_order = true"),
    total("large_orders", "1", "{model}.order_total >= 20"),
]
ITEMS = [
    total("revenue", "product_price"),
    total("food_revenue", "case when is_food_item then product_price else 0 end"),
    total("drink_revenue", "case when is_drink_item then product_price else 0 end"),
    Metric(name="median_revenue", agg="median", sql="product_price"),
    Metric(name="food_revenue_pct", type="ratio", numerator="items.food_revenue", denominator="items.revenue"),
]
MODELS = [
    model("customers", "customer_id", "customer_name customer_type", []),
    model("locations", "location_id", "location_name", []),
    model("products", "product_id", "product_name product_type", []),
    model(
        "orders", "order_id", "is_food_order is_drink_order", ORDERS, customers="customer_id", locations="location_id"
    ),
    model("items", "order_item_id", "is_food_item", ITEMS, orders="order_id", products="product_id"),
]


def member(table: str, name: str) -> str:
    *path, last = name.split("__")
    return f"{table}.ordered_at__{last}" if path == ["metric_time"] else f"{TABLES[path[-1]]}.{last}"


def answer(layer: SemanticLayer, query: dict) -> dict:
    table = "orders" if query["metrics"][0] in {metric.name for metric in ORDERS} else "items"
    filters = [
        f"{member(table, asked['field']).removesuffix('__day')} {asked['op']} {asked['value']!r}"
        for asked in query["where"]
    ]
    metrics, dimensions = (
        [f"{table}.{one}" for one in query["metrics"]],
        [member(table, one) for one in query["group_by"]],
    )
    started = time.perf_counter()
    sql = layer.compile(metrics=metrics, dimensions=dimensions, filters=filters, limit=query["limit"])
    return {"sql": sql, "seconds": time.perf_counter() - started}


sidemantic = SemanticLayer(auto_register=False, engine=sys.argv[1])
for one in MODELS:
    sidemantic.add_model(one)
for line in sys.stdin:
    print(json.dumps([answer(sidemantic, query) for query in json.loads(line)]), flush=True)
