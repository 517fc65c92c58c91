import uuid
from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from apps.approvals import exhibits
from apps.core import sql
from apps.core.actor import Capability
from apps.core.registry import BUILTINS, Builtin, Evidence, Input, Output
from apps.gate import evidence
from apps.gate.models import Call
from apps.notices.models import Notice
from apps.provenance.quarantine import impose
from apps.sources.models import Source, SourceVersion
from tests.support.company import code
from tests.support.evidence import ask_naming, derive, quarantine, read, release, source_of, version_of
from tests.support.policies import request_of, under_policy
from tests.support.servers import at_once, eventually

TRACE = {"traceparent": f"00-{'a1' * 16}-{'b2' * 8}-01"}


def exhibits_of(company, held, who="lead"):
    return company.rest(who, "GET", f"approvals/{held['approval_id']}/evidence/").raise_for_status().json()


def states(shown):
    return [(item["citation"]["label"], item["named"], item["state"]) for item in shown["items"]]


def test_a_quarantine_lapses_the_calls_that_relied_on_the_source_and_no_others(office, upstream):
    before_reading = office.hold(order="early")
    read(office, "bot", "refunds.md")
    pending, approved = office.hold(order="pending"), office.hold(order="approved")
    office.decide("lead", approved)
    named = ask_naming(office, version_of(office, "refunds.md"), who="analyst").json()
    read(office, "analyst", "leave.md")

    assert quarantine(office, "refunds.md").json() == {"lapsed": 3, "copies": 0}

    assert [office.work(held)["status"] for held in (before_reading, pending, approved)] == ["held", "lapsed", "lapsed"]
    assert "quarantined" in office.state(named, "analyst")["detail"]
    assert upstream.calls == []


def test_a_reading_counts_for_an_hour_or_throughout_its_trace(office):
    read(office, "bot", "refunds.md", TRACE)
    elsewhere, in_trace = office.hold(), ask_naming(office, order="B", **TRACE).json()
    office.all(Call).update(evidence_at=timezone.now() + timedelta(minutes=61))

    quarantine(office, "refunds.md")

    assert [office.state(held)["status"] for held in (elsewhere, in_trace)] == ["held", "lapsed"]


@pytest.mark.parametrize("state", ["changed", "removed"])
def test_a_change_lapses_what_names_the_source_and_is_shown_to_approvers_of_what_only_saw_it(office, state):
    under_policy(office, bulk=True)
    read(office, "bot", "refunds.md")
    old = version_of(office, "refunds.md")
    seen, named = office.hold(), ask_naming(office, old, order="B").json()
    unrelated = ask_naming(office, version_of(office, "leave.md"), who="analyst", order="C").json()

    if state == "removed":
        (office.folder / "docs/refunds.md").unlink()
    office.add_files({"refunds.md": "Refunds take a month now."} if state == "changed" else {})

    assert office.state(named)["status"] == "lapsed"
    assert states(exhibits_of(office, seen)) == [("docs: refunds.md, version 1", False, state)]
    assert code(ask_naming(office, old, order="D")) == "stale_evidence"
    browser = office.browser("lead")
    assert "no longer holds" in browser.get(f"/approvals/{seen['approval_id']}/").text
    chosen = [seen["approval_id"], unrelated["approval_id"]]
    browser.post("/approvals/triage/", {"chosen": chosen, "decision": "approve"})
    assert [request_of(office, held)["status"] for held in (seen, unrelated)] == ["pending", "approved"]
    office.decide("lead", seen)
    assert office.work(seen)["status"] == "succeeded"


@pytest.mark.parametrize("how", ["quarantined", "replaced", "closed"])
def test_the_evidence_is_checked_again_as_the_approval_is_used(office, upstream, how):
    held = ask_naming(office, version_of(office, "refunds.md")).json()
    office.decide("lead", held)
    source = office.all(Source).filter(external_id="refunds.md")
    if how == "replaced":
        SourceVersion.objects.filter(source__in=source).update(valid_until=timezone.now())
    else:
        source.update(**{"quarantined_at": timezone.now()} if how == "quarantined" else {"inherits_readers": False})

    assert office.work(held)["status"] == "lapsed"
    assert upstream.calls == []


