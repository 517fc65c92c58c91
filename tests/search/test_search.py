from datetime import timedelta

import pytest
from django.utils import timezone

from apps.connectors.models import Connector
from apps.llm import embeddings
from apps.sources.models import Source
from tests.support.company import code

HANDBOOK = {
    "leave.md": "# Leave\nEach parent gets twenty weeks off after a birth.",
    "laptops.md": "# Equipment\nYour computer is replaced every three years. Quote ticket INV-20391.",
    "long.md": "# Office\n"
    + "".join(f"## Room {n} é😀\n" + "The room has desks and chairs. " * 25 + "\n\n" for n in range(8))
    + "## Bicycles\nBicycles go in the cellar.",
}
SALARIES = {"salaries.md": "# Salary bands\nEngineers earn between 58,000 and 84,000."}


@pytest.fixture
def library(acme):
    acme.add_files(HANDBOOK)
    acme.add_files(SALARIES, "private", ["group:finance"], sensitivity="confidential")
    return acme


def test_search_finds_by_meaning_and_by_exact_word(library):
    assert library.found("bot", "maternity")[0] == "leave.md"
    assert library.found("bot", "20391")[0] == "laptops.md"
    assert library.found("bot", "zzqx wvvk") == []


def test_a_hit_is_the_best_passage_of_its_source_and_its_citation_opens_it(library):
    hits = library.search("intern", "where do bicycles go")["hits"]
    hit, citation = hits[0], hits[0]["citation"]

    assert len({hit["source_id"] for hit in hits}) == len(hits)
    assert "cellar" in hit["text"]
    assert HANDBOOK["long.md"][citation["start"] : citation["end"]] == hit["text"]
    assert library.browser("intern").get(citation["url"]).context["passage"] == hit["text"]
    [event] = library.events(tool="search")
    assert [str(version) for version in event.source_versions] == [hit["version_id"] for hit in hits]


@pytest.mark.parametrize("who", ["intern", "admin", "bot", "intern+agent"])
def test_whoever_is_no_reader_or_lacks_clearance_learns_nothing(library, who):
    [hit] = library.search("analyst", "Salary bands", limit=1)["hits"]
    assert hit["external_id"] == "salaries.md"

    assert "salar" not in str(library.search(who, "Salary bands")).lower()
    assert code(library.call(who, "source_read", version_id=hit["version_id"])) == "not_found"
    assert "Salary" not in str([library.listed(who, name) for name in ("sources", "source-versions")])
    warnings = [library.search(who, "x", connectors=[name])["warnings"][0] for name in ("private", "absent")]
    assert warnings[0].replace("private", "absent") == warnings[1]


def test_managing_a_source_is_not_reading_it(library):
    source, browser = library.get(Source, external_id="salaries.md"), library.browser("admin")
    assert "Salary bands" not in browser.get(f"/admin/sources/source/{source.pk}/change/").text
    assert browser.get(f"/sources/versions/{source.current_id}/").status_code == 404
    assert browser.get("/admin/sources/source/?current__text__contains=58").status_code == 400


def test_scores_do_not_depend_on_what_the_reader_cannot_see(library):
    before = library.search("intern", "parent computer desks")["hits"]
    library.add_files({f"{n}.md": "parent parent parent" for n in range(20)}, "private", ["group:finance"])
    assert library.search("intern", "parent computer desks")["hits"] == before


def test_a_sources_own_readers_replace_the_connectors_at_once(library):
    assert library.found("intern", "parent")[0] == "leave.md"
    source = library.get(Source, external_id="leave.md")
    change = {"inherits_readers": False, "readers": ["user:lead"]}
    library.rest("steward", "PATCH", f"sources/{source.pk}/", change).raise_for_status()
    assert ["leave.md" in library.found(who, "parent") for who in ("intern", "lead")] == [False, True]


def test_results_come_from_the_callers_workspace(library, other):
    other.add_files({"theirs.md": "Each parent gets nothing."})
    assert other.found("bot", "parent") == ["theirs.md"]
    assert "theirs.md" not in library.found("bot", "parent")


def test_a_query_is_plain_text(library):
    library.add_files({"forms.txt": "Use form a-b (c is void)."})
    assert library.found("bot", "a-b (c")[0] == "forms.txt"
    for query in ["a-b (c", "'; DROP TABLE x; --", "%s {x} \\ & | !", "the of", "育児休業", "😀"]:
        assert library.call("bot", "search", query=query).status_code == 200
    assert [code(library.call("bot", "search", query=query)) for query in ("a\x00b", " ", "x" * 5000)] == [
        "invalid"
    ] * 3


