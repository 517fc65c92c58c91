"""Switches, schedules, cursors, health and the built-in tools."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.adapters import scheduling
from apps.adapters.files import driver as files
from apps.adapters.models import Sync
from apps.connectors.models import Connector
from apps.core.errors import RateLimited, UpstreamDown
from tests.support.company import code
from tests.support.upstream import Status, definition


def refuse(status, **headers):
    def answer(params):
        raise Status(status, {name.replace("_", "-"): value for name, value in headers.items()})

    return answer


def failing(findings):
    return [finding["check"] for finding in findings if not finding["passed"]]


def test_reads_and_writes_are_switched_off_apart(shop, upstream):
    held = shop.hold()
    shop.decide("lead", held)
    shop.apply(connectors=[{"name": "shop", "writes_enabled": False}])
    assert shop.work(held)["status"] == "lapsed"
    assert shop.call("bot", "shop_lookup", order="A-1").status_code == 200

    shop.apply(connectors=[{"name": "shop", "writes_enabled": True, "reads_enabled": False}])
    assert "Reads from shop are switched off" in shop.call("bot", "shop_lookup", order="A-1").text
    shop.hold()
    assert len(upstream.calls) == 1


def test_staff_list_inspect_and_schedule_connectors_and_read_their_events(shop):
    shop.call("bot", "shop_lookup", order="private-order")
    [listed] = shop.call("auditor", "connector_list").json()["connectors"]
    details = shop.call("auditor", "connector_get", connector="shop").json()
    assert details["last_good_read"] > listed["synced_at"]
    assert [tool["capability"] for tool in details["tools"]] == ["read", "write"]

    events = shop.call("steward", "connector_events", connector="shop", limit=1)
    assert [(event["type"], event["principal"]) for event in events.json()["events"]] == [("call.succeeded", "bot")]
    assert "private-order" not in events.text

    scheduled = shop.call("steward", "connector_schedule", connector="shop", sync_every="2h").json()
    assert scheduled["next_sync_at"] > listed["next_sync_at"]
    for wrong in ("often", "5s"):
        assert code(shop.call("steward", "connector_schedule", connector="shop", sync_every=wrong)) == "invalid"
    assert code(shop.call("analyst", "connector_list")) == "denied"
    assert code(shop.call("auditor", "connector_test", connector="shop")) == "denied"


def test_the_history_has_an_entry_for_each_change_of_health(shop, upstream):
    listing = upstream.on_list
    shop.sync("shop")
    upstream.on_list = refuse(401)
    assert not shop.call("steward", "connector_test", connector="shop").json()["works"]
    upstream.on_list, upstream.tools = listing, [definition("lookup", description="Other.")]
    assert shop.call("steward", "connector_test", connector="shop").json()["works"]

    history = [failing(check["findings"]) for check in shop.listed("auditor", "health-checks")]
    assert (history[0], history[1], history[-1]) == (["schemas", "permissions"], ["connection", "credentials"], [])
    assert history.count([]) == 1


def test_a_rate_limited_system_is_left_alone_by_calls_and_syncs(shop, upstream):
    upstream.on_call = refuse(429, Retry_After="1200")
    answers = [shop.call("bot", "shop_lookup", order="A-1") for _ in range(3)]
    assert {code(answer) for answer in answers} == {"rate_limited"}
    assert 1100 < answers[-1].json()["retry_after"] <= 1200
    asked = len(upstream.headers_seen)

    shop.all(Connector).update(checked_at=timezone.now() - timedelta(hours=1))
    scheduling.sweep()
    assert not shop.all(Sync).filter(finished_at=None).exists()
    assert "limiting its rate" in shop.sync("shop").error
    assert (len(upstream.calls), len(upstream.headers_seen)) == (1, asked)
    assert failing(shop.call("auditor", "connector_get", connector="shop").json()["checks"]) == ["rate limit"]

    shop.all(Connector).update(backoff_until=timezone.now())
    scheduling.sweep()
    assert shop.all(Sync).filter(finished_at=None).exists()


def test_an_approved_write_waits_out_a_short_back_off(shop, upstream):
    held = shop.hold()
    shop.decide("lead", held)
    upstream.on_call = refuse(429, Retry_After="1")
    shop.call("bot", "shop_lookup", order="A-1")
    until, times = shop.get(Connector).backoff_until, []
    upstream.on_call = lambda params: times.append(timezone.now()) or upstream.echo(params)
    assert shop.work(held)["status"] == "succeeded"
    assert times[0] > until - timedelta(seconds=0.5)


@pytest.fixture
def faults(monkeypatch):
    """Makes the folder driver keep cursors, and fail at `listing` or at a file's name."""
    faults, list_documents, read_document = {}, files.list_documents, files.read_document

    def listing(link):
        link.cursors["listings"] = str(int(link.cursors.get("listings", 0)) + 1)
        yield from list_documents(link)
        if "listing" in faults:
            raise faults["listing"]

    def reading(link, name):
        if name in faults:
            raise faults[name]
        link.cursors["read"] = name
        return read_document(link, name)

    monkeypatch.setattr(files, "list_documents", listing)
    monkeypatch.setattr(files, "read_document", reading)
    return faults


def test_cursors_advance_only_with_what_is_stored(acme, faults):
    acme.add_files({"a.md": "Apples"})
    assert acme.get(Connector).cursors == {"listings": "1", "read": "a.md"}

    faults["listing"] = UpstreamDown("Page 2 is missing.")
    assert acme.add_files({"b.md": "Beans", "c.md": "Corn"}).status == "failed"
    assert acme.get(Connector).cursors == {"listings": "1", "read": "a.md"}

    faults["c.md"] = RateLimited("Slow down.", retry_after=0)
    del faults["listing"]
    assert acme.sync().status == "failed"
    assert acme.get(Connector).cursors == {"listings": "1", "read": "b.md"}

    faults.clear()
    assert acme.sync().added == 1
    assert acme.get(Connector).cursors == {"listings": "2", "read": "c.md"}


def test_an_agent_changes_a_schedule_only_once_a_person_approves(shop):
    grant = {"name": "plan", "to": "user:steward", "allow": ["connector_schedule"], "scopes": ["admin"]}
    shop.apply(grants=[grant], users=[{"name": "lead", "roles": ["approver", "steward"]}])
    agent = shop.new_token("steward", "planner", scopes=["read", "admin"])
    held = shop.call(agent, "connector_schedule", connector="shop", sync_every="3d").json()
    assert shop.get(Connector).sync_every == timedelta(minutes=15)
    shop.decide("lead", held).raise_for_status()
    assert shop.work(held, agent)["status"] == "succeeded"
    assert shop.get(Connector).sync_every == timedelta(days=3)
