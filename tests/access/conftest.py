import pytest


@pytest.fixture
def pair(shop):
    """The shop, with a second admin."""
    shop.arrange(users=[{"name": "second", "roles": ["admin"]}])
    return shop
