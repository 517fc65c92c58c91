from datetime import timedelta

import pytest
from django.utils import timezone

from apps.connectors.models import Connector
from apps.sources.models import Source
from tests.support.company import code


@pytest.fixture
def docs(acme):
    acme.add_files({"a.md": "# First\nOne.", "team/b.md": "Two.", "team/pay.md": "Salaries.", "teams.txt": "Three."})
    acme.apply(grants=[{"name": "docs", "to": "everyone", "connector": "docs", "allow": ["*"]}])
    return acme


def answer(company, who, tool, **arguments):
    return company.call(who, tool, **arguments).raise_for_status().json()["structuredContent"]


def paths(company, who, **arguments):
    return [file["path"] for file in answer(company, who, "docs_list", **arguments)["files"]]


def test_a_folder_is_listed_in_parts_and_read_with_a_citation(docs):
    first = answer(docs, "bot", "docs_list", limit=3)
    assert len(first["files"]) == 3
    assert len(paths(docs, "bot", after=first["next_after"])) == 1
    assert paths(docs, "bot", folder="./team/") == ["team/b.md", "team/pay.md"]

    read = docs.mcp("bot").call("docs_read", path="a.md", start=8).structured_content

    assert (read["text"], read["citation"]["label"]) == ("One.", "docs: a.md, version 1")
    event = docs.events(type="call.succeeded", tool="docs_read")[0]
    assert event.source_versions == [docs.get(Source, external_id="a.md").current_id]
    assert "One." not in docs.ledger_text()


@pytest.mark.parametrize(
    "limit", [{"inherits_readers": False, "readers": ["user:analyst"]}, {"sensitivity": "confidential"}]
)
def test_a_file_is_listed_and_read_only_by_its_own_readers(docs, limit):
    source = docs.get(Source, external_id="team/pay.md")
    docs.rest("admin", "PATCH", f"sources/{source.pk}/", limit).raise_for_status()

    assert paths(docs, "bot", folder="team") == ["team/b.md"]
    hidden, missing = (docs.call("bot", "docs_read", path=path).json() for path in ("team/pay.md", "team/none.md"))
    assert (hidden["code"], hidden["detail"]) == ("not_found", missing["detail"])
    assert answer(docs, "analyst", "docs_read", path="team/pay.md")["text"] == "Salaries."


def test_nothing_outside_the_folder_or_removed_from_it_is_reached(docs):
    outside = docs.folder / "outside.md"
    outside.write_text("Private.")
    (docs.folder / "docs" / "link.md").symlink_to(outside)
    (docs.folder / "docs" / "up").symlink_to(docs.folder)
    (docs.folder / "docs" / "a.md").unlink()
    docs.sync()

    assert sorted(paths(docs, "bot")) == ["team/b.md", "team/pay.md", "teams.txt"]
    assert paths(docs, "bot", folder="..") == []
    for path in ("../outside.md", str(outside), "link.md", "up/outside.md", "team/../../outside.md", "a.md"):
        assert code(docs.call("bot", "docs_read", path=path)) == "not_found"
    assert code(docs.call("bot", "docs_read", path="a\x00")) == "invalid"


def test_to_list_a_file_is_not_to_read_it_and_an_expired_one_warns(docs):
    docs.all(Connector).update(synced_at=timezone.now() - timedelta(days=30))
    assert "has expired" in answer(docs, "analyst", "docs_list")["files"][0]["warnings"][0]
    [event] = docs.events(type="call.succeeded", tool="docs_list")
    assert event.source_versions is None
    assert docs.rest("auditor", "GET", f"events/{event.pk}/").json()["payload"]["result"] == "[withheld]"
    assert "pay.md" not in event.payload
