from dataclasses import replace

import pytest

from apps.adapters.warehouses import querying
from apps.core.actor import Sensitivity
from apps.core.errors import Invalid
from apps.metrics.planning import Caller, dimensions_for, metrics_for
from tests.support.planning import shop

BY_REGION = "{row_constraints: [{groups: [finance]}, {groups: [sales], field: FIELD, attribute: regions}]}"
NORTHERNER = Caller(frozenset({"sales"}), {"regions": ["north"]})
CLEARED = Caller(clearance=Sensitivity.CONFIDENTIAL)


def test_a_row_constraint_on_the_optional_side_of_a_join_keeps_the_other_sides_rows(engine):
    ask = shop(engine, customers=BY_REGION.replace("FIELD", "region"))
    assert ask("revenue", "name", caller=NORTHERNER) == [("Ada 100%", 100), (None, 600)]
    assert ask("revenue", [], ("region", "=", "south"), caller=NORTHERNER) == [(None,)]
    assert ask.plan("revenue", "name", caller=NORTHERNER).constrained
    assert not ask.plan("revenue", caller=NORTHERNER).constrained


def test_a_caller_sees_the_rows_of_the_rules_that_name_them_and_otherwise_none(engine):
    ask = shop(engine, orders=BY_REGION.replace("FIELD", "customers.region"))
    callers = [
        NORTHERNER,
        Caller(frozenset({"sales"}), {"regions": "south"}),
        Caller(frozenset({"sales", "finance"})),
        Caller(frozenset({"sales"})),
        Caller(attributes={"regions": "north"}),
    ]
    assert [ask("order_count", caller=caller)[0][0] for caller in callers] == [1, 1, 3, 0, 0]
    assert ask("customers", "times_ordered", caller=NORTHERNER) == [(1, 1), (None, 3)]


def test_what_is_above_the_callers_clearance_is_unknown_to_them():
    mailable = "{name: mailable, measure: customers, filter: email IS NOT NULL}"
    ask = shop("duckdb", mailable, customers="{dimensions: [{name: mailbox, expr: UPPER(email)}]}")
    for arguments in [("mailable",), ("mailabel",), ("revenue", "email"), ("revenue", "mailbox"), ("revenue", "emial")]:
        with pytest.raises(Invalid, match="There is no") as refusal:
            ask(*arguments)
        assert "mail" not in refusal.value.detail.replace(arguments[-1], "", 1)
    with pytest.raises(Invalid, match="There is no"):
        ask("revenue", [], ("email", "contains", "a"))
    with pytest.raises(Invalid, match="Did you mean email"):
        ask("revenue", "emial", caller=CLEARED)
    planned = ask.plan("revenue", "mailbox", caller=CLEARED)
    assert (planned.sensitivity, planned.sensitive_columns) == (Sensitivity.CONFIDENTIAL, ("customers.email",))


def test_metrics_that_the_caller_may_not_use_are_not_suggested():
    ask, caller = shop("duckdb"), Caller(metrics={"quantity"})
    with pytest.raises(Invalid, match=r"There is no metric 'revenu'\.$"):
        ask("revenu", caller=caller)
    with pytest.raises(Invalid, match="There is no"):
        ask("quantity", [], ("revenue", ">", 1), caller=caller)
    assert [metric.spec.name for metric in metrics_for(ask.model, caller)] == ["quantity"]


def test_a_metrics_allowed_dimensions_bind_what_is_made_from_it():
    pay = "{name: pay, measure: revenue, allowed_dimensions: [region], allowed_filters: [status]}"
    ask = shop("duckdb", pay, "{name: twice, expr: pay * 2}")
    assert ask("twice", ["customer__region", "metric_time__year"], ("status", "=", "paid")) == [
        ("north", "2024-01-01", 200)
    ]
    with pytest.raises(Invalid, match="does not allow twice to be grouped by name"):
        ask("twice", "name")
    with pytest.raises(Invalid, match="does not allow twice to be filtered by region"):
        ask("twice", [], ("region", "=", "north"))
    listed = {one.name: (one.can_group, one.can_filter) for one in dimensions_for(ask.model, ["twice"], Caller())}
    assert listed == {
        "metric_time": (True, True),
        "placed": (True, True),
        "region": (True, False),
        "status": (False, True),
    }


def test_every_listed_dimension_can_be_used():
    ask = shop("duckdb")
    names = [choice.name for choice in dimensions_for(ask.model, ["revenue", "refunded"], Caller())]
    assert "channel" not in names
    assert {"metric_time", "region", "product", "customer", "customer.referrer.name"} <= set(names)
    assert not [name for name in names if "email" in name]
    for name in names:
        assert ask(["revenue", "refunded"], name)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT tier FROM tiers LIMIT 1", "no approved table"),
        ("SELECT o.id FROM orders o JOIN items i ON i.quantity = o.id LIMIT 1", "not on approved columns"),
    ],
)
def test_a_plan_may_use_only_what_the_model_approves(sql, message):
    ask = shop("duckdb")
    with pytest.raises(Invalid, match=message):
        ask.approved.check(replace(ask.plan("revenue"), sql=sql))


def test_own_sql_keeps_to_the_callers_rows_and_clearance(engine):
    secret = "{measures: [{name: secret, agg: sum, expr: amount * 2, sensitivity: restricted}]}"
    ask = shop(
        engine,
        customers=BY_REGION.replace("FIELD", "region"),
        orders=BY_REGION.replace("FIELD", "customers.region"),
        refunds=secret,
    )
    for table, count in [("customers", 2), ("orders", 1), ("items", 6)]:
        own = ask.approved.check_own(f"SELECT COUNT(*) FROM {table}", NORTHERNER)
        assert querying.run(ask.link, own.sql, own.parameters).rows[0][0] == count
        assert own.constrained == (table != "items")
    for sql in ["SELECT email FROM customers LIMIT 1", "SELECT MAX(amount) FROM refunds"]:
        with pytest.raises(Invalid, match="no approved column"):
            ask.approved.check_own(sql, NORTHERNER)
    assert ask.approved.check_own("SELECT * FROM customers LIMIT 1", CLEARED).sensitive_columns == ("customers.email",)
