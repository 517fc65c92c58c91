import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from apps.adapters import formats
from apps.adapters.formats import draft, isolation
from apps.adapters.formats.catalog import OLE
from apps.core.errors import Invalid, Timeout, TooLarge
from tests.support.documents import pdf, reason, typed, with_parts, word, workbook

SLOW_PAGE = b"<p>word</p>" * 3_000_000


def corners(far):
    def fill(book):
        sheet = book.add_worksheet()
        sheet.write("A1", 1), sheet.write(far, 2)

    return workbook(fill)


def bomb():
    """Its directory gives a part's size as 2 GB."""
    archive = bytearray(word("Words"))
    entry = archive.rindex(b"PK\x01\x02")
    archive[entry + 24 : entry + 28] = (2**31).to_bytes(4, "little")
    return bytes(archive)


BAD = {
    "nothing.pdf": (lambda: b"", Invalid, "empty"),
    "blank.pdf": (lambda: pdf(""), Invalid, "empty"),
    "blank.docx": (word, Invalid, "empty"),
    "blank.xlsx": (lambda: workbook(lambda book: None), Invalid, "empty"),
    "blank.csv": (lambda: b",,\n,,\n", Invalid, "empty"),
    "blank.html": (lambda: b"<script>run()</script>", Invalid, "empty"),
    "cut.pdf": (lambda: pdf(typed("Words"))[:60], Invalid, "damaged"),
    "cut.docx": (lambda: word("Words")[:5000], Invalid, "damaged"),
    "garbled.xlsx": (lambda: with_parts(corners("B2"), {"xl/workbook.xml": "<a"}), Invalid, "damaged"),
    "locked.xlsx": (lambda: OLE + "EncryptedPackage".encode("utf-16-le"), Invalid, "password"),
    "old.docx": (lambda: OLE + bytes(500), Invalid, "old binary kind"),
    "pdf.docx": (lambda: pdf(typed("Words")), Invalid, "but it is a PDF"),
    "pdf.txt": (lambda: pdf(typed("Words")), Invalid, "but it is a PDF"),
    "excel.docx": (lambda: corners("B2"), Invalid, "but it is an Excel workbook"),
    "page.pdf": (lambda: b"<html>Not found</html>", Invalid, "does not begin as one"),
    "prose.eml": (lambda: b"Some words.", Invalid, "headers"),
    "noise.csv": (lambda: bytes(range(256)) * 8, Invalid, "not text"),
    "photo.png": (lambda: b"\x89PNG", Invalid, "does not read"),
    "huge.txt": (lambda: bytes(formats.LARGEST_FILE + 1), TooLarge, "50 MB"),
    "long.txt": (lambda: b"x" * (draft.LONGEST_TEXT + 1), TooLarge, "more text"),
    "bomb.docx": (bomb, TooLarge, "Unpacked"),
    "sparse.xlsx": (lambda: corners("XFD1048576"), TooLarge, "limit"),
    "deep.html": (lambda: b"<span>" * 5000 + b"Words", TooLarge, "nested"),
    "deep.eml": (lambda: b"Content-Type: message/rfc822\n\n" * 5000, TooLarge, "nested"),
}


def read_well(words="Fine"):
    return formats.extract("a.html", words.encode()).text


def has_left(process_id):
    try:
        for _ in range(400):
            if psutil.Process(process_id).status() == psutil.STATUS_ZOMBIE:
                return True
            time.sleep(0.05)
    except psutil.NoSuchProcess:
        return True
    return False


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_has_its_own_reason_and_the_next_is_read(name):
    make, error, words = BAD[name]
    assert words in reason(name, make(), error)
    assert read_well() == "Fine"


@pytest.mark.parametrize(
    ("limit", "value", "error", "words"),
    [("LONGEST_SECONDS", 0.1, Timeout, "longer than the limit"), ("MOST_MEMORY", 100 * 2**20, TooLarge, "100 MB")],
)
def test_a_reader_is_stopped_at_its_limits(monkeypatch, limit, value, error, words):
    with monkeypatch.context() as patch:
        patch.setattr(isolation, limit, value)
        assert words in reason("a.html", SLOW_PAGE, error)
    assert read_well() == "Fine"


@pytest.mark.parametrize(("end", "error"), [(signal.SIGSEGV, Invalid), (signal.SIGTERM, Timeout)])
def test_a_crash_is_the_files_fault_and_a_shutdown_is_not(end, error):
    read_well()
    threading.Timer(0.3, os.kill, [isolation.pool.idle[-1].process.pid, end]).start()
    assert "program that reads it" in reason("a.html", SLOW_PAGE, error)
    assert read_well() == "Fine"


def test_a_reader_is_reused_has_no_credentials_and_leaves_when_idle(monkeypatch):
    monkeypatch.setenv("CORTEX_SECRET_KEY", "secret")
    monkeypatch.setattr(isolation.pool, "idle", [])
    monkeypatch.setattr(isolation, "IDLE_SECONDS", 1.5)
    read_well()
    [child] = isolation.pool.idle
    read_well()
    assert isolation.pool.idle == [child]
    assert "CORTEX_SECRET_KEY" not in psutil.Process(child.process.pid).environ()
    assert has_left(child.process.pid)
    assert read_well() == "Fine"


def test_a_busy_reader_leaves_when_its_parent_is_killed():
    program = """
import os
from apps.adapters.formats import isolation
child = isolation.Child()
child.link.send(("a.html", b"<div>" * 5_000_000, "", 600))
print(child.process.pid, flush=True)
os.kill(os.getpid(), 9)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert has_left(int(parent.stdout.readline()))


def test_threads_each_get_their_own_answer():
    words = [f"Page {number}" for number in range(40)]
    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(read_well, words)) == words


def test_a_forked_daemon_such_as_a_celery_worker_starts_a_reader_of_its_own():
    read_well()
    context = multiprocessing.get_context("fork")
    answers = context.SimpleQueue()
    worker = context.Process(target=lambda: answers.put((read_well(), isolation.pool.idle[0].process.pid)), daemon=True)
    worker.start(), worker.join(30)
    assert worker.exitcode == 0
    text, reader = answers.get()
    assert (text, reader in {child.process.pid for child in isolation.pool.idle}) == ("Fine", False)
