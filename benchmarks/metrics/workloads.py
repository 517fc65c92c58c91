"""The queries that are timed, and models of any size."""

import json
from collections.abc import Callable, Iterator
from itertools import count
from random import Random

from apps.metrics.semantic import SemanticModel, read_model
from benchmarks.metrics.compilers import Json

GRAINS = ["day", "week", "month", "quarter", "year"]
_OF_ORDERS = ["order_id__is_food_order", "order_id__is_drink_order"]
_FROM_ORDERS = ["customer__customer_name", "customer__customer_type", "location__location_name"]
_OF_ITEMS = ["product__product_name", "product__product_type", "order_item__is_food_item"]
JAFFLE = [
    (["order_total", "order_cost", "orders", "food_orders", "large_orders"], _OF_ORDERS + _FROM_ORDERS),
    (
        ["revenue", "food_revenue", "drink_revenue", "median_revenue", "food_revenue_pct"],
        _OF_ORDERS + _OF_ITEMS + [f"order_id__{name}" for name in _FROM_ORDERS],
    ),
]
METRICS_PER_TABLE = 5
_SHARED = ["shop", "client", "article"]

Subject = tuple[list[str], list[str]]
"""Metrics, and the dimensions that they all have."""


def unseen(pick: Callable[[Random], Subject], seed: int) -> Iterator[Json]:
    """No two have the same metrics, groups and filtered fields."""
    chance, seen = Random(seed), set()  # noqa: S311 - a repeatable workload
    while True:
        metrics, dimensions = pick(chance)
        groups = [f"metric_time__{chance.choice(GRAINS)}", *chance.sample(dimensions, chance.randint(0, 2))]
        filters = [
            {"field": name, "op": "=", "value": True if "__is_" in name else "some"}
            for name in chance.sample(dimensions, chance.randint(0, 1))
        ]
        filters += [{"field": "metric_time__day", "op": ">=", "value": "2016-09-05"}] * chance.randint(0, 1)
        query: Json = {"metrics": chance.sample(metrics, chance.randint(1, 3)), "group_by": groups, "where": filters}
        if (shape := json.dumps([sorted(query["metrics"]), sorted(groups), filters])) not in seen:
            seen.add(shape)
            yield query | {"limit": 100}


def familiar() -> Iterator[Json]:
    """One metric by a grain and a joined dimension, again and again with a new limit. Peers' caches help most here."""
    for limit in count(100):
        groups = [f"metric_time__{GRAINS[limit % 3]}", "customer__customer_type"]
        yield {"metrics": ["order_total"], "group_by": groups, "where": [], "limit": limit}


def synthetic(metrics: int) -> tuple[SemanticModel, dict[str, dict[str, str]], Callable[[Random], Subject]]:
    """Fact tables around three shared ones, with the types of their columns and a way to pick what to ask."""
    facts = [f"fact{number}" for number in range(metrics // METRICS_PER_TABLE)]
    tables: list[Json] = [
        {"name": name, "entities": [{"name": name, "type": "primary"}], "dimensions": [f"{name}_kind", "label"]}
        for name in _SHARED
    ]
    types = {name: {name: "int", f"{name}_kind": "text", "label": "text"} for name in _SHARED}
    written: list[Json] = []
    for fact in facts:
        measures = [{"name": f"{fact}_{agg}", "agg": agg, "expr": "amount"} for agg in ("sum", "count", "average")]
        entities = [{"name": fact, "type": "primary"}, *_SHARED]
        tables.append({"name": fact, "entities": entities, "dimensions": ["status", "day"], "measures": measures})
        types[fact] = dict.fromkeys([fact, *_SHARED, "amount"], "int") | {"status": "text", "day": "date"}
        written += [{"name": measure["name"], "measure": measure["name"]} for measure in measures]
        written.append({"name": f"{fact}_open", "measure": f"{fact}_sum", "filter": "status = 'open'"})
        written.append({"name": f"{fact}_ratio", "numerator": f"{fact}_sum", "denominator": f"{fact}_count"})
    dimensions = ["status", *(f"{name}_kind" for name in _SHARED), *(f"{name}__label" for name in _SHARED)]

    def pick(chance: Random) -> Subject:
        first = chance.randrange(len(facts)) * METRICS_PER_TABLE
        return [metric["name"] for metric in written[first : first + METRICS_PER_TABLE]], dimensions

    return read_model({"tables": tables, "metrics": written}), types, pick
