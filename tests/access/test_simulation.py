import pytest

from apps.access import simulation
from apps.grants.models import Grant
from apps.ledger import forgetting
from tests.support.company import code


@pytest.fixture
def used(shop):
    for order in ("A-1", "A-1", "B-2"):
        shop.call("bot", "shop_lookup", order=order).raise_for_status()
    held = shop.hold()
    shop.decide("lead", held)
    shop.work(held)
    shop.call("lead", "shop_lookup", order="A-1")
    return shop


def simulate(company, who="steward", **terms):
    result = company.call(who, "grant_simulate", **terms).raise_for_status().json()
    shifts = {
        (row["principal"], row["tool"], row["before"], row["after"], row["calls"]) for row in result["differences"]
    }
    return shifts, {row["why"]: row["calls"] for row in result["untold"]}


def test_creating_editing_and_deleting_are_each_tried_on_every_call_once(used):
    before = used.listed("admin", "grants")
    refund, lookups = ("bot", "shop_refund", "hold", "deny", 1), ("bot", "shop_lookup", "allow", "deny", 3)
    assert simulate(used, name="shop-bot", delete=True) == ({refund, lookups}, {})
    assert simulate(used, name="shop-bot", allow=["lookup"]) == ({refund}, {})
    assert simulate(used, name="new", to="group:finance", connector="shop", allow=["*"]) == (
        {("lead", "shop_lookup", "deny", "allow", 1)},
        {},
    )
    assert used.listed("admin", "grants") == before


def test_conditions_are_tried_only_for_staff_who_may_read_the_arguments(used):
    terms = {"name": "shop-bot", "conditions": ["order like A-*"]}
    assert simulate(used, **terms) == ({("bot", "shop_lookup", "allow", "deny", 1)}, {})
    for who in ("admin", "auditor"):
        assert simulate(used, who, **terms) == (set(), {"You may not read their arguments.": 4})
    assert code(used.call("lead", "grant_simulate", **terms)) == "denied"


def test_it_says_which_calls_it_cannot_tell(shop, monkeypatch):
    for order in ("A-0", "A-1", "ghp_" + "a" * 30, "x" * 70_000, "nul\x00"):
        shop.call("bot", "shop_lookup", order=order)
    forgetting.erase(shop.operator, [shop.events(type="call.started")[1].pk], "Asked for.")
    monkeypatch.setattr(simulation, "MOST_ARGUMENTS_READ", 4)

    shifts, untold = simulate(shop, name="shop-bot", conditions=["order like A-*"])
    assert shifts == {("bot", "shop_lookup", "allow", "deny", 1)}
    assert list(untold.values()) == [1] * 4
    assert simulate(shop, name="shop-bot", delete=True) == ({("bot", "shop_lookup", "allow", "deny", 5)}, {})


def test_a_grant_that_could_not_be_saved_is_not_simulated(shop):
    for terms in ({"name": "new"}, {"name": "shop-bot", "conditions": ["amount"]}, {"name": "shop-bot", "to": "x"}):
        assert code(shop.call("admin", "grant_simulate", **terms)) == "invalid"


def test_connector_grant_creates_and_updates_but_takes_over_no_other_grant(shop):
    terms = {"connector": "shop", "name": "leads", "to": "user:lead", "allow": ["lookup"]}
    outcomes = [shop.call("admin", "connector_grant", **terms).json()["outcome"] for _ in range(2)]
    shop.call("admin", "connector_grant", connector="shop", name="leads", deny=["refund"]).raise_for_status()

    assert outcomes == ["created", "unchanged"]
    assert shop.all(Grant).filter(name="leads", allow=["lookup"], deny=["refund"]).exists()
    assert code(shop.call("admin", "connector_grant", **terms | {"name": "members"})) == "conflict"
    assert code(shop.call("steward", "connector_grant", **terms)) == "denied"
