import pytest

from apps.adapters import reading
from apps.connectors.models import Connector
from apps.notices.models import Notice
from apps.sources import closures
from apps.sources.models import Source
from tests.support.company import code

FILES = {"pay.txt": "Engineers earn 84,000.", "parking.txt": "Parking is free."}


@pytest.fixture
def folder(acme):
    acme.add_files(FILES)
    change = {"inherits_readers": False, "readers": ["user:lead"], "sensitivity": "confidential"}
    acme.rest("steward", "PATCH", f"sources/{acme.get(Source, external_id='pay.txt').pk}/", change).raise_for_status()
    return acme.folder / "docs"


def readers_of_pay(acme):
    return [who for who in ("intern", "lead") if "84,000" in str(acme.search(who, "engineers earn"))]


def test_a_restricted_file_stays_so_when_its_folder_is_renamed_and_the_others_stay_open(acme, folder):
    (folder / "new").mkdir()
    for name in FILES:
        (folder / name).rename(folder / "new" / f"2027-{name}")
    acme.sync()
    assert readers_of_pay(acme) == ["lead"]
    assert acme.found("intern", "parking") == ["new/2027-parking.txt"]


def test_a_copy_of_a_restricted_file_is_restricted(acme, folder):
    acme.add_files({"copy.txt": FILES["pay.txt"]})
    assert readers_of_pay(acme) == ["lead"]


@pytest.mark.parametrize(
    ("name", "more"), [("renamed.txt", " And a bonus."), ("parking.txt", ""), ("parking.txt", " And a bonus.")]
)
def test_what_may_be_a_restricted_file_is_closed_until_someone_chooses_its_readers(acme, folder, name, more):
    (folder / "pay.txt").unlink()
    acme.add_files({name: FILES["pay.txt"] + more})
    assert readers_of_pay(acme) == []
    assert "1 source is closed" in acme.browser("steward").get("/admin/").text


def add_rule(acme, **terms):
    rule = {"name": "hr", "connector": "docs", "pattern": "hr/**", "inherits_readers": False, **terms}
    acme.apply(source_rules=[rule])


@pytest.fixture
def moved(acme):
    """The folder hr, which a rule keeps for the lead, has been renamed."""
    acme.add_files({"hr/pay.txt": FILES["pay.txt"], "parking.txt": FILES["parking.txt"]})
    add_rule(acme, readers=["user:lead"])
    (acme.folder / "docs/hr").rename(acme.folder / "docs/hr-2026")
    acme.add_files({"news.txt": "The canteen is open."})
    return acme.get(Source, external_id="hr-2026/pay.txt")


def test_what_moves_out_from_under_a_rule_is_closed_until_a_rule_as_narrow_covers_it(acme, moved):
    assert (readers_of_pay(acme), acme.found("intern", "canteen")[0]) == ([], "news.txt")
    assert acme.all(Notice).filter(path=closures.PAGE).exists()
    add_rule(acme, pattern="hr-2026/**", readers=["user:lead", "user:intern"])
    assert readers_of_pay(acme) == []
    add_rule(acme, pattern="hr-2026/**", readers=["user:lead"])
    assert readers_of_pay(acme) == ["lead"]
    assert acme.get(Source, pk=moved.pk).origin("readers") == "rule hr"


def test_one_action_reopens_what_was_closed_and_it_may_then_move_freely(acme, moved):
    assert code(acme.call("lead", "source_reopen", connector="docs")) == "denied"
    assert "it may be hr/pay.txt" in acme.browser("steward").get(closures.PAGE).text
    acme.browser("steward").post(closures.PAGE, {"action": "reopen", "_selected_action": [moved.pk], "index": 0})
    (acme.folder / "docs/hr-2026").rename(acme.folder / "docs/people")
    acme.sync()
    assert readers_of_pay(acme) == ["intern", "lead"]


def test_a_move_that_two_syncs_see_by_halves_is_closed_too(acme):
    acme.add_files({"hr/pay.txt": FILES["pay.txt"], "parking.txt": FILES["parking.txt"]})
    add_rule(acme, readers=["user:lead"])
    (acme.folder / "docs/hr/pay.txt").unlink()
    acme.sync()
    acme.add_files({"pay.txt": FILES["pay.txt"]})
    assert readers_of_pay(acme) == []
    assert acme.call("steward", "source_reopen", connector="docs").json() == {"reopened": 1, "proposed": 0}
    assert readers_of_pay(acme) == ["intern", "lead"]


