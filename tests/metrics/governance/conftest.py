import pytest

from tests.support.modelled import Modelled


@pytest.fixture
def sales(acme):
    """A synced warehouse of two tables, whose model the operator has approved."""
    return Modelled(acme)
