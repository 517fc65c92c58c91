import pytest

from apps.core.errors import Conflict
from apps.ledger.keys import check_keys
from tests.support.company import code


def test_a_database_refuses_other_keys_than_its_own(web, settings):
    check_keys()
    settings.CORTEX_STAMP_KEY = bytes(32)
    with pytest.raises(Conflict, match="other keys"):
        check_keys()


def test_an_auditor_reads_nothing_of_calls_that_drew_on_nothing_they_may_read(shop):
    shop.decide("lead", shop.hold(), comment="private comment")
    shop.call("bot", "shop_refnd", order="private order")
    shop.search("bot", "private question")
    assert "private" not in str(shop.listed("auditor", "events"))
    assert "private question" in str(shop.listed("bot", "events"))


@pytest.mark.parametrize(
    "path", ["events/?cursor=cD14", "groups/?cursor=cD0lMDA%3D", "events/?since=0001-01-01T00:00:00%2B23:00"]
)
def test_a_mangled_cursor_or_filter_is_refused_clearly(acme, path):
    assert code(acme.rest("auditor", "GET", path)) == "invalid"