def test_deleting_a_restricted_file_closes_nothing_that_is_unlike_it(acme, folder):
    restricted = acme.get(Source, inherits_readers=False)
    (folder / restricted.external_id).unlink()
    acme.add_files({"canteen.md": "Soup is served at noon on every working day."})
    assert acme.found("intern", "soup")[0] == "canteen.md"


def test_a_source_with_readers_of_its_own_is_not_taken_for_a_closed_one(acme, folder):
    assert not acme.all(Source).filter(closure__isnull=False).exists()
    assert "closed until" not in acme.browser("steward").get("/admin/").text


def test_a_copy_never_inherits_wider_access(acme, shelf):
    acme.add_files({"template.txt": "Name and pay."}, readers=["group:finance"], sensitivity="confidential")
    shelf.edit("template.txt", readers=["everyone"], sensitivity="internal")
    (acme.folder / "docs/q3.txt").write_text("Name and pay.")
    acme.sync()
    assert not acme.all(Source).filter(Source.set_by_hand(), external_id="q3.txt").exists()
    assert shelf.readable("intern") == ["template.txt"]


@pytest.mark.parametrize("copied", [FILES["pay.txt"], "Engineers earn 84,000 and more."])
def test_a_copy_of_a_file_that_is_edited_in_the_same_sync_is_restricted(acme, folder, monkeypatch, copied):
    monkeypatch.setattr(reading, "BATCH_ITEMS", 1)
    acme.add_files({"backup.txt": copied, "pay.txt": "Engineers earn 84,000 and more."})
    assert readers_of_pay(acme) == ["lead"]


@pytest.mark.parametrize("more", ["", "\nAsk at the desk."])
def test_cautions_follow_a_rename(acme, shelf, more):
    acme.add_files(FILES)
    cautions = {"citation_policy": "do_not_cite", "trust": "unverified", "strict_freshness": True}
    cautions |= {"retention": "30d", "limitations": "Old."}
    before = shelf.edit("parking.txt", **cautions)
    (acme.folder / "docs/parking.txt").unlink()
    acme.add_files({"cars.txt": FILES["parking.txt"] + more, "news.txt": "The canteen is open."})
    after = shelf.record("cars.txt")
    assert [after[name] for name in cautions] == [before[name] for name in cautions]
    assert shelf.record("news.txt")["trust"] == "standard"


def test_what_follows_a_copy_does_not_undercut_the_rule_of_its_new_place(acme, folder):
    add_rule(acme, readers=["user:lead"], sensitivity="confidential")
    opened = {"readers": ["everyone"], "sensitivity": "public"}
    acme.rest("steward", "PATCH", f"sources/{acme.get(Source, external_id='pay.txt').pk}/", opened).raise_for_status()
    acme.add_files({"hr/form.txt": FILES["pay.txt"]})
    acme.add_files({"hr/form.txt": "The bonus is 9,000."})
    assert [who for who in ("intern", "analyst", "lead") if "hr/form.txt" in acme.found(who, "bonus")] == ["lead"]


def test_a_file_that_is_emptied_leaves_search_and_its_citation_warns(acme):
    acme.add_files(FILES)
    [hit] = acme.search("bot", "parking", limit=1)["hits"]
    acme.add_files({"parking.txt": ""})
    assert acme.found("bot", "parking") == []
    assert "no longer hold" in acme.call("bot", "source_read", version_id=hit["version_id"]).json()["warnings"][0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Meals are capped at £25 a day.", "cp1252"),
        ("The café in Zürich doesn\u2019t take more than €50.", "cp1252"),
        ("Отпуск составляет двадцать восемь дней.", "cp1251"),
    ],
)
def test_a_file_that_is_not_unicode_is_read_in_the_connectors_encoding(acme, text, encoding):
    acme.add_files({"a.txt": text.encode(encoding)})
    if encoding != "cp1252":
        acme.apply(connectors=[{"name": "docs", "config": {"path": "docs", "encoding": "Windows-1251"}}])
        acme.sync()
    assert acme.get(Source).current.text == text


def test_a_connector_whose_documents_were_cited_cannot_be_deleted(acme):
    acme.add_files(FILES)
    pk = acme.get(Connector).pk
    assert "Sources: 2" in acme.browser("steward").get(f"/admin/connectors/connector/{pk}/delete/").text
    acme.search("bot", "parking")
    assert code(acme.rest("steward", "DELETE", f"connectors/{pk}/")) == "invalid"
