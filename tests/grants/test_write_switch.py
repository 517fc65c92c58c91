from apps.identity import actors
from tests.support.company import code


def test_the_switch_stops_writes_in_one_workspace_at_once_and_leaves_reads(shop, other, upstream, monkeypatch):
    other.connect(upstream.url)
    shop.hold()
    monkeypatch.setattr(actors, "seems_current", lambda actor: True)  # only the database can tell

    assert shop.call("admin", "writes_suspend", reason="Incident").json()["suspended"]

    refused = shop.call("bot", "shop_refund", order="A-2").json()
    assert "suspended" in refused["detail"]
    assert "Incident" not in str(refused)
    assert shop.call("bot", "shop_lookup", order="A-1").status_code == 200
    assert shop.call("auditor", "writes_status").json()["by"] == "admin"
    assert "suspended all writes" in str(shop.apply().warnings)
    other.hold()
    shop.call("admin", "writes_resume")
    shop.hold(order="A-2")
    assert [event.type for event in shop.events(type__startswith="writes.")] == ["writes.suspended", "writes.resumed"]


def test_an_approved_call_does_not_run_while_writes_are_suspended(shop, upstream):
    held = shop.hold()
    shop.decide("lead", held)
    shop.call("admin", "writes_suspend")

    state = shop.work(held)

    assert (state["status"], upstream.calls) == ("lapsed", [])
    assert "suspended" in state["detail"]


def test_only_an_admin_switches_and_an_agents_own_writes_stop_too(shop):
    shop.apply(grants=[{"name": "wide", "to": "everyone", "allow": ["*"], "scopes": ["read", "write", "admin"]}])
    assert {code(shop.call(who, "writes_suspend")) for who in ("steward", "auditor", "bot")} == {"denied"}
    form = {"workspace": shop.workspace.pk}
    assert shop.browser("lead").post("/access/writes/", form).status_code == 403
    shop.browser("auditor").post("/access/writes/", form)
    shop.browser("admin").post("/access/writes/", {"workspace": "another"})
    assert not shop.call("admin", "writes_status").json()["suspended"]

    shop.browser("admin").post("/access/writes/", form)

    assert shop.mcp("admin").call("writes_resume").structured_content["code"] == "denied"
    assert [shop.call(who, "connector_sync", connector="shop").status_code for who in ("admin+a", "admin")] == [
        403,
        200,
    ]
