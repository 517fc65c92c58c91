from datetime import timedelta

import pytest
from django.utils import timezone

from apps.gate import attempts
from apps.identity import actors
from apps.identity.models import Token
from tests.support.company import code
from tests.support.servers import at_once


def test_a_granted_read_reaches_the_upstream_and_is_recorded(shop, upstream):
    answer = shop.call("bot", "shop_lookup", order="A-1")

    assert answer.json() == {
        "content": [{"type": "text", "text": '{"order": "A-1"}'}],
        "structuredContent": {"order": "A-1"},
        "isError": False,
    }
    events = shop.events(call_id=answer.headers["Cortex-Call-Id"])
    assert [event.type for event in events] == ["call.started", "call.succeeded"]
    assert "shop-bot" in events[0].payload
    assert len(upstream.calls) == 1


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"grants": [{"name": "shop-bot", "allow": ["refund"]}]}, "No grant allows"),
        ({"grants": [{"name": "shop-bot", "scopes": ["write"]}]}, "No grant allows"),
        ({"grants": [{"name": "shop-bot", "expires_at": "2020-01-01T00:00Z"}]}, "No grant allows"),
        ({"grants": [{"name": "shop-bot", "deny": ["look*"]}]}, "shop-bot denies"),
        ({"grants": [{"name": "shop-bot", "deny": ["LookUp"]}]}, "shop-bot denies"),
        ({"grants": [{"name": "stop", "to": "group:finance", "deny": ["shop_*"]}]}, "stop denies"),
        ({"service_accounts": [{"name": "bot", "groups": []}]}, "not among the readers"),
        ({"connectors": [{"name": "shop", "readers": []}]}, "not among the readers"),
        ({"connectors": [{"name": "shop", "sensitivity": "confidential"}]}, "confidential clearance"),
        ({"connectors": [{"name": "shop", "enabled": False}]}, "switched off"),
        ({"connectors": [{"name": "shop", "tools": {"lookup": {"enabled": False}}}]}, "disabled"),
        ({"connectors": [{"name": "shop", "tools": {"lookup": {"sensitivity": "restricted"}}}]}, "clearance"),
    ],
)
def test_a_change_in_another_process_counts_on_the_next_call(shop, upstream, monkeypatch, change, reason):
    assert shop.call("bot", "shop_lookup", order="A-1").status_code == 200
    monkeypatch.setattr(actors, "seems_current", lambda actor: True)  # only the database can tell
    shop.apply(**change)

    refused = shop.call("bot", "shop_lookup", order="A-2")

    assert code(refused) == "denied"
    assert reason in refused.json()["detail"]
    assert len(upstream.calls) == 1
    assert len(shop.events(type="call.denied", tool="shop_lookup")) == 1


def test_a_new_grant_counts_on_the_next_call(shop):
    assert code(shop.call("lead", "shop_lookup", order="A-1")) == "denied"
    shop.apply(grants=[{"name": "lead", "to": "user:lead", "connector": "shop", "allow": ["shop_lookup"]}])
    assert shop.call("lead", "shop_lookup", order="A-1").status_code == 200


def test_a_grant_without_a_connector_opens_no_connector(shop):
    shop.apply(grants=[{"name": "wide", "to": "everyone", "allow": ["*"], "scopes": ["read", "write", "admin"]}])
    assert code(shop.call("lead", "shop_lookup", order="A-1")) == "denied"


def test_a_grant_expires_without_any_change(shop, monkeypatch):
    soon = timezone.now() + timedelta(hours=1)
    shop.apply(grants=[{"name": "shop-bot", "expires_at": soon.isoformat()}])
    assert shop.call("bot", "shop_lookup", order="A-1").status_code == 200
    monkeypatch.setattr(timezone, "now", lambda: soon)
    assert code(shop.call("bot", "shop_lookup", order="A-1")) == "denied"


@pytest.mark.parametrize("tool", ["shop_lookup", "shop_refund", "search", "no_such_tool"])
def test_a_revoked_token_is_refused_at_once(shop, upstream, monkeypatch, tool):
    arguments = {"query": "x"} if tool == "search" else {"order": "A-1"}
    shop.call("bot", tool, **arguments)
    monkeypatch.setattr(actors, "seems_current", lambda actor: True)
    shop.all(Token).update(revoked=True)
    upstream.calls.clear()

    assert code(shop.call("bot", tool, **arguments)) == "unauthenticated"
    assert code(shop.rest("bot", "GET", "tools/")) == "unauthenticated"
    assert upstream.calls == []


def test_an_agent_has_only_what_its_person_has_and_can_be_limited_further(shop):
    assert shop.call("analyst+editor", "shop_lookup", order="A-1").status_code == 200
    assert code(shop.call("intern+editor", "shop_lookup", order="A-1")) == "denied"

    shop.apply(
        grants=[
            {"name": "own", "to": "agent:intern+editor", "connector": "shop", "allow": ["*"]},
            {"name": "narrow", "to": "agent:analyst+editor", "deny": ["lookup"]},
        ]
    )

    assert code(shop.call("intern+editor", "shop_lookup", order="A-1")) == "denied"
    assert code(shop.call("analyst+editor", "shop_lookup", order="A-1")) == "denied"
    assert shop.call("analyst", "shop_lookup", order="A-1").status_code == 200


def test_a_token_does_only_what_its_scopes_allow(shop):
    reader = shop.new_token("bot", scopes=["read"])
    assert shop.call(reader, "shop_lookup", order="A-1").status_code == 200
    assert "write scope" in shop.call(reader, "shop_refund", order="A-1").json()["detail"]


def test_a_tool_for_managers_needs_the_role_and_an_agent_needs_a_grant_too(shop):
    def statuses():
        return [
            shop.call(who, "connector_sync", connector="shop").status_code for who in ("steward", "steward+a", "bot")
        ]

    assert statuses() == [200, 403, 403]
    shop.apply(grants=[{"name": "sync", "to": "everyone", "allow": ["connector_sync"]}])
    assert statuses() == [200, 200, 403]


def test_an_error_while_deciding_means_no(shop, upstream, monkeypatch):
    monkeypatch.setattr(attempts, "decide", lambda *arguments: 1 / 0)
    assert code(shop.call("bot", "shop_lookup", order="A-1")) == "denied"
    assert upstream.calls == []


def test_nothing_is_sent_if_the_ledger_cannot_be_written(shop, upstream, monkeypatch):
    shop.token("bot")
    monkeypatch.setattr("apps.ledger.recording._APPEND", "SELECT 1 / 0")
    assert shop.call("bot", "shop_lookup", order="A-1").status_code == 500
    assert shop.call("bot", "search", query="x").status_code == 500
    assert upstream.calls == []


def test_calls_and_changes_of_policy_do_not_block_each_other(shop):
    shop.token("bot")

    def churn():
        return [shop.apply(groups=[f"g{n}"], users=[{"name": "intern", "groups": [f"g{n}"]}]) for n in range(10)]

    def traffic():
        return {shop.call("bot", "shop_lookup", order="A-1").status_code for _ in range(20)}

    assert at_once(churn, traffic, traffic)[1:] == [{200}, {200}]
