import re
from pathlib import Path

import pytest

from apps.core.documents import parse_yaml
from apps.core.errors import Invalid
from apps.metrics.semantic import prepare, problems_in, read_model
from tests.support.planning import document

BAD_METRICS = {
    "measure: revenu": "Did you mean revenue",
    "type: ratio, numerator: revenue": "needs denominator",
    "measure: revenue, window: 1 day": "has no window",
    "input: revenue, window: soon": "length of time",
    "expr: bad + 1, inputs: [{name: net, alias: bad}, {name: revenue, alias: bad}]": "same name",
    "expr: SUM(revenue)": "cannot have an aggregate",
    "table: orders, expr: total": "needs an aggregate",
    "measure: revenue, currency: USD": "is in EUR",
    "measure: revenue, filter: '1 = 1; DROP TABLE orders'": "one piece of SQL",
    "measure: revenue, filter: '1 = 1) OR (1 = 1'": "cannot be read",
    "measure: revenue, filter: 'id IN (SELECT id FROM secrets)'": "subquery",
    "measure: revenue, filter: '{regoin} = 1'": "Did you mean",
    "measure: revenue, allowed_dimensions: [nothing]": "No dimension 'nothing'",
    "input: quantity": "Set the table's `time`",
    "input: closing": "cannot be accumulated",
    "table: orders, expr: SUM(items.quantity)": "several values for one row",
}
BAD_TABLES = [
    ("{dimensions: [status]}", "dimensions.status", "already has"),
    ("{dimensions: [{name: a, expr: '{b}'}, {name: b, expr: '{a}'}]}", "dimensions.a", "in terms of itself"),
    ("{dimensions: [{name: a, tpye: time}]}", "dimensions.a.tpye", "not permitted"),
    ("{measures: [{name: p, agg: percentile}]}", "measures.p", "go together"),
    ("{joins: [{to: nowhere, keys: {a: b}}]}", "joins.nowhere", "no table"),
    ("{joins: [{to: items, condition: 'items.id > 0'}]}", "joins.items", "both tables"),
    ("{row_constraints: [{filter: '{quantity} = 1'}]}", "row_constraints", "depends on a metric"),
    ("{time: status}", "time", "type: time"),
    ("{sql: 'DELETE FROM orders'}", "", "only reads"),
    ("{table: 'orders; DROP TABLE orders'}", "", "not the name of a table"),
]
TYPES = {"orders": {"placed": "timestamp"}, "balances": {"taken": "date"}}


def errors_in(written):
    with pytest.raises(Invalid) as refusal:
        prepare(read_model(written), "postgres", TYPES)
    return {error["field"]: error["message"] for error in refusal.value.extra["errors"]}


@pytest.mark.parametrize("keys", BAD_METRICS)
def test_a_bad_metric_is_named_with_its_fault(keys):
    [(member, message)] = errors_in(document(f"{{name: bad, {keys}}}")).items()
    assert member.startswith("metrics.bad")
    assert BAD_METRICS[keys] in message


@pytest.mark.parametrize(("change", "member", "message"), BAD_TABLES)
def test_a_bad_part_of_a_table_is_named_with_its_fault(change, member, message):
    assert message in errors_in(document(orders=change))[f"tables.orders.{member}".rstrip(".")]


def test_amounts_in_two_currencies_are_added_only_through_a_rate():
    dollars = "{measures: [{name: dollars, agg: sum, expr: total, currency: USD}]}"
    errors = errors_in(document("{name: all, expr: revenue + dollars}", orders=dollars))
    assert "adds amounts in EUR and USD" in errors["metrics.all"]
    converted = document("{name: all, expr: revenue + 0.9 * dollars, currency: EUR}", orders=dollars)
    assert prepare(read_model(converted), "postgres", TYPES).metrics["all"].currency == "EUR"


def test_an_importer_learns_every_member_at_fault():
    model = read_model(document("{name: a, expr: b + 1}", "{name: b, expr: a + 1}", "{name: c, measure: gone}"))
    assert {"metrics.a", "metrics.b", "metrics.c"} <= {problem.member for problem in problems_in(model)}


def test_a_model_is_the_same_after_it_is_stored():
    model = read_model(document("{name: r, numerator: revenue, denominator: {name: revenue, offset: 1 Year}}"))
    for options in [{}, {"exclude_defaults": True}, {"exclude_unset": True}]:
        assert read_model(model.model_dump(mode="json", **options)).model_dump() == model.model_dump()


def test_the_example_in_the_manual_is_a_valid_model():
    manual = (Path(__file__).parents[2] / "docs/semantic-model.md").read_text()
    assert prepare(read_model(parse_yaml(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]))).metrics
