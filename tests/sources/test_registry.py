from django.utils import timezone

from apps.notices.models import Notice
from apps.sources import reporting, watching
from apps.sources.models import Source
from tests.support.company import code

FILES = {"open.txt": "Parking is free.", "plans/merger.txt": "Buy the rival.", "plans/empty.txt": ""}


def furnish(acme, shelf):
    acme.add_files(FILES)
    shelf.rule("plans", "plans/", readers=["user:lead"], owner="analyst", domain="Strategy", freshness_sla="10m")


def paths(answer):
    return [source["external_id"] for source in answer["sources"]]


def test_lists_and_counts_hold_only_what_the_caller_may_see(acme, shelf):
    furnish(acme, shelf)
    shelf.last_synced(minutes=20)
    assert paths(shelf.ask("steward", "source_stale")) == ["plans/merger.txt"]
    health = shelf.ask("steward", "source_health")
    assert [health[name] for name in ("total", "failing", "stale", "ownerless")] == [3, 1, 1, 1]
    assert paths(health) == ["plans/empty.txt"]

    health = shelf.ask("intern", "source_health")
    assert [health[name] for name in ("total", "failing", "stale", "ownerless")] == [1, 0, 0, 1]
    assert paths(shelf.ask("intern", "source_list", domain="strategy")) == []
    for tool in ("source_get", "source_events"):
        assert code(acme.call("intern", tool, source_id=str(shelf.source("plans/merger.txt").pk))) == "not_found"
    assert "plans/" not in acme.browser("intern").get("/sources/health/?trouble=stale").text


def test_the_filters_agree_in_the_tool_the_api_and_admin(acme, shelf):
    furnish(acme, shelf)
    shelf.edit("open.txt", trust="unverified")
    shelf.last_synced(minutes=35)
    browser = acme.browser("steward")
    for wanted, expected in [
        ({"staleness": "expired"}, ["plans/merger.txt"]),
        ({"staleness": "fresh"}, ["open.txt"]),
        ({"health": "failing"}, ["plans/empty.txt"]),
        ({"ownerless": "true"}, ["open.txt"]),
        ({"domain": "strategy"}, ["plans/empty.txt", "plans/merger.txt"]),
        ({"trust": "unverified"}, ["open.txt"]),
        ({"kind": "table"}, []),
    ]:
        assert paths(shelf.ask("steward", "source_list", **wanted)) == expected
        assert [row["external_id"] for row in acme.listed("steward", "sources", **wanted)] == expected
        assert list(map(str, browser.get("/admin/sources/source/", wanted).context["cl"].result_list)) == expected

    first = shelf.ask("steward", "source_list", limit=2)
    rest = shelf.ask("steward", "source_list", limit=2, after=first["next_after"])
    assert (paths(first) + paths(rest), rest["next_after"]) == (sorted(FILES), None)
    assert code(acme.call("steward", "source_list", after="elsewhere")) == "invalid"


def test_an_owner_sees_the_record_and_its_readings_but_not_the_content(acme, shelf):
    furnish(acme, shelf)
    shelf.edit("plans/merger.txt", readers=["user:lead", "user:deputy"])
    source = shelf.source("plans/merger.txt")
    assert shelf.record("plans/merger.txt", "lead")["last_read_at"] is None
    shelf.ask("lead", "source_read", version_id=str(source.current_id))

    record = shelf.record("plans/merger.txt", "analyst")
    assert (record["owner"], record["title"], record["versions"]) == ("analyst", None, [])
    assert record["last_read_at"]
    assert code(acme.call("analyst", "source_read", version_id=str(source.current_id))) == "not_found"
    assert code(acme.call("analyst+helper", "source_get", source_id=str(source.pk))) == "not_found"
    assert "read through source_read" in acme.browser("analyst").get(f"/sources/{source.pk}/").text
    for who, seen in {"analyst": ["lead"], "auditor": ["lead"], "lead": ["lead"], "deputy": []}.items():
        events = shelf.ask(who, "source_events", source_id=str(source.pk), which="access")["events"]
        assert [event["by"] for event in events] == seen


def test_owners_get_one_notice_for_each_turn_for_the_worse_and_changes_are_events(acme, shelf):
    furnish(acme, shelf)
    acme.add_files({"plans/sale.txt": "Sell the shed."})
    for minutes in (20, 21, 40, 0):
        shelf.last_synced(minutes=minutes)
        watching.watch(acme.workspace.pk)
        if minutes == 20:
            assert "2 sources are stale" in acme.browser("steward").get("/admin/").text

    [notice] = acme.all(Notice).filter(topic="source.unhealthy")
    assert (notice.recipient.name, notice.subject) == ("analyst", "Of your sources, 2 have gone stale and 1 has failed")
    asked = {"source_id": str(shelf.source("plans/sale.txt").pk), "which": "health", "limit": 3}
    first = shelf.ask("lead", "source_events", **asked)
    events = first["events"] + shelf.ask("lead", "source_events", **asked, before=first["next_before"])["events"]
    assert [event["type"].partition(".")[2] for event in events] == ["fresh", "expired", "stale", "published"]

    shelf.last_synced(minutes=50)
    watching.watch(acme.workspace.pk)
    told = acme.all(Notice).filter(subject="Of the sources with no owner, 1 has gone stale")
    assert {notice.recipient.name for notice in told} == {"admin", "steward"}


def test_the_report_is_an_artifact_for_staff_that_changes_only_with_its_findings(acme, shelf):
    assert reporting.report(acme.workspace.pk) is None
    furnish(acme, shelf)
    first = reporting.report(acme.workspace.pk)
    assert reporting.report(acme.workspace.pk).pk == first.pk
    shelf.last_synced(minutes=20)
    second = {"version_id": str(reporting.report(acme.workspace.pk).pk)}

    text = shelf.ask("auditor", "source_read", **second)["text"]
    assert ("Stale: 1" in text, "docs: open.txt" in text, "plans/" in text) == (True, True, False)
    assert code(acme.call("lead", "source_read", **second)) == "not_found"
    acme.apply(users=[{"name": "auditor", "roles": []}])
    assert code(acme.call("auditor", "source_read", **second)) == "not_found"


def test_staff_preview_what_a_principal_reaches_and_why(acme, shelf):
    furnish(acme, shelf)
    shelf.edit("open.txt", sensitivity="confidential")

    def why(principal, **asked):
        found = shelf.ask("auditor", "source_reach", principal=principal, **asked)
        return {source["external_id"]: source["why"] for source in found["sources"]}

    assert list(why("lead", readable=True)) == shelf.readable("lead") == ["open.txt", "plans/merger.txt"]
    barred = why("intern", readable=False)
    assert barred["open.txt"] == "Not cleared for confidential, set on the source."
    assert barred["plans/merger.txt"] == "Not among its readers (user:lead), set by the rule plans."

    acme.token("lead+helper")
    agent = next(one["name"] for one in acme.listed("admin", "principals") if one["acts_for"])
    assert list(why(agent, readable=True)) == shelf.readable("lead+helper")
    acme.all(Source).filter(external_id="plans/merger.txt").update(quarantined_at=timezone.now())
    assert why("lead")["plans/merger.txt"] == "It is quarantined."
    acme.apply(grants=[{"name": "no", "to": "user:lead", "deny": ["search"]}])
    assert "may not call search" in shelf.ask("auditor", "source_reach", principal="lead")["obstacles"][0]
    acme.apply(users=[{"name": "lead", "suspended": True}])
    assert why(agent, readable=True) == {}
    assert code(acme.call("intern", "source_reach", principal="intern")) == "denied"