def test_a_call_that_arrives_during_a_quarantine_waits_for_it(office, upstream):
    under_policy(office, unattended=True)
    read(office, "bot", "refunds.md")
    answers, began = [], []

    def slow_quarantine():
        with transaction.atomic():
            began.append(impose(office.actor("steward"), source_of(office, "refunds.md").pk, "Poisoned"))
            eventually(lambda: sql.query("SELECT 1 FROM pg_locks WHERE NOT granted AND mode = 'ShareLock'") or answers)

    def write():
        eventually(lambda: began)
        answers.append(office.call("bot", "shop_refund", order="A-1"))

    at_once(slow_quarantine, write)

    assert answers[0].status_code == 202
    assert upstream.calls == []


def test_after_a_quarantine_its_readers_writes_need_a_person_who_may_then_approve(office):
    under_policy(office, unattended=True)
    derive(office, "digest", "refunds.md")
    read(office, "bot", "digest")
    assert office.call("bot", "shop_refund", order="before").status_code == 200
    quarantine(office, "refunds.md")

    held = office.hold()

    assert evidence.TAINTED in held["reason"]
    assert [state for *_, state in states(exhibits_of(office, held))] == ["quarantined"]
    assert office.call("analyst", "shop_refund", order="unread").status_code == 200
    office.decide("lead", held)
    assert office.work(held)["status"] == "succeeded"
    release(office, "refunds.md").raise_for_status()
    assert office.call("bot", "shop_refund", order="after").status_code == 200


def test_approvers_see_the_evidence_that_they_may_read_and_must_read_what_is_named(office, upstream):
    read(office, "bot", "leave.md")
    held = ask_naming(office, version_of(office, "margins.md")).json()

    assert states(exhibits_of(office, held)) == [
        ("books: margins.md, version 1", True, "current"),
        ("docs: leave.md, version 1", False, "current"),
    ]
    partial = exhibits_of(office, held, "deputy")
    assert (len(partial["items"]), partial["not_listed"], partial["has_unreadable"]) == (1, 0, True)
    page = office.browser("deputy").get(f"/approvals/{held['approval_id']}/").text
    assert "margins" not in page
    assert 'value="approve"' not in page
    assert code(office.decide("deputy", held)) == "denied"
    assert code(office.rest("admin", "GET", f"approvals/{held['approval_id']}/evidence/")) == "denied"

    office.decide("lead", held).raise_for_status()
    office.apply(connectors=[{"name": "books", "readers": ["service:bot"]}])
    assert office.work(held)["status"] == "lapsed"
    assert "may read the evidence" in ask_naming(office, version_of(office, "margins.md"), order="B").json()["reason"]
    assert upstream.calls == []


def test_a_long_list_is_cut_with_what_has_changed_first_and_all_of_it_still_counts(office, monkeypatch):
    monkeypatch.setattr(exhibits, "MOST_INFERRED", 1)
    for name in ("leave.md", "refunds.md", "margins.md"):
        read(office, "bot", name)
    held = office.hold()
    office.add_files({"refunds.md": "Refunds take a month now."})

    shown = exhibits_of(office, held)

    assert (states(shown), shown["not_listed"]) == ([("docs: refunds.md, version 1", False, "changed")], 2)
    assert quarantine(office, "leave.md").json() == {"lapsed": 1, "copies": 0}


