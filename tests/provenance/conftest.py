import pytest


@pytest.fixture
def office(shop):
    """The shop, with two documents for everyone and one that the deputy, though an approver, may not read."""
    shop.add_files({"refunds.md": "Refunds take a week.", "leave.md": "Leave is thirty days."})
    shop.add_files({"margins.md": "Margins are thin."}, name="books", readers=["service:bot", "user:lead"])
    return shop
