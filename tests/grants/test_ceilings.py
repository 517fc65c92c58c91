from datetime import timedelta

import pytest
from django.utils import timezone

from apps.core.actor import Surface
from apps.core.models import Exposure, PolicyCounter
from apps.gate import calling
from apps.grants import ceilings, policy
from apps.grants.decision import decide
from apps.sources.models import SourceVersion

AGENT = "analyst+editor"


@pytest.fixture
def plans(shop):
    """The analyst may read a confidential plan; the shop's ceiling is internal."""
    shop.add_files({"merger.md": "We buy Initech."}, "plans", ["group:finance"], sensitivity="confidential")
    return shop


def look_up(shop, who=AGENT, order="A-1"):
    return shop.call(who, "shop_lookup", order=order)


def test_a_read_is_held_after_the_agent_has_read_above_the_ceiling(plans, upstream):
    assert look_up(plans).status_code == 200
    read = plans.call(AGENT, "search", query="Initech").headers["Cortex-Call-Id"]

    held = look_up(plans, order="Initech").json()

    assert "confidential content with search at" in held["reason"]
    assert read in held["reason"]
    assert "merger" not in held["reason"]
    assert len(upstream.calls) == 1
    agent = ceilings.with_reading(plans.actor(AGENT))
    present = policy.current(agent)
    assert decide(present, agent, present.tools["shop_refund"], timezone.now(), {}).needs_person
    plans.decide("lead", held)
    assert plans.work(held, AGENT)["status"] == "succeeded"


def test_a_held_write_names_the_read_too(plans):
    plans.call(AGENT, "source_read", version_id=str(plans.get(SourceVersion).pk))
    assert "with source_read" in plans.hold(AGENT)["reason"]


def test_only_the_agent_that_read_is_held_and_a_persons_token_over_mcp_is_an_agent(plans):
    plans.token(AGENT)
    plans.search("analyst", "Initech")
    assert not plans.mcp("analyst").call("shop_lookup", order="A-1").is_error

    plans.mcp("analyst").call("search", query="Initech")

    assert plans.mcp("analyst").call("shop_lookup", order="A-1").structured_content["status"] == "held"
    assert [look_up(plans, who).status_code for who in ("analyst", AGENT)] == [200, 200]


def test_a_higher_ceiling_lets_the_call_through(plans):
    plans.search(AGENT, "Initech")
    plans.apply(connectors=[{"name": "shop", "ceiling": "confidential"}])
    assert look_up(plans).status_code == 200


def test_the_hour_runs_from_the_last_read(plans, monkeypatch):
    start = timezone.now()

    def after(minutes):
        monkeypatch.setattr(timezone, "now", lambda: start + timedelta(minutes=minutes))

    plans.search(AGENT, "Initech")
    after(30)
    plans.search(AGENT, "Initech")
    after(89.9)
    assert look_up(plans).status_code == 202
    after(91.1)
    assert look_up(plans).status_code == 200


def test_a_connectors_result_counts_when_it_is_relayed_and_when_it_is_fetched_later(shop, upstream):
    shop.connect(upstream.url, "vault", sensitivity="confidential")
    assert [shop.call(AGENT, "vault_lookup", order="A-1").status_code for _ in range(2)] == [200, 200]
    assert "with vault_lookup" in look_up(shop).json()["reason"]

    held = shop.hold(AGENT, "vault_refund")
    shop.decide("lead", held)
    shop.work(held, "analyst")
    Exposure.objects.filter(principal_id=shop.actor(AGENT).principal.id).delete()  # as if the hour had passed
    assert look_up(shop, order="A-2").status_code == 200
    shop.state(held, AGENT)
    assert "with call_get" in look_up(shop, order="A-3").json()["reason"]


def test_an_allowed_read_is_two_statements_and_leaves_the_policy_counter_alone(shop, monkeypatch):
    bot = shop.actor("bot", Surface.REST)
    calling.call(bot, "shop_lookup", {"order": "A-1"})
    mark = Exposure.objects.get(principal_id=bot.principal.id)
    statements, run = [], calling.sql.aquery
    monkeypatch.setattr(calling.sql, "aquery", lambda *given: statements.append(given[0]) or run(*given))
    monkeypatch.setattr(calling, "in_thread", None)

    calling.call(bot, "shop_lookup", {"order": "A-1"})

    assert ["INSERT INTO ledger_event" in statement for statement in statements] == [True, True]
    assert PolicyCounter.read(bot.workspace_id) == bot.policy_version
    assert Exposure.objects.get(principal_id=bot.principal.id).call_id == mark.call_id
