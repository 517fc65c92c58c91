import pytest

from apps.connectors.kinds import Document, Listed
from apps.connectors.models import Connector
from apps.graph.extraction import reading, running, tasks
from apps.graph.extraction.models import ExtractionRun
from apps.graph.models import Assertion
from apps.sources import publishing
from apps.sources.models import Source
from tests.support.extracted import assertions, facts, names, settle

BILLING = "# Billing\nOwner: Payments\nDepends on: Ledger"
OWNED = "system:Billing owned_by team:Payments"


def test_the_graph_follows_a_document_from_its_first_sync_to_its_removal(acme):
    acme.add_files({"billing.md": BILLING, "other.md": "Nothing."})
    owned = assertions(acme, "intern").get(predicate="owned_by")
    assert (owned.quote, owned.run_id) == ("Owner: Payments", acme.get(ExtractionRun).pk)
    assert acme.listed("auditor", "extraction-runs")[0]["sources"] == 2

    stored = acme.all(Assertion).count()
    running.queue(owned.source.connector_id, [owned.source_id])
    settle(acme)
    assert acme.all(Assertion).count() == stored

    acme.add_files({"billing.md": BILLING.replace("Payments", "Finance")})
    assert {fact for fact in facts(acme, "intern") if "owned" in fact} == {"system:Billing owned_by team:Finance"}
    acme.add_files({"billing.md": "Gone."})
    assert facts(acme, "intern") == set()
    acme.add_files({"billing.md": BILLING})
    (acme.folder / "docs" / "billing.md").unlink()
    acme.sync()
    assert names(acme, "intern") == {}


def test_publishing_extracts_nothing_and_the_sweep_finds_what_no_message_told_of(acme, monkeypatch):
    acme.add_files({"other.md": "Nothing."})
    connector, woken = acme.get(Connector), []
    publishing.publish(connector, [publishing.Reading(Listed("b.md", ""), Document("Billing", BILLING, ""))])
    assert facts(acme, "intern") == set()
    monkeypatch.setattr(running, "wake", woken.append)
    tasks.sweep_extraction()
    assert connector.pk in woken
    tasks.extract(str(connector.pk))
    assert OWNED in facts(acme, "intern")
    assert running.behind(acme.workspace.pk) == []


def test_an_address_beside_a_name_is_no_second_person(acme):
    acme.add_files({"a.md": "# A\nOwner: Ada Byrne <ada.byrne@x.example>"})
    assert sorted(names(acme, "intern").values()) == ["document:A", "person:Ada Byrne"]


def test_a_turn_that_is_over_leaves_the_rest_for_the_next(acme, monkeypatch):
    acme.add_files({"a.md": BILLING, "b.md": BILLING})
    monkeypatch.setattr(running, "REVISION", 99)
    monkeypatch.setattr(running, "BATCH_CHARACTERS", 1)
    with pytest.raises(publishing.TurnOver):
        running.catch_up(acme.get(Connector).pk, publishing.for_a_turn(0))
    settle(acme)
    assert [run.sources for run in acme.all(ExtractionRun).filter(revision=99)] == [1, 1]


def test_a_document_past_the_limit_is_named_in_its_run(acme, monkeypatch):
    monkeypatch.setattr(reading, "MOST_MENTIONS", 2)
    acme.add_files({"a.md": "OPS-11 OPS-12 OPS-13"})
    assert len(facts(acme, "intern")) == 2
    assert acme.get(ExtractionRun).problems == ["a.md: Only its first 2 facts of one kind were taken."]


def test_links_reach_documents_that_come_later_and_follow_their_titles(acme):
    links = "[1](../b.md#top) [2](/tools/c/) [3](/old-name/) [4](/nowhere/) [5](a.md)"
    acme.add_files({"pages/x/a.md": f"# A\n{links}", "pages/b.md": "# B"})
    assert facts(acme, "intern") == {"document:A links_to document:B"}
    moved = "---\ntitle: D\nredirect_from: [/old-name/]\n---\n"
    acme.add_files({"pages/b.md": "# Bee", "pages/tools/c/index.md": "# C", "pages/d.md": moved})
    assert facts(acme, "intern") == {f"document:A links_to document:{title}" for title in ("Bee", "C", "D")}
    assert acme.found("intern", "redirect old-name")[:1] != ["pages/d.md"]


def test_a_link_tells_nothing_of_a_document_that_its_reader_may_not_read(acme):
    acme.add_files({"a.md": "# A\n[plan](hidden/b.md)", "hidden/b.md": "# Merger"})
    rule = {"name": "hidden", "connector": "docs", "pattern": "hidden/**", "inherits_readers": False}
    acme.apply(source_rules=[rule | {"readers": ["group:finance"]}])
    assert facts(acme, "analyst") == {"document:A links_to document:Merger"}
    assert not assertions(acme, "intern").exists()


def test_the_owner_of_a_source_counts_unless_it_names_its_own(acme):
    acme.add_files({"a.md": "# A", "b.md": "# B\nOwner: Ada Byrne"}, owner="lead")
    assert facts(acme, "intern") == {"document:A owned_by person:lead", "document:B owned_by person:Ada Byrne"}
    acme.apply(connectors=[{"name": "docs", "owner": "deputy"}])
    settle(acme)
    assert "document:A owned_by person:deputy" in facts(acme, "intern")
    source = acme.get(Source, external_id="a.md")
    acme.rest("admin", "PATCH", f"sources/{source.pk}/", {"owner": "intern"}).raise_for_status()
    settle(acme)
    assert "document:A owned_by person:intern" in facts(acme, "intern")
