import os
import shutil
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.adapters import formats, scheduling
from apps.adapters.files import driver
from apps.adapters.models import Sync
from apps.connectors.models import Connector
from apps.sources.models import Source
from tests.support.company import code

FILES = {"leave.md": "# Leave\nParental leave is 20 weeks.", "travel/trains.txt": "Take the train to Zürich."}


def counts(sync):
    return sync.added, sync.updated, sync.removed


def test_a_sync_adds_updates_and_removes(acme):
    assert counts(acme.add_files(FILES | {".git/config.md": "hidden", "photo.png": b"\x89PNG"})) == (2, 0, 0)
    assert counts(acme.sync()) == (0, 0, 0)
    [old] = acme.search("bot", "parental", limit=1)["hits"]

    (acme.folder / "docs/leave.md").write_text("# Leave\nParental leave is 26 weeks.")
    (acme.folder / "docs/travel/trains.txt").unlink()

    assert counts(acme.sync()) == (0, 1, 1)
    [new] = acme.search("bot", "parental train")["hits"]
    assert ("26 weeks" in new["text"], new["source_id"], new["citation"]["version"]) == (True, old["source_id"], 2)
    cited = acme.call("bot", "source_read", version_id=old["version_id"]).json()
    assert "20 weeks" in cited["text"]
    assert cited["warnings"] == ["A newer version of this source exists."]


def test_an_old_citation_says_that_its_file_was_removed_and_a_restored_file_returns(acme):
    acme.add_files(FILES)
    [hit] = acme.search("bot", "parental", limit=1)["hits"]
    (acme.folder / "docs/leave.md").unlink()
    acme.sync()

    page = acme.browser("intern").get(hit["citation"]["url"]).text
    assert "was removed" in page
    assert "20 weeks" not in page

    assert counts(acme.add_files(FILES)) == (1, 0, 0)
    assert acme.found("bot", "parental")[0] == "leave.md"


def test_an_untouched_file_is_not_read_again(acme, monkeypatch):
    acme.add_files(FILES)
    monkeypatch.setattr(driver, "read_document", None)
    assert acme.sync().status == "succeeded"


@pytest.mark.parametrize("unmounted", [True, False])
def test_a_folder_that_is_gone_or_looks_empty_removes_nothing(acme, unmounted):
    acme.add_files(FILES)
    shutil.rmtree(acme.folder / "docs")
    if unmounted:
        (acme.folder / "docs").mkdir()

    assert acme.sync().status == "failed"
    result = acme.search("bot", "parental")
    assert result["hits"][0]["external_id"] == "leave.md"
    assert "may be out of date" in result["warnings"][0]


def test_a_bad_file_fails_alone_with_its_reason(acme, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "LARGEST_FILE", 5000)
    folder = acme.folder / "docs"
    folder.mkdir()
    (tmp_path / "outside.md").write_text("The vault code is 4711.")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")
    (folder / "linked-folder").symlink_to(tmp_path)
    (folder / "loop.md").symlink_to(folder / "loop.md")
    os.mkfifo(folder / "pipe.md")
    (folder / os.fsdecode(b"caf\xe9.md")).write_text("A name in Latin-1.")

    sync = acme.add_files(FILES | {"empty.md": " \n", "big.txt": "x" * 6000, "program.txt": bytes(range(256)) * 8})

    reasons = {item["external_id"]: item["reason"] for item in sync.failed}
    expected = {"pipe.md": "ordinary", "caf\ufffd.md": "UTF-8"}
    expected |= {"empty.md": "empty", "big.txt": "limit", "program.txt": "not text"}
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[name] for name, word in expected.items())
    assert sync.added == 2
    assert "4711" not in str(acme.search("bot", "vault code"))


def test_nul_in_a_body_is_cleaned(acme):
    acme.add_files(
        {"a.md": "The parking rules are simple and apply to all staff.\x00 Park on the left side of the yard."}
    )
    assert "\ufffd" in acme.search("bot", "parking")["hits"][0]["text"]


def test_what_staff_set_survives_a_sync(acme):
    acme.add_files(FILES)
    source = acme.get(Source, external_id="leave.md")
    acme.rest("steward", "PATCH", f"sources/{source.pk}/", {"description": "Ours", "sensitivity": "restricted"})
    acme.add_files({"leave.md": "# Leave\nIt has changed."})
    source.refresh_from_db()
    assert (source.description, source.sensitivity, source.current.number) == ("Ours", 3, 2)


def test_a_connector_is_synced_again_when_it_is_due(acme):
    acme.add_files(FILES)
    scheduling.sweep()
    assert acme.all(Sync).count() == 1
    acme.all(Connector).update(checked_at=timezone.now() - timedelta(minutes=16))
    scheduling.sweep(), scheduling.sweep()
    assert list(acme.all(Sync).values_list("status", flat=True)) == ["queued", "succeeded"]


def test_staff_can_use_only_folders_that_the_operator_has_opened_to_them(acme, settings):
    (acme.folder / "open").mkdir()
    (acme.folder / "open/way-out").symlink_to(acme.folder)
    settings.CORTEX_STAFF_FOLDERS = [acme.folder / "open"]

    def add(path):
        body = {"name": "docs", "type": "files", "config": {"path": f"{acme.folder}/{path}"}}
        return acme.rest("admin", "POST", "connectors/", body)

    assert [code(add(path)) for path in ("", "open/..", "open/way-out", "opener")] == ["denied"] * 4
    assert add("open").status_code == 201
    assert acme.get(Sync).status == "queued"