def test_named_evidence_must_be_readable_and_stays_with_repeats_and_edits(office):
    refunds, leave, margins = (version_of(office, name) for name in ("refunds.md", "leave.md", "margins.md"))
    for named in (["refunds.md"], [str(uuid.uuid4())], [margins], [refunds] * 101):
        assert code(ask_naming(office, *named, who="analyst")) == "invalid"

    held = office.mcp("bot").call("shop_refund", meta={"evidence": [refunds]}, order="A-1").structured_content

    assert ask_naming(office, refunds).json()["call_id"] == held["call_id"]
    assert code(ask_naming(office, leave)) == "conflict"
    edited = office.rest("lead", "POST", f"approvals/{held['approval_id']}/edit/", {"arguments": {"order": "A-2"}})
    office.add_files({"refunds.md": "Refunds take a month now."})
    assert office.state(edited.json())["status"] == "lapsed"


class Excerpt(Output):
    text: str


def test_a_built_in_write_follows_its_sources_too(office, monkeypatch):
    drawn = Evidence(source_versions=[source_of(office, "refunds.md").current_id])

    def excerpt(actor, arguments):
        return Excerpt(text="Refunds take a week.").drawn_from(drawn)

    tool = Builtin(
        name="excerpt", capability=Capability.WRITE, handler=excerpt, input_model=Input, output_model=Excerpt
    )
    monkeypatch.setitem(BUILTINS, "excerpt", tool)
    office.apply(grants=[{"name": "excerpts", "to": "service:bot", "allow": ["excerpt"]}])
    first = {"call_id": office.call("bot", "excerpt", key="once").raise_for_status().headers["Cortex-Call-Id"]}
    assert office.state(first)["result"] == {"text": "Refunds take a week."}
    assert "a week" not in str(office.listed("steward", "events"))

    quarantine(office, "refunds.md")

    assert office.state(first)["result"] is None
    assert code(office.call("bot", "excerpt", key="once")) == "denied"
    assert office.call("bot", "excerpt").status_code == 202


def test_strict_freshness_binds_named_evidence_and_approvers_see_what_is_stale(office, upstream):
    version = version_of(office, "refunds.md")
    held = ask_naming(office, version).json()
    office.all(Source).update(freshness_sla=timedelta(microseconds=1))
    assert exhibits_of(office, held)["items"][0]["state"] == "stale"
    office.decide("lead", held)

    office.all(Source).update(strict_freshness=True)

    assert code(ask_naming(office, version, order="B")) == "stale_evidence"
    assert (office.work(held)["status"], upstream.calls) == ("lapsed", [])


def test_a_quarantine_takes_the_copies_that_exist_unless_told_not_to(office):
    office.add_files({"copy.md": "Refunds take a week.", "twin.md": "Leave is thirty days."})
    read(office, "bot", "copy.md")
    office.hold()
    assert "copy.md" in office.browser("steward").get(f"/sources/{source_of(office, 'refunds.md').pk}/quarantine/").text
    assert quarantine(office, "refunds.md").json() == {"lapsed": 1, "copies": 1}
    alone = {"source_id": str(source_of(office, "leave.md").pk), "reason": "Wrong", "with_copies": False}
    assert office.call("steward", "source_quarantine", **alone).json()["copies"] == 0


@pytest.mark.parametrize("original", [None, "Refunds are under review."])
def test_a_sync_that_finds_quarantined_text_elsewhere_lapses_calls_and_tells_the_owner(office, original):
    office.all(Source).update(owner=office.actor("lead").principal.id)
    read(office, "bot", "leave.md")
    held = office.hold()
    quarantine(office, "refunds.md")
    (office.folder / "docs/refunds.md").unlink()
    if original:
        office.add_files({"refunds.md": original})

    office.add_files({"leave.md": "Refunds take a week." + ("" if original else "\nAsk us."), "new.md": "Hello all."})

    assert [source_of(office, name).status for name in ("leave.md", "new.md")] == ["quarantined", "current"]
    assert office.state(held)["status"] == "lapsed"
    assert office.all(Notice).filter(path__contains=str(source_of(office, "leave.md").pk)).exists()
