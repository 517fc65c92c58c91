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


TEL = {"name": "tel", "expr": "upper(phone)", "sensitivity": "confidential"}
SALARY = {"name": "salary", "agg": "sum", "sensitivity": "confidential"}


def staff(dimensions=(TEL,), measures=(SALARY,), **keys):
    table = {"name": "staff", "dimensions": [*dimensions], "measures": [*measures], **keys}
    metrics = [{"name": f"all_{one['name']}", "measure": one["name"]} for one in measures]
    return prepare(read_model({"tables": [table], "metrics": metrics}))


@pytest.mark.parametrize(
    ("change", "loosens"),
    [
        ({"dimensions": [TEL, {"name": "phone"}]}, True),
        ({"dimensions": [TEL, {"name": "salary"}]}, True),
        ({"dimensions": [{"name": "number", "expr": "upper(phone)"}]}, True),
        ({"dimensions": []}, True),
        ({"measures": [{"name": "pay", "agg": "sum", "expr": "salary+0"}]}, True),
        ({"measures": [SALARY, {"name": "rich", "agg": "count", "filter": ["salary > 9"]}]}, True),
        ({"sql": "SELECT phone, salary, phone AS team FROM staff"}, True),
        ({"dimensions": [TEL | {"name": "number"}, {"name": "team"}]}, False),
        ({"measures": [SALARY, SALARY | {"name": "pay", "expr": "salary+0"}]}, False),
    ],
)
def test_a_column_is_as_guarded_as_what_was_made_from_it(change, loosens):
    assert any(one.loosens for one in differences.between(staff(), staff(**change))) == loosens


def test_a_plain_use_that_was_approved_is_not_a_loosening_again():
    both = [TEL, {"name": "prefix", "expr": "left(phone, 3)"}]

    assert differences.between(staff(both), staff(both)) == []
