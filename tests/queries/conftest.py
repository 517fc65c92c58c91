import pytest

from tests.support.modelled import Modelled, edited


@pytest.fixture
def sales(acme):
    """Two tables without row constraints. A customer's email and credit are confidential."""
    return Modelled(acme, definition=edited(lambda model: model["tables"][1].pop("row_constraints")))


@pytest.fixture
def regional(acme):
    """The same, but each person sees the customers of their own region."""
    regions = {"analyst": "North", "lead": "South", "steward": "North"}
    acme.arrange(users=[{"name": name, "attributes": {"region": region}} for name, region in regions.items()])
    return Modelled(acme)