def test_without_the_model_keywords_work_and_search_says_so_until_a_later_sync_embeds(acme, monkeypatch):
    def unavailable(given):
        raise embeddings.ModelUnavailable

    with monkeypatch.context() as patch:
        patch.setattr(embeddings, "embed_passages", unavailable)
        patch.setattr(embeddings, "embed_query", unavailable)
        assert "keywords only" in acme.add_files(HANDBOOK).warning
        result = acme.search("bot", "births")
    assert ([hit["external_id"] for hit in result["hits"]], len(result["warnings"])) == (["leave.md"], 1)

    acme.sync()
    assert acme.found("bot", "maternity")[0] == "leave.md"


def test_an_overdue_connector_is_a_warning_for_its_readers_only(library):
    library.all(Connector).filter(name="private").update(synced_at=timezone.now() - timedelta(days=1))
    told = library.search("analyst", "salary")
    assert "overdue" in told["warnings"][0]
    assert told["warnings"][1].startswith("salaries.md in private: This source has expired")
    assert (told["hits"][0]["staleness"], len(told["hits"][0]["warnings"])) == ("expired", 1)
    assert library.search("intern", "salary")["warnings"] == []


def test_a_search_in_the_ledger_is_shown_only_while_its_sources_can_be_read(library):
    def recorded(who):
        return library.listed(who, "events", tool="search")[0]["payload"]

    library.search("analyst", "Salary bands")
    assert "salaries.md" in str(recorded("analyst")["result"])
    assert (recorded("auditor")["arguments"], recorded("auditor")["result"]) == ("[withheld]", "[withheld]")
    library.apply(users=[{"name": "analyst", "groups": []}])
    assert recorded("analyst")["result"] == "[withheld]"


def test_a_stale_source_that_must_be_fresh_is_withheld(library):
    library.all(Source).filter(external_id="leave.md").update(freshness_sla=timedelta(hours=1), strict_freshness=True)
    assert library.found("intern", "parent")[0] == "leave.md"
    library.all(Connector).update(synced_at=timezone.now() - timedelta(hours=2))
    result = library.search("intern", "parent")
    assert "twenty weeks" not in str(result)
    assert "leave.md in docs matches, but is withheld: it is stale and must be fresh." in result["warnings"]
    assert library.found("intern", "each parent, twenty weeks after a birth, computer", limit=1) == ["laptops.md"]


def test_a_masked_value_is_masked_in_every_passage_of_its_document(acme):
    filler = "Nothing of note. " * 30
    acme.add_files({"pay.md": f"# Terms\nsalary: 8812345\n{filler}\n# Ledger\nIn March we paid 8812345. {filler}"})
    acme.apply(
        grants=[{"name": "m", "to": "everyone", "connector": "docs", "allow": ["*"], "sensitive_fields": ["salary"]}]
    )
    [hit] = acme.search("bot", "paid in March")["hits"]
    assert "we paid [redacted]" in hit["text"]


def test_filters(library):
    library.all(Source).filter(external_id="leave.md").update(domain="People", trust="authoritative")
    library.all(Source).filter(external_id="laptops.md").update(kind="ticket", freshness_sla=timedelta(seconds=1))
    library.all(Connector).update(synced_at=timezone.now() - timedelta(minutes=1))

    def found(**filters):
        return sorted(library.found("analyst", "parent computer desks salary", **filters))

    assert found() == ["laptops.md", "leave.md", "long.md", "salaries.md"]
    assert found(connectors=["private"]) == ["salaries.md"]
    assert found(domains=["people"]) == found(trust=["authoritative"]) == ["leave.md"]
    assert found(kinds=["ticket"]) == found(freshness=["stale", "expired"]) == ["laptops.md"]
    assert found(freshness=["fresh"], trust=["standard"], connectors=["docs"]) == ["long.md"]
    assert code(library.call("analyst", "search", query="x", kinds=["memo"])) == "invalid"


def test_the_page_marks_the_querys_words_and_keeps_text_as_text(acme):
    acme.add_files({"a.txt": "Send **refunds** to [the desk](https://desk.example). <script>alert(1)</script>"})
    acme.add_files(SALARIES, "private", ["group:finance"])
    shown = acme.browser("intern").get("/search/", {"q": "refund"}).text
    assert "Send <mark>refunds</mark> to the desk. &lt;script&gt;" in shown
    assert '<option value="docs"' in shown
    assert '<option value="private"' not in shown
