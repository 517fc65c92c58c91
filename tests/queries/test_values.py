from decimal import Decimal

import pytest

from apps.metrics.semantic import prepare, read_model
from apps.queries import statements, values


def test_a_whole_number_that_a_double_would_round_is_text():
    given = [2**53, 2**53 + 1, -(2**53) - 1, Decimal("9007199254740993.00"), True]

    assert values.as_json(given) == [2**53, "9007199254740993", "-9007199254740993", "9007199254740993", True]


@pytest.mark.parametrize(
    ("expr", "divides"),
    [
        ("SUM(CASE WHEN kind = 'n/a' THEN amount END)", False),
        ("SUM(CASE WHEN amount / 3 > 1 THEN amount END)", False),
        ("SUM(cents / 100.0) /* euros */", False),
        ("SUM(amount) / COUNT(*)", True),
        ("AVG (amount)", True),
    ],
)
def test_only_a_true_quotient_may_be_rounded(expr, divides):
    table = {"name": "payments", "measures": [{"name": "value", "agg": "custom", "expr": expr}]}
    model = prepare(read_model({"tables": [table], "metrics": [{"name": "paid", "measure": "value"}]}))

    assert statements._divides(model.metrics["paid"].node) == divides
