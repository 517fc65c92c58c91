"""Removals, failures and crashes."""

import errno
import os
import subprocess
import sys

import pytest

from apps.adapters import listing, reading, scheduling, syncing
from apps.adapters.files import driver
from apps.adapters.models import Sync
from apps.connectors.kinds import Document, Listed
from apps.connectors.models import Connector
from apps.core.errors import Timeout, UpstreamDown
from apps.notices.models import Notice
from apps.sources.models import Source
from tests.support.company import code

FRUIT = {f"{name}.txt": f"We sell {name}." for name in ("apples", "figs", "limes", "pears")}
DYING_WORKER = """
import os, signal, sys, uuid
import django
os.environ["DJANGO_SETTINGS_MODULE"] = "cortex.settings"
django.setup()
from apps.adapters import reading, syncing
from apps.adapters.files import driver

read, reading.BATCH_ITEMS = driver.read_document, 2
driver.read_document = lambda link, name: os.kill(os.getpid(), signal.SIGKILL) if "pears" in name else read(link, name)
syncing.run_pending(uuid.UUID(sys.argv[1]), wait=True)
"""


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(listing, "PAGE", 2)
    monkeypatch.setattr(reading, "BATCH_ITEMS", 2)


@pytest.fixture
def folder(acme):
    acme.add_files(FRUIT)
    return acme.folder / "docs"


def present(acme):
    return [source.external_id.removesuffix(".txt") for source in acme.all(Source).filter(removed_at=None)]


def delete(folder, *names):
    for name in names:
        (folder / f"{name}.txt").unlink()


def watch_reads(monkeypatch, before=lambda name: None):
    names, read = [], driver.read_document
    monkeypatch.setattr(
        driver, "read_document", lambda link, name: names.append(name) or before(name) or read(link, name)
    )
    return names


def test_removing_most_sources_waits_for_a_manager(acme, folder):
    delete(folder, "apples", "figs", "limes")
    asked = acme.add_files({f"new-{number}.txt": f"Price list {number}." for number in range(4)})
    again = acme.sync()  # the new files do not make the loss look smaller

    assert (asked.status, asked.added, again.removed, again.removal["count"], again.removal["of"]) == (
        "failed",
        4,
        0,
        3,
        4,
    )
    assert len(present(acme)) == 8
    assert sorted(acme.all(Notice).values_list("recipient__name", flat=True)) == ["admin", "steward"]
    assert code(acme.call("auditor", "sync_confirm_removal", sync_id=str(asked.pk))) == "denied"

    acme.call("steward", "sync_confirm_removal", sync_id=str(asked.pk)).raise_for_status()
    assert (acme.sync().removed, len(present(acme))) == (3, 5)
    assert len(acme.events(type="sync.removal_confirmed")) == 1
    assert code(acme.call("steward", "sync_confirm_removal", sync_id=str(asked.pk))) == "conflict"


def test_a_confirmation_covers_only_the_removal_that_was_shown(acme, folder):
    delete(folder, "apples", "figs", "limes")
    acme.call("steward", "sync_confirm_removal", sync_id=str(acme.sync().pk)).raise_for_status()
    delete(folder, "pears")

    emptied = acme.sync()
    assert (emptied.removed, "unmounted" in emptied.error) == (0, True)
    acme.call("steward", "sync_confirm_removal", sync_id=str(emptied.pk)).raise_for_status()
    assert (acme.sync().removed, acme.sync().status) == (4, "succeeded")


def test_a_renamed_folder_half_of_the_files_and_an_only_file_go_without_asking(acme, folder):
    (folder / "2027").mkdir()
    for name in FRUIT:
        (folder / name).rename(folder / "2027" / name)
    assert acme.sync().removed == 4
    delete(folder / "2027", "apples", "figs")
    assert acme.sync().removed == 2
    delete(folder / "2027", "limes")
    assert acme.sync().removed == 1
    delete(folder / "2027", "pears")
    assert acme.add_files({"plums.txt": "We sell plums."}).removed == 1


def test_a_file_that_arrives_between_the_listing_and_the_pruning_stays(acme, folder, monkeypatch):
    delete(folder, "figs")

    def arrive(name):
        (folder / "figs.txt").write_text(FRUIT["figs.txt"])
        (folder / "plums.txt").write_text("We sell plums.")

    with monkeypatch.context() as patch:
        watch_reads(patch, arrive)
        assert acme.add_files({"apples.txt": "We sell no apples."}).removed == 0
    acme.sync()
    assert present(acme) == ["apples", "figs", "limes", "pears", "plums"]


def test_a_listing_that_fails_on_its_second_page_removes_nothing(acme, folder, monkeypatch):
    whole = driver.list_documents

    def first_page(link):
        yield from list(whole(link))[:3]
        raise UpstreamDown("Page 2 failed.")

    monkeypatch.setattr(driver, "list_documents", first_page)
    sync = acme.sync()
    assert (sync.status, sync.error, len(present(acme))) == ("failed", "Page 2 failed.", 4)


def test_nul_and_lone_surrogates_from_a_driver_are_cleaned_and_an_endless_path_is_skipped(acme, monkeypatch):
    monkeypatch.setattr(driver, "list_documents", lambda link: [Listed("a\x00\ud800", "1"), Listed("é" * 1001, "1")])
    monkeypatch.setattr(driver, "read_document", lambda link, name: Document("T\x00\ud800", "Parking\x00\ud800", ""))
    sync = acme.add_files(FRUIT)
    assert (sync.added, sync.skipped, acme.get(Source).current.title) == (1, 1, "T\ufffd\ufffd")


