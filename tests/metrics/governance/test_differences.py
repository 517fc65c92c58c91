import pytest

from apps.metrics.governance import differences
from apps.metrics.semantic import prepare, read_model
from tests.support.modelled import DEFINITION, edited


def found(change, before=DEFINITION):
    return differences.between(prepare(read_model(before)), prepare(read_model(edited(change))))


def customers(**keys):
    return lambda model: model["tables"][1].update(keys)


def added(**table):
    return lambda model: model["tables"].append(table)


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (customers(row_constraints=[]), "Every reader sees all rows of customers"),
        (
            customers(row_constraints=[{"field": "region", "attribute": "region"}, {"groups": ["finance"]}]),
            "More rows of customers may be seen: Members of finance see all rows.",
        ),
        (customers(dimensions=[{"name": "region", "expr": "'North'"}]), "row constraints of customers test is defined"),
        (customers(column_sensitivity={"credit": "confidential"}), "customers.email is public, and no longer confid"),
        (customers(column_sensitivity={"email": "confidential"}), "The metric credit_given is public"),
        (customers(sql="SELECT id, region, email AS contact FROM customers"), "column email another name"),
        (customers(table="others", name="customers", row_constraints=[]), "Every reader sees all rows"),
        (lambda model: model.update(tables=[], metrics=[]), "sensitivities of customers go with the table"),
        (lambda model: model["metrics"].append({"name": "n", "measure": "orders"}), "n may now be grouped by any"),
        (added(name="again", table="main.Customers"), "Every reader sees all rows of again"),
        (added(name="again", sql="SELECT * FROM customers"), "The column again.email is public"),
        (
            lambda model: model["metrics"][1].pop("allowed_dimensions"),
            "order_value may now be grouped by any dimension",
        ),
        (lambda model: model["metrics"][1].update(allowed_filters=["region"]), "filtered by customers.region"),
    ],
)
def test_a_loosening_is_told_as_one(change, told):
    assert any(one.loosens and told in one.text for one in found(change))


@pytest.mark.parametrize(
    "change",
    [
        customers(sensitivity="restricted"),
        customers(description="Those who buy"),
        lambda model: model["tables"][0].update(row_constraints=[{"groups": ["finance"]}]),
        lambda model: model["metrics"][1].update(allowed_dimensions=[]),
        lambda model: model["metrics"].append({"name": "twice", "expr": "revenue * 2"}),
    ],
)
def test_other_changes_are_told_and_loosen_nothing(change):
    assert {one.loosens for one in found(change)} == {False}


def test_exactly_the_metrics_whose_numbers_can_change_are_named():
    def changed(change):
        return {one.metric for one in found(change)} - {""}

    assert changed(lambda model: model["tables"][0]["measures"][0].update(expr="net")) == {"revenue", "order_value"}
    assert changed(lambda model: model["tables"][0]["joins"][0].update(keys={"payer": "id"})) == {"northern_orders"}
    assert found(lambda model: None) == []
