import pytest
from django.core.exceptions import ValidationError

from apps.core import conditions

ARGUMENTS = {"amount": 500.10, "text_amount": "99", "urgent": True, "payee": {"mail": "a@acme.example"}, "tags": ["x"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("amount > 500", True),
        ("amount<=500.1", True),
        ("amount == 500.10", True),
        ("text_amount < 100", True),
        ("urgent = true", True),
        ("payee.mail like *@acme.example", True),
        ("payee.mail not like *@acme.example", False),
        ('payee.mail in ["a@acme.example", 3]', True),
        ("amount not in [1, 2]", True),
        ("absent > 1", None),
        ("absent != 1", None),
        ("urgent > 0", None),
        ("tags != x", None),
        ("amount.deeper = 1", None),
    ],
)
def test_a_condition_holds_fails_or_cannot_be_told(text, expected):
    assert conditions.parse(text).holds(ARGUMENTS) is expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "amount",
        "amount > 1,000",
        "amount > NaN",
        "a in b",
        "a = 1 and b = 2",
        "a => 1",
        "a > 1e999999999999999999999",
    ],
)
def test_a_condition_that_could_be_misread_is_refused(text):
    with pytest.raises(ValidationError):
        conditions.parse(text)
