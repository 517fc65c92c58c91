"""A small shop in each engine, with its semantic model, for tests of the planner."""

from functools import cache

from apps.adapters.warehouses import querying
from apps.core.documents import parse_yaml
from apps.core.errors import Invalid
from apps.metrics.planning import Caller, Query, Validator, plan
from apps.metrics.semantic import prepare, read_model
from tests.support import warehouses

DATA = """
CREATE TABLE customers (id int, name varchar(40), region varchar(9), email varchar(40), referrer_id int);
INSERT INTO customers VALUES (1, 'Ada 100%', 'north', 'ada@shop.example', NULL), (2, 'Bo_b', 'south', NULL, 1),
    (3, 'Cy', NULL, NULL, 1), (4, 'Di', 'north', NULL, 2);
CREATE TABLE orders (id int, customer_id int, total decimal(12, 2), status varchar(9),
    currency varchar(3), placed TIME);
INSERT INTO orders VALUES (1, 1, 100, 'paid', 'EUR', '2024-06-03 09:00:00'),
    (2, 2, 200, 'open', 'USD', '2024-06-05 15:00:00'),
    (3, 3, 400, NULL, 'EUR', '2024-07-31 23:30:00');
CREATE TABLE items (id int, order_id int, product varchar(9), quantity int);
INSERT INTO items VALUES (1, 1, 'tea', 1), (2, 1, 'tea', 2), (3, 1, 'cup', 1), (4, 2, 'tea', 1), (5, 2, 'pot', 1),
    (6, 3, 'cup', 2);
CREATE TABLE refunds (id int, order_id int, amount decimal(12, 2), paid date);
INSERT INTO refunds VALUES (1, 1, 0.1, '2024-06-05'), (2, 1, 0.2, '2024-06-05'), (3, 3, 5, '2024-08-01');
CREATE TABLE tiers (customer_id int, tier varchar(9), since date, until date);
INSERT INTO tiers VALUES (1, 'basic', '2024-01-01', '2024-06-01'), (1, 'gold', '2024-06-01', '2025-01-01');
CREATE TABLE balances (account int, amount int, taken date);
INSERT INTO balances VALUES (1, 10, '2024-01-30'), (1, 20, '2024-01-31'), (2, 5, '2024-01-29'), (1, 40, '2024-02-29'),
    (2, 7, '2024-02-29'), (1, 80, '2024-03-29'), (1, 160, '2024-03-31');
CREATE TABLE visits (customer_id int, channel varchar(9), seen date);
INSERT INTO visits VALUES (1, 'ad', '2024-06-01'), (1, 'mail', '2024-06-02'), (2, 'ad', '2024-05-01'),
    (3, 'ad', '2024-07-30'), (4, 'mail', '2024-06-02'), (4, 'post', '2024-06-02')
"""

MODEL = """
fiscal_year_start: 7
tables:
  - name: customers
    entities: [{name: customer, type: primary, expr: id}]
    dimensions:
      - name
      - region
      - {name: email, sensitivity: confidential}
      - {name: times_ordered, expr: "{order_count}", type: number}
    measures: [{name: customers, agg: count}]
    joins: [{name: referrer, to: customers, keys: {referrer_id: id}}]
  - name: orders
    entities: [{name: order, type: primary, expr: id}, {name: customer, expr: customer_id}]
    dimensions: [status, currency, placed, total, {name: is_large, expr: total > 150}]
    measures:
      - {name: revenue, agg: sum, expr: total, currency: EUR}
      - {name: takings, agg: sum, expr: total, currency_column: currency}
      - {name: orders, agg: count}
      - {name: paid_orders, agg: count, filter: "status = 'paid'"}
      - {name: buyers, agg: count_distinct, expr: customer_id}
      - {name: mean, agg: average, expr: total}
  - name: items
    key: id
    entities: [{name: order, expr: order_id}]
    dimensions: [product]
    measures: [{name: quantity, agg: sum, unit: pieces}]
  - name: refunds
    key: id
    dimensions: [paid]
    measures: [{name: refunded, agg: sum, expr: amount, currency: EUR}]
    joins: [{to: orders, keys: {order_id: id}}]
  - name: balances
    dimensions: [account, taken]
    measures:
      - {name: closing, agg: sum, expr: amount, balance: {per: account}}
      - {name: opening, agg: sum, expr: amount, balance: {take: first}}
      - {name: amount, agg: sum}
  - name: visits
    entities: [{name: customer, expr: customer_id}]
    dimensions: [channel, seen]
    measures: [{name: visits, agg: count}]
metrics:
  - {name: revenue, measure: revenue}
  - {name: takings, measure: takings}
  - {name: order_count, measure: orders}
  - {name: paid_orders, measure: paid_orders}
  - {name: quantity, measure: quantity}
  - {name: customers, measure: customers}
  - {name: refunded, measure: refunded, fill_nulls_with: 0}
  - {name: net, expr: revenue - refunded}
"""


@cache
def warehouse(engine):
    time = " datetime)" if engine == "mysql" else " timestamp)"
    return warehouses.create(engine, *DATA.replace(" TIME)", time).split(";"))


_CONNECTED = {}


def _connect(made):
    if made.database not in _CONNECTED:
        link = made.link()
        tables = querying.introspect(link)
        types = {table.name: {column.name: column.type for column in table.columns} for table in tables}
        _CONNECTED[made.database] = link, types, tables[0].schema
    return _CONNECTED[made.database]


class Asker:
    """Plans queries on a model, and runs them as the product does."""

    def __init__(self, made, document):
        self.engine = made.engine
        self.link, types, schema = _connect(made)
        self.model = prepare(read_model(document), self.engine, types)
        catalog = {(schema, name): list(columns) for name, columns in types.items()}
        self.approved = Validator(self.model, self.engine, catalog, default_schema=schema)

    def plan(self, metrics, group_by=(), *where, caller=None, **more):
        filters = [dict(zip(["field", "op", "value"], asked, strict=False)) for asked in where]
        query = Query(metrics=metrics, group_by=group_by, where=filters, **more)
        return plan(self.model, query, caller or Caller(), self.engine)

    def __call__(self, *arguments, **more):
        """Dates are given as text, to keep expectations short."""
        planned = self.plan(*arguments, **more)
        self.approved.check(planned)
        for guard in planned.guards:
            if querying.run(self.link, guard.sql, guard.parameters).rows:
                raise Invalid(guard.message)
        rows = querying.run(self.link, planned.sql, planned.parameters).rows[: planned.limit]
        return [tuple(str(value) if hasattr(value, "year") else value for value in row) for row in rows]


def document(*metrics, **changes):
    """With further metrics. A change named after a table is merged into it, and adds to its lists."""
    found = parse_yaml(MODEL)
    found["metrics"] += map(parse_yaml, metrics)
    for table in found["tables"]:
        for key, value in parse_yaml(changes.pop(table["name"], "{}")).items():
            table[key] = table.get(key, []) + value if isinstance(value, list) else value
    found["tables"] += map(parse_yaml, changes.pop("tables", []))
    return found | changes


def shop(engine, *metrics, **changes):
    return Asker(warehouse(engine), document(*metrics, **changes))
