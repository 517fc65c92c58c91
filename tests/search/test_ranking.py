import random
import threading
from types import SimpleNamespace

import pytest
from django.db import connection, transaction
from hypothesis import given
from hypothesis import strategies as st

from apps.connectors.models import Connector
from apps.search import passages, ranking, terms
from apps.sources.models import Source

pytestmark = pytest.mark.usefixtures("embedder")


def sections(count, words):
    return "".join(f"# {n}\n{words} " + "and so on " * 30 + "\n" for n in range(count))


def test_ten_readable_passages_among_ten_thousand_are_all_found(acme):
    acme.add_files({"many.md": sections(10_000, "budget budget")}, "many", ["user:lead"])
    acme.add_files({f"{n}.txt": f"A note that mentions the budget once, number {n}." for n in range(10)})
    assert len(acme.found("intern", "budget")) == 10
    # Nor can one long document crowd the others out.
    assert len(acme.found("lead", "budget", limit=20)) == 11


def test_an_identifier_outranks_its_parts(acme):
    acme.add_files(
        {
            "exact.txt": "Among the many papers that came by post last week, and were then filed, was (INV-20391).",
            "parts.txt": "INV-10001 invoice, room 20391: invoice INV-10002.",
            "longer.txt": "Invoice INV-203910.",
            "PO-7731.txt": "Chairs for the second floor.",
            "2024-INV-5555_plumber.txt": "A tap was mended.",
        }
    )
    for spelling in ("invoice INV-20391", "invoice inv20391", "invoice INV\N{EN DASH}20391?"):
        assert acme.found("bot", spelling)[0] == "exact.txt"
    assert acme.found("bot", "po-7731")[0] == "PO-7731.txt"
    assert acme.found("bot", "invoice INV-5555")[0] == "2024-INV-5555_plumber.txt"
    assert acme.search("bot", "inv-99999")["warnings"] == ["Nothing that was searched holds INV-99999 exactly."]


def test_a_quantity_is_no_identifier():
    assert terms.identifiers("above 100k, 2.500, 250mg or a 300-page 401k plan, in 2024") == {}


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("Le café ferme", "CAFE"),
        ("育児休業の申請", "休業"),
        ("ﬁnance", "finance"),
        ("छुट्टी नीति", "नीति"),
        ("a-b (c)", "b (c"),
        ("IT: 44", "IT"),
        ("reim\u00adbursed", "reimburse"),
    ],
)
def test_words_match_however_they_are_written(text, query):
    assert set(terms.distinct(query)) <= set(terms.distinct(text))
    assert len(terms.distinct(query))


@given(
    st.lists(st.sampled_from(["word ", "é😀. ", "\n\n", "\n# Part\n", " " * 400, "x" * 700, "x y. " * 200, "- a\n"]))
)
def test_passages_cover_the_text_once_and_at_their_offsets(parts):
    text = "".join(parts)
    places = [(start, "") for start in range(len(text)) if text.startswith("# Part", start)]
    found = list(passages.of(SimpleNamespace(text=text, places=places)))
    assert all(text[start : start + len(passage)] == passage for start, passage in found)
    assert "".join("".join(passage for _, passage in found).split()) == "".join(text.split())
    assert all(len(passage.split()) and len(" ".join(passage.split())) <= 2100 for _, passage in found)


def test_results_are_those_of_a_workspace_without_the_unreadable_sources(acme, other, monkeypatch):
    monkeypatch.setattr(ranking, "KEYWORD_SHORTLIST", 10)
    monkeypatch.setattr(ranking, "MEANING_SHORTLIST", 20)
    chance, words = random.Random(4), [f"w{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    files = {f"{chance.choice(['open', 'shut'])}/{n}.txt": " ".join(chance.choices(words, k=12)) for n in range(150)}
    acme.add_files(files)
    acme.all(Source).filter(external_id__startswith="shut").update(inherits_readers=False, readers=[])
    other.add_files({name: text for name, text in files.items() if name.startswith("open")})
    for _ in range(15):
        query = " ".join(chance.sample(words, 3))
        ours, theirs = (
            {h["external_id"]: h["score"] for h in each.search("bot", query)["hits"]} for each in (acme, other)
        )
        assert len(ours) == 10
        assert ours == pytest.approx(theirs, abs=0.001)


def test_every_change_of_access_counts_on_the_next_search(acme):
    acme.add_files({"a.txt": "budget one", "b.txt": "budget two"})
    a, connector = acme.all(Source).filter(external_id="a.txt"), acme.all(Connector)
    closings = [
        {"inherits_readers": False},
        {"sensitivity": 3},
        {"permission": "unknown"},
        {"quarantined_at": "2020-01-01T00:00Z"},
        {"problem": "It is corrupt."},
        {"derived_from": [acme.workspace.pk]},
    ]
    for closing in closings:
        before = a.values(*closing).get()
        a.update(**closing)
        [hit] = acme.search("bot", "budget one")["hits"]
        assert (hit["external_id"], hit["score"]) == ("b.txt", 1), closing
        a.update(**before)
        assert acme.found("bot", "budget one") == ["a.txt", "b.txt"], closing
    connector.update(readers=[])
    assert acme.found("bot", "budget") == []


def test_a_change_that_commits_after_a_later_one_is_not_missed(acme):
    acme.add_files({"a.txt": "budget one", "b.txt": "budget two"})
    acme.all(Source).update(inherits_readers=False)
    written, may_commit = threading.Event(), threading.Event()

    def open_slowly():
        with transaction.atomic():
            acme.all(Source).filter(external_id="a.txt").update(inherits_readers=True)
            written.set()
            may_commit.wait(30)
        connection.close()

    slow = threading.Thread(target=open_slowly)
    slow.start()
    written.wait(30)
    acme.all(Source).filter(external_id="b.txt").update(inherits_readers=True)
    assert acme.found("bot", "budget") == ["b.txt"]
    may_commit.set()
    slow.join()
    assert sorted(acme.found("bot", "budget")) == ["a.txt", "b.txt"]