def test_a_lasting_failure_is_listed_each_time_but_not_read_again_and_skipped_files_are_counted(acme, monkeypatch):
    acme.add_files({"figs.txt": "Figs.", "empty.txt": "", "a.zip": "x", "b.ZIP": "x", "~$lock.docx": "x"})
    names = watch_reads(monkeypatch)

    sync = acme.sync()

    assert (names, [item["external_id"] for item in sync.failed]) == ([], ["empty.txt"])
    [group] = sync.skip_reasons
    assert (sync.skipped, group["count"], group["reason"]) == (2, 2, "Cortex does not read .zip files.")
    assert acme.add_files({"empty.txt": "Mended."}).failed == []


def test_a_hanging_file_gets_a_second_chance_and_a_fault_in_a_reader_stops_nothing(acme, monkeypatch):
    def fail(name):
        if fault := {"figs.txt": Timeout("It took too long."), "limes.txt": MemoryError()}.get(name):
            raise fault

    names = watch_reads(monkeypatch, fail)
    syncs = [acme.add_files(FRUIT), acme.sync(), acme.sync()]
    assert (syncs[0].added, len(syncs[2].failed), names.count("figs.txt"), names.count("limes.txt")) == (2, 2, 2, 3)


def test_a_file_that_the_system_refuses_is_closed_until_it_can_be_read(acme, folder, monkeypatch):
    figs = acme.get(Source, external_id="figs.txt")
    assert figs.read_as == subprocess.check_output(["id", "-un"], text=True).strip()
    (folder / "figs.txt").write_text("We sell ripe figs.")

    def refuse(root, path):  # root may read a file of any mode
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(driver, "_open", refuse)
        acme.sync()
    assert acme.get(Source, pk=figs.pk).permission == "denied"
    assert code(acme.call("intern", "source_read", version_id=str(figs.current_id))) == "not_found"
    acme.sync()
    assert acme.get(Source, pk=figs.pk).permission == "allowed"


def test_a_link_within_the_folder_is_skipped_since_it_would_escape_the_rules(acme, folder):
    (folder / "more").mkdir()
    (folder / "more/link.txt").symlink_to("../figs.txt")
    sync = acme.sync()
    assert (sync.added, sync.skip_reasons[0]["example"]) == (0, "more/link.txt")


def test_a_subfolder_that_cannot_be_listed_fails_alone_and_keeps_its_sources(acme, folder, monkeypatch):
    acme.add_files({"locked/dates.txt": "We sell dates."})
    scandir = os.scandir

    def refusing(path):  # permissions would not stop a test that runs as root
        if str(path).endswith(("locked/", *also_refused)):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    also_refused = []
    monkeypatch.setattr(os, "scandir", refusing)
    sync = acme.add_files({"plums.txt": "We sell plums."})
    assert (sync.status, sync.added, sync.removed) == ("succeeded", 1, 0)
    assert sync.failed == [{"external_id": "locked/", "reason": "The folder cannot be listed: Permission denied."}]
    also_refused.append("docs/")
    assert acme.sync().status == "failed"


def test_a_killed_sync_resumes_and_a_file_that_kills_the_worker_fails_alone(acme, monkeypatch):
    (acme.folder / "docs").mkdir()
    for name, text in (FRUIT | {"quinces.txt": "We sell quinces."}).items():
        (acme.folder / "docs" / name).write_text(text)
    acme.apply(connectors=[{"name": "docs", "type": "files", "config": {"path": "docs"}}])
    connector = acme.get(Connector)
    scheduling.enqueue(connector)

    worker = subprocess.run([sys.executable, "-c", DYING_WORKER, str(connector.pk)])
    assert (worker.returncode, present(acme)) == (-9, ["apples", "figs"])

    names = watch_reads(monkeypatch, lambda name: "pears" in name and sys.exit())
    for _ in range(reading.MOST_TRIES_ALONE):
        with pytest.raises(SystemExit):
            syncing.run_pending(connector.pk, wait=True)
    syncing.run_pending(connector.pk)

    sync = acme.get(Sync)
    assert (sync.status, sync.added, sync.failed) == (
        "succeeded",
        4,
        [{"external_id": "pears.txt", "reason": reading.FATAL}],
    )
    assert acme.sync().status == "succeeded"
    assert names == ["limes.txt", "pears.txt", "pears.txt", "quinces.txt"]


def test_a_quarantine_follows_the_content_to_a_copy_and_a_new_name(acme, folder):
    acme.all(Source).filter(external_id="figs.txt").update(
        quarantined_at="2027-01-01T00:00Z", quarantine_reason="Wrong"
    )
    (folder / "figs.txt").rename(folder / "moved.txt")
    acme.add_files({"limes.txt": FRUIT["figs.txt"], "plums.txt": "We sell plums."})

    held = acme.all(Source).filter(quarantine_reason="Wrong", removed_at=None)
    assert [source.external_id for source in held] == ["limes.txt", "moved.txt"]
    assert sorted(acme.found("intern", "we sell figs")) == ["apples.txt", "pears.txt", "plums.txt"]
