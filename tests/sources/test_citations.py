import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.sources import masking, retention, views
from apps.sources.models import Source, SourceVersion
from apps.sources.texts import MaskedText
from tests.support.company import code

PASSAGE = "Parents get <b>twenty</b> weeks \N{BABY}."
LEAVE = f"# Leave\n\nSalary: 84,000 a year, which is paid monthly\n\n## Parents\n\n{PASSAGE}\n\nAsk first.\n"


def cited(shelf, path="leave.txt", passage=PASSAGE):
    version = shelf.source(path).current
    start = version.text.index(passage)
    return {"version_id": str(version.pk), "start": start, "end": start + len(passage)}


def opened(acme, citation, who="intern", more=""):
    return acme.browser(who).get("/sources/versions/{version_id}/?start={start}&end={end}".format(**citation) + more)


def marked(page):
    return html.unescape(re.search('<mark id="passage">([^<]*)</mark>', page.text)[1])


def test_a_citation_names_its_place_and_follows_the_policy(acme, shelf):
    acme.add_files({"leave.txt": LEAVE})
    passage = cited(shelf)
    acme.all(SourceVersion).update(places=[[0, "page 1"], [passage["start"], "page 2"], [passage["end"], "page 3"]])

    def citation(policy):
        shelf.edit("leave.txt", citation_policy=policy)
        found = shelf.ask("intern", "source_citation", **passage)["citation"]
        return found["label"], found["place"], found["uri"] and found["uri"].rpartition("/")[2]

    assert citation("") == ("docs: leave.txt, version 1", "page 2", "leave.txt")
    assert citation("path") == citation("query") == ("docs: leave.txt, version 1", "page 2", None)
    assert shelf.record("leave.txt", "intern")["uri"] is None
    acme.all(SourceVersion).update(call_id=passage["version_id"])
    assert citation("query")[0].startswith(f"docs: query {passage['version_id']}")
    assert citation("do_not_cite") == ("Not for citation", None, None)
    assert "must not be cited" in shelf.ask("intern", "source_citation", **passage)["warnings"][0]


def test_the_page_says_what_became_of_the_passage(acme, shelf):
    acme.add_files({"leave.txt": LEAVE})
    passage = cited(shelf)
    assert marked(opened(acme, passage)) == PASSAGE

    acme.add_files({"leave.txt": f"A new opening.\n{LEAVE}"})
    assert "The passage is still in it" in opened(acme, passage).text
    moved = shelf.ask("intern", "source_citation", **passage)["current_citation"]
    assert marked(acme.browser("intern").get(moved["url"])) == PASSAGE

    acme.add_files({"leave.txt": "Nobody gets leave.", "a.txt": "A.", "b.txt": "B."})
    page = opened(acme, passage)
    assert ("has been changed or taken out" in page.text, marked(page)) == (True, PASSAGE)

    acme.all(Source).filter(external_id="leave.txt").update(quarantined_at=timezone.now())
    page = opened(acme, passage)
    assert ("is quarantined" in page.text, "twenty" in page.text) == (True, False)
    shelf.edit("leave.txt", readers=["user:lead"])
    assert opened(acme, passage).status_code == 404

    acme.all(Source).update(quarantined_at=None)
    (acme.folder / "docs" / "leave.txt").unlink()
    acme.sync()
    page = opened(acme, passage, "lead")
    assert ("was removed" in page.text, "twenty" in page.text) == (True, False)


def test_a_long_text_is_paged_and_a_masked_reader_gets_the_same_passage(acme, shelf, monkeypatch):
    monkeypatch.setattr(views, "PAGE_LENGTH", 30)
    monkeypatch.setattr(views, "LEAD_IN", 20)
    acme.add_files({"leave.txt": LEAVE})
    acme.apply(
        grants=[{"name": "g", "to": "user:intern", "connector": "docs", "sensitive_fields": ["salary"], "allow": ["*"]}]
    )
    passage = cited(shelf)
    for who in ("intern", "lead"):
        page = opened(acme, passage, who)
        assert (marked(page), "Earlier text" in page.text, "Read on" in page.text) == (PASSAGE, True, True)
    assert "84,000" in opened(acme, passage, "lead", "&from=0").text

    starts = range(0, len(LEAVE), 17)
    parts = [shelf.ask("intern", "source_read", version_id=passage["version_id"], start=at, length=17) for at in starts]
    stored = shelf.source("leave.txt").current.text
    assert "".join(part["text"] for part in parts) == re.sub("84,000.*", "[redacted]", stored)


@given(
    st.lists(st.sampled_from(["pay: 9\n", "pay: a long secret\n", "a long secret", "so ", '{"pay":1}'])),
    st.integers(1, 9),
)
def test_the_parts_of_a_masked_text_make_up_the_whole(pieces, size):
    stored = "".join(pieces)
    shown = masking.hide(frozenset({"pay"}), stored)
    text = MaskedText(stored, shown)
    assert "".join(text.part(at, at + size) for at in range(0, len(stored), size)) == shown


def test_a_stale_source_warns_and_a_strict_one_is_refused(acme, shelf):
    acme.add_files({"leave.txt": LEAVE})
    passage = cited(shelf)
    shelf.rule("all", "**", freshness_sla="10m")
    shelf.last_synced(minutes=11)
    assert "is stale: it was last observed on 20" in opened(acme, passage).text

    shelf.rule("strict", "*.txt", strict_freshness=True)
    for tool in ("source_read", "source_citation"):
        assert code(acme.call("intern", tool, version_id=passage["version_id"])) == "stale_evidence"
    page = opened(acme, passage)
    assert (page.status_code, "twenty" in page.text) == (409, False)
    acme.sync()
    assert marked(opened(acme, passage)) == PASSAGE


def test_retention_erases_only_old_text_and_its_citation_says_so(acme, shelf):
    acme.add_files({"leave.txt": LEAVE, "kept.txt": "One."})
    passage, content_hash = cited(shelf), shelf.source("leave.txt").current.content_hash
    acme.add_files({"leave.txt": "Second.", "kept.txt": "Two."})
    acme.all(SourceVersion).exclude(valid_until=None).update(valid_until=timezone.now() - timedelta(days=31))
    acme.add_files({"leave.txt": "The third."})
    shelf.rule("short", "leave.txt", retention="30d")
    retention.purge()
    retention.purge()

    assert sorted(acme.all(SourceVersion).values_list("text", flat=True)) == [
        "",
        "One.",
        "Second.",
        "The third.",
        "Two.",
    ]
    assert acme.get(SourceVersion, pk=passage["version_id"]).content_hash == content_hash
    assert shelf.ask("intern", "source_citation", **passage)["state"] == "purged"
    assert "was erased on" in opened(acme, passage).text
    assert len(acme.events(type="sources.purged")) == 1


@pytest.mark.parametrize(("text", "state"), [("Park on the left.", "superseded"), ("Something else.", "removed")])
def test_a_removed_version_is_read_again_only_if_its_file_returns_unchanged(acme, shelf, text, state):
    acme.add_files({"parking.txt": "Park on the left.", "other.txt": "Other."})
    first = str(shelf.source("parking.txt").current_id)
    (acme.folder / "docs/parking.txt").unlink()
    acme.sync()
    acme.add_files({"parking.txt": text})
    assert shelf.ask("lead", "source_citation", version_id=first)["state"] == state
