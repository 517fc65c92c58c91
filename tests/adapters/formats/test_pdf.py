import sys

import pypdfium2
import pytest

from apps.adapters import formats
from apps.adapters.formats import isolation, ocr
from tests.support import packages
from tests.support.documents import EXPECTED, PUBLIC, needs_public_files, openings, pdf, reason, saved, scan, typed

MIXED = pdf(typed("Typed words"), scan("Scanned invoice"), "", scan("Stamped letter") + typed("4", height=5))

without_ocr = pytest.mark.skipif(ocr.is_installed(), reason="The OCR extra is installed.")


@pytest.fixture
def with_ocr(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(packages.extra("ocr"))])
    monkeypatch.setattr(isolation.pool, "idle", [])
    ocr.is_installed.cache_clear()
    yield
    ocr.is_installed.cache_clear()
    for child in isolation.pool.idle:
        child.stop()


@pytest.mark.parametrize(
    ("stated", "size", "title"), [("Terms", 20, "Terms"), ("untitled", 20, "Refunds"), ("scan01.pdf", 10, "file")]
)
def test_a_title_is_the_stated_one_or_a_large_first_line_or_the_files_name(stated, size, title):
    page = typed("Refunds", size, 70) + typed("They are paid within thirty days.")
    assert formats.extract("in/file.PDF", pdf(page, title=stated)).title == title


def test_what_was_typed_into_a_form_is_read():
    assert formats.extract("a.pdf", pdf(typed("Claim"), field="INV-20391")).text.split() == ["Claim", "INV-20391"]


@without_ocr
def test_without_ocr_scanned_pages_are_named_and_a_whole_scan_fails():
    document = formats.extract("a.pdf", MIXED)
    assert openings(document) == [("page 1", "Typed words"), ("page 4", "4")]
    assert document.gaps == "Left out as only images: pages 2, 4."
    assert "no text layer. To read it, install cortex-governance[ocr]" in reason("a.pdf", pdf(scan("Words")))


@without_ocr
def test_installing_ocr_changes_the_edition(request):
    before = formats.edition()
    request.getfixturevalue("with_ocr")
    assert formats.edition() != before


def test_ocr_reads_only_the_pages_without_text(with_ocr):
    document = formats.extract("a.pdf", MIXED)
    assert openings(document) == [
        ("page 1", "Typed words"),
        ("page 2", "Scanned invoice"),
        ("page 4", "Stamped letter"),
    ]
    assert document.gaps == "The text of pages 2, 4 was recognised by OCR, and may have mistakes."


@needs_public_files
def test_ocr_reads_the_public_scan(with_ocr):
    [(name, expected)] = [item for item in EXPECTED.items() if "visible_phrase" in item[1]]
    with pypdfium2.PdfDocument(PUBLIC / "files" / name) as first_page:
        while len(first_page) > 1:  # each takes seconds
            first_page.del_page(1)
        assert expected["visible_phrase"] in formats.extract(name, saved(first_page)).text
